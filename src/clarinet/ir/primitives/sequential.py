"""Primitives whose results depend on the order of the elements."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from clarinet.ir.operations import OPERATIONS
from clarinet.ir.primitives.base import Primitive
from clarinet.ir.types import INT32, Array, TensorType, compute_type


@dataclass(frozen=True)
class CumulativeSum(Primitive):
    """Along the middle axis of (outer, length, inner)."""

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [inputs[0]]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        return [np.cumsum(inputs[0], 1, compute_type(inputs[0].dtype))]


@dataclass(frozen=True)
class Scatter(Primitive):
    """Inputs: a matrix, row numbers, and for each number a row to combine with that row.

    Updates are applied in order, and those that name no row are dropped.
    """

    combine: Literal["replace", "add", "multiply", "maximum", "minimum"]

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [inputs[0]]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        base, rows, updates = inputs
        result = base.astype(compute_type(base.dtype))
        for row, update in zip(rows, updates, strict=True):
            if 0 <= row < len(result):
                replaces = self.combine == "replace"
                result[row] = (
                    update if replaces else OPERATIONS[self.combine].numpy(result[row], update)
                )
        return [result]


@dataclass(frozen=True)
class Best(Primitive):
    """The positions of each row's `count` highest scores, best first; -1 once they run out.

    Equal scores go by position, and NaN ranks with minus infinity. With `overlap`, a second input
    has a box (top, left, bottom, right) for each score, and a box is passed over if its
    intersection over union with an earlier pick is more than that.
    """

    count: int
    overlap: float | None = None

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [TensorType((inputs[0].shape[0], self.count), INT32)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        scores = inputs[0]
        if scores.dtype.kind == "f":
            scores = np.where(np.isnan(scores), -np.inf, scores)
        picks = np.full((len(scores), self.count), -1, INT32)
        for row, values in enumerate(scores):
            left = len(values) - 1 - np.argsort(values[::-1], kind="stable")[::-1]
            for place in range(self.count):
                if not left.size:
                    break
                picks[row, place], left = left[0], left[1:]
                if self.overlap is not None:
                    boxes = inputs[1][row]
                    left = left[~(_overlap(boxes[left], boxes[picks[row, place]]) > self.overlap)]
        return [picks]


def _overlap(boxes: Array, box: Array) -> Array:
    areas, area = (np.prod(x[..., 2:] - x[..., :2], -1) for x in (boxes, box))
    sides = np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2])
    shared = np.prod(np.maximum(sides, 0), -1)
    return np.where((areas > 0) & (area > 0), shared / (areas + area - shared), 0)
