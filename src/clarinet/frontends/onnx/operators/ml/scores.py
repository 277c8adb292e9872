"""From a model's raw scores to its outputs. Where ONNX is vague, these follow ONNX Runtime."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.onnx.strings import Strings, labels
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import FLOAT32, INT32, Array

Transform: TypeAlias = Literal["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]

_ZERO = 1e-7


def transformed(scores: Tensor, transform: Transform) -> Tensor:
    """Of a row of scores for each sample. A lone score stays as it is."""
    if transform == "PROBIT":
        raise UnsupportedError("the post_transform PROBIT is not supported")
    if transform == "NONE" or scores.extents[1] == 1:
        return scores
    if transform == "LOGISTIC":
        return nn.sigmoid(scores)
    if transform == "SOFTMAX":
        return nn.softmax(scores)
    return nn.softmax(nn.where(abs(scores) > _ZERO, scores, -np.inf))


def for_both_classes(score: Tensor, transform: Transform, *, is_probability: bool) -> Tensor:
    """Two columns from one, which is that of the second class."""
    if transform in ("LOGISTIC", "PROBIT"):
        return transformed(nn.concatenate([-score, score], 1), transform)
    return nn.concatenate([1 - score if is_probability else -score, score], 1)


def label_of(chosen: Tensor, integers: Sequence[int], texts: Sequence[bytes]) -> Tensor | Strings:
    classes, chosen = labels(integers, texts), chosen.astype(INT32)
    if isinstance(classes, Strings):
        return replace(classes, indices=chosen)
    return nn.take(classes, chosen)


def matrix(name: str, values: Sequence[float], rows: int, columns: int) -> Array:
    if len(values) != rows * columns or not values:
        raise ModelError(f"{name} has {len(values)} numbers, but needs {rows} x {columns}")
    return np.array(values, FLOAT32).reshape(rows, columns)
