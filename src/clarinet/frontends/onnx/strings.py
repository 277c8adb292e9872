"""Tensors of strings, such as class labels. The device computes only which string goes where."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, Self

import numpy as np
from onnx import TensorProto

from clarinet import nn
from clarinet.errors import UnsupportedError
from clarinet.frontends.onnx.registry import Operator
from clarinet.ir import limits
from clarinet.ir.tensor import Tensor, as_tensor
from clarinet.ir.types import INT32, INT64, Array

# These only move the elements of their first input.
_MOVERS = {
    *("Compress", "Expand", "Flatten", "Gather", "GatherElements", "GatherND", "Identity"),
    *("Reshape", "Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"),
    "ai.onnx.ml.ArrayFeatureExtractor",
}
_TAKE_STRINGS = {f"ai.onnx.ml.{x}" for x in ("CategoryMapper", "LabelEncoder", "OneHotEncoder")}


@dataclass(frozen=True, eq=False)
class Strings:
    """In dictionary encoding: each element is an index into `vocabulary`."""

    indices: Tensor
    vocabulary: Sequence[str]

    @classmethod
    def of(cls, texts: Sequence[bytes]) -> Self:
        vocabulary = [text.decode(errors="replace") for text in texts]
        return cls(as_tensor(np.arange(len(texts)), INT32), vocabulary)

    def code_points(self) -> Tensor:
        """Along a new last axis, padded with zeros."""
        limits.check_table(len(self.vocabulary), max(map(len, self.vocabulary), default=0))
        table = np.array(self.vocabulary or [""], str)
        return nn.take(as_tensor(table.view(INT32).reshape(len(table), -1)), self.indices)


def labels(integers: Sequence[int], texts: Sequence[bytes]) -> Tensor | Strings:
    """A node lists its classes in one attribute or the other."""
    return Strings.of(texts) if texts else as_tensor(integers, INT64)


def from_code_points(points: Array) -> Array:
    """An array of Python's strings, as ONNX Runtime gives."""
    return np.ascontiguousarray(points).view(f"U{points.shape[-1]}")[..., 0].astype(object)


def on_strings(
    name: str,
    operator: Operator,
    inputs: Sequence[Any],
    attributes: Mapping[str, Any],
    outputs: int,
) -> Sequence[Any]:
    """The results of a node that has strings among its inputs."""
    first, *others = inputs
    if isinstance(first, Strings) and not any(isinstance(x, Strings) for x in others):
        if name in _MOVERS:
            moved = operator([first.indices, *others], attributes, outputs)
            return [replace(first, indices=x) for x in moved]
        if name in _TAKE_STRINGS:
            return operator(inputs, attributes, outputs)
        if name == "Cast" and attributes.get("to") == TensorProto.STRING:
            return [first]
        if name in ("Shape", "Size"):
            return operator([first.indices, *others], attributes, outputs)
    if name == "Concat" and all(isinstance(x, Strings) for x in inputs):
        starts = accumulate((len(x.vocabulary) for x in inputs), initial=0)
        shifted = [x.indices + start for x, start in zip(inputs, starts, strict=False)]
        vocabulary = [text for x in inputs for text in x.vocabulary]
        return [Strings(x, vocabulary) for x in operator(shifted, attributes, outputs)]
    raise UnsupportedError("tensors of type STRING can only be looked up and moved")
