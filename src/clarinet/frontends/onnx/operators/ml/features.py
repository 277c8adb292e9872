"""Scaling, filling in and selecting features, which lie along the last axis."""

import math
from collections.abc import Sequence
from typing import Literal

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends.onnx.parameters import Integers, NonNegative, NonScalar
from clarinet.frontends.onnx.registry import operator
from clarinet.ir.tensor import Tensor, as_tensor
from clarinet.ir.types import FLOAT32


def _per_feature(name: str, values: Sequence[float], x: Tensor) -> Tensor:
    if len(values) not in (1, x.extents[-1]):
        raise ModelError(
            f"{name} has {len(values)} numbers, but there are {x.extents[-1]} features"
        )
    return as_tensor(values, x.dtype)


@operator("ai.onnx.ml.Scaler")
def scaler(
    x: NonScalar, *, offset: Sequence[float] = (0.0,), scale: Sequence[float] = (1.0,)
) -> Tensor:
    x = x if x.dtype.kind == "f" else x.astype(FLOAT32)
    scaled = (x - _per_feature("offset", offset, x)) * _per_feature("scale", scale, x)
    return scaled.astype(FLOAT32)


@operator("ai.onnx.ml.Normalizer")
def normalizer(x: NonScalar, *, norm: Literal["MAX", "L1", "L2"] = "MAX") -> Tensor:
    x = x.astype(FLOAT32)
    if norm == "MAX":
        size = nn.max(x, -1, keepdims=True)
    elif norm == "L1":
        size = nn.sum(abs(x), -1, keepdims=True)
    else:
        size = nn.sqrt(nn.sum(x**2, -1, keepdims=True))
    return nn.where(nn.equal(size, 0), x, x / size)


@operator("ai.onnx.ml.Binarizer")
def binarizer(x: Tensor, *, threshold: float = 0.0) -> Tensor:
    return (x > threshold).astype(x.dtype)


@operator("ai.onnx.ml.Imputer")
def imputer(
    x: NonScalar,
    *,
    imputed_value_floats: Sequence[float] = (),
    imputed_value_int64s: Sequence[int] = (),
    replaced_value_float: float = 0.0,
    replaced_value_int64: int = 0,
) -> Tensor:
    if x.dtype.kind != "f":
        fill = _per_feature("imputed_value_int64s", imputed_value_int64s, x)
        return nn.where(nn.equal(x, replaced_value_int64), fill, x)
    is_nan = math.isnan(replaced_value_float)
    is_missing = nn.not_equal(x, x) if is_nan else nn.equal(x, replaced_value_float)
    return nn.where(is_missing, _per_feature("imputed_value_floats", imputed_value_floats, x), x)


@operator("ai.onnx.ml.ArrayFeatureExtractor")
def array_feature_extractor(x: NonScalar, indices: Integers) -> Tensor:
    return nn.take(x[None] if x.ndim == 1 else x, indices.reshape(indices.numel), -1)


@operator("ai.onnx.ml.FeatureVectorizer")
def feature_vectorizer(*inputs: NonScalar, inputdimensions: Sequence[NonNegative]) -> Tensor:
    """Each input is cut, or padded with zeros, to its number of features."""
    if not inputs or len(inputs) != len(inputdimensions):
        raise ModelError(f"it has {len(inputs)} inputs, but {len(inputdimensions)} dimensions")
    parts = [as_rows(x)[:, :n] for x, n in zip(inputs, inputdimensions, strict=True)]
    padded = [
        nn.pad(x.astype(FLOAT32), [(0, 0), (0, n - x.extents[1])])
        for x, n in zip(parts, inputdimensions, strict=True)
    ]
    return nn.concatenate(padded, 1)


def as_rows(x: Tensor) -> Tensor:
    """A row for each sample. A vector is one sample."""
    return x[None] if x.ndim == 1 else x.reshape(x.extents[0], math.prod(x.extents[1:]))
