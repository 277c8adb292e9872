"""Primitives whose results depend on the order of the elements."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from clarinet.ir.operations import OPERATIONS
from clarinet.ir.primitives.base import Primitive
from clarinet.ir.types import INT32, Array, DType, TensorType, compute_type

Combination: TypeAlias = Literal["replace", "add", "multiply", "maximum", "minimum"]


@dataclass(frozen=True)
class Accumulate(Primitive):
    """The running sum or product along the middle axis of (outer, length, inner).

    With `sum_type`, the elements are widened to it first.
    """

    operation: Literal["add", "multiply"]
    sum_type: DType | None = None

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [TensorType(inputs[0].shape, self.sum_type or inputs[0].dtype)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        dtype = compute_type(self.sum_type or inputs[0].dtype)
        return [_ufunc(self.operation).accumulate(inputs[0], 1, dtype)]


@dataclass(frozen=True)
class Integrate(Primitive):
    """The summed-area table of (height, width, channels), in `sum_type`."""

    sum_type: DType

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [TensorType(inputs[0].shape, self.sum_type)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        return [inputs[0].cumsum(0, self.sum_type).cumsum(1, self.sum_type)]


@dataclass(frozen=True)
class Scatter(Primitive):
    """Inputs: a matrix, numbers of its rows, and for each a row to combine with that one.

    Updates are applied in order, and those that name no row are dropped.
    """

    combine: Combination

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [inputs[0]]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        base, rows, updates = inputs
        result = base.astype(compute_type(base.dtype))
        applies = (rows >= 0) & (rows < len(base))
        if self.combine == "replace":
            last = np.full(len(base), -1)
            np.maximum.at(last, rows[applies], np.flatnonzero(applies))
            result[last >= 0] = updates[last[last >= 0]]
        else:
            _ufunc(self.combine).at(result, rows[applies], updates[applies])
        return [result]


@dataclass(frozen=True)
class Sort(Primitive):
    """The positions of each row's `count` highest elements, highest first.

    Equal elements go by position, and NaN ranks with minus infinity.
    """

    count: int

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [TensorType((inputs[0].shape[0], self.count), INT32)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        return [_descending(inputs[0])[:, : self.count]]


@dataclass(frozen=True)
class Suppress(Primitive):
    """Greedy non-maximum suppression: for each row `count` positions, and -1 once they run out.

    Inputs, in float32: rows of scores, a box (top, left, bottom, right) for each, and an overlap.
    The highest score goes first. A box is passed over if its score is minus infinity or NaN, or if
    its intersection over union with an earlier pick is more than the overlap. A further input may
    give each box a class, as int32. Then only the picks of its own class count.
    """

    count: int

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [TensorType((inputs[0].shape[0], self.count), INT32)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        scores, boxes, overlap, *classes = inputs
        picks = np.full((len(scores), self.count), -1, INT32)
        for row, order in enumerate(_descending(scores)):
            ranked = order[scores[row, order] > -np.inf]
            kinds = classes[0][row] if classes else np.zeros(len(order), INT32)
            # A box bears only on those after it, and the best few are mostly enough.
            for considered in 4 * self.count, len(ranked):
                found = _greedy(ranked[:considered], boxes[row], kinds, overlap, self.count)
                if len(found) == self.count:
                    break
            picks[row, : len(found)] = found
        return [picks]


def _ufunc(operation: str) -> np.ufunc:
    function = OPERATIONS[operation].numpy
    assert isinstance(function, np.ufunc)
    return function


def _descending(rows: Array) -> Array:
    keys = np.where(np.isnan(rows), np.inf, -rows) if rows.dtype.kind == "f" else ~rows
    return np.argsort(keys, kind="stable")


def _greedy(left: Array, boxes: Array, classes: Array, overlap: Array, count: int) -> list[int]:
    picks: list[int] = []
    while left.size and len(picks) < count:
        picks.append(pick := left[0])
        left = left[1:]
        is_covered = _overlap(boxes[left], boxes[pick]) > overlap
        left = left[~(is_covered & (classes[left] == classes[pick]))]
    return picks


def _area(sides: Array) -> Array:
    return sides[..., 0] * sides[..., 1]


def _overlap(boxes: Array, box: Array) -> Array:
    areas, area = (_area(x[..., 2:] - x[..., :2]) for x in (boxes, box))
    sides = np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2])
    shared = _area(np.maximum(sides, 0))
    return np.where((areas > 0) & (area > 0), shared / (areas + area - shared), 0)
