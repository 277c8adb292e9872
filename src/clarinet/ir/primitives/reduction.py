"""Primitives that combine the elements along an axis."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from clarinet.ir.operations import OPERATIONS
from clarinet.ir.primitives.base import Primitive
from clarinet.ir.types import FLOAT64, Array, DType, TensorType, compute_type

ReduceKind: TypeAlias = Literal["sum", "mean", "prod", "max", "min"]

COMBINING_OPERATION = {
    "sum": "add",
    "mean": "add",
    "prod": "multiply",
    "max": "maximum",
    "min": "minimum",
}


def neutral_element(kind: ReduceKind, dtype: DType) -> float:
    """The result of reducing nothing."""
    if kind not in ("max", "min"):
        return 1 if kind == "prod" else 0
    if dtype.kind == "f":
        return -math.inf if kind == "max" else math.inf
    if dtype.kind == "b":
        return int(kind == "min")
    return np.iinfo(dtype).min if kind == "max" else np.iinfo(dtype).max


@dataclass(frozen=True)
class Reduce(Primitive):
    """Reduces `axes` to an extent of one. With `sum_type`, integers are widened to it first."""

    kind: ReduceKind
    axes: tuple[int, ...]
    sum_type: DType | None = None

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        (x,) = inputs
        shape = tuple(1 if axis in self.axes else n for axis, n in enumerate(x.shape))
        return [TensorType(shape, self.sum_type or x.dtype)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        x = np.asarray(inputs[0], self.sum_type)
        combine = OPERATIONS[COMBINING_OPERATION[self.kind]].numpy
        assert isinstance(combine, np.ufunc)
        initial = neutral_element(self.kind, x.dtype)
        wide = FLOAT64 if x.dtype.kind == "f" else x.dtype  # NumPy adds one by one along most axes.
        total = combine.reduce(x, self.axes, wide, keepdims=True, initial=initial)
        if self.kind == "mean":
            count = np.asarray(math.prod(x.shape[axis] for axis in self.axes), total.dtype)
            total = OPERATIONS["divide"].numpy(total, count)
        return [total]


@dataclass(frozen=True)
class NormalizeRows(Primitive):
    """Rescales each row, the last axis, by statistics of that row.

    "standardize" subtracts the mean and divides by ``sqrt(variance + epsilon)``.
    "root_mean_square" does the same as if the mean were zero.
    """

    kind: Literal["softmax", "log_softmax", "standardize", "root_mean_square"]
    epsilon: float = 0.0

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [inputs[0]]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        x = inputs[0].astype(compute_type(inputs[0].dtype), order="C")
        if x.size == 0:
            return [x]
        if self.kind in ("standardize", "root_mean_square"):
            centered = x - x.mean(-1, keepdims=True) if self.kind == "standardize" else x
            return [centered / np.sqrt((centered**2).mean(-1, keepdims=True) + self.epsilon)]
        shifted = x - x.max(-1, keepdims=True)
        if self.kind == "softmax":
            return [np.exp(shifted) / np.exp(shifted).sum(-1, keepdims=True)]
        # Leave out the peak's own 1, which would swallow a tiny rest.
        rest = np.where(shifted == 0, 0, np.exp(shifted)).sum(-1, keepdims=True)
        ties = (shifted == 0).sum(-1, x.dtype, keepdims=True)
        return [shifted - np.log1p(rest + (ties - 1))]
