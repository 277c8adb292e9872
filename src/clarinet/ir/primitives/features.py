"""Primitives that feature detectors need. A mask is an image of uint8 zeros and ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clarinet.ir.primitives.base import Primitive
from clarinet.ir.types import FLOAT32, INT32, UINT8, Array, TensorType
from clarinet.symbolic import Extent

WEAK, STRONG = 1, 2


@dataclass(frozen=True)
class Count(Primitive):
    """How often each integer below `bins` occurs in a vector. Others are not counted."""

    bins: int

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [TensorType((self.bins,), INT32)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        x = inputs[0].astype(np.int64)
        return [np.bincount(x[(x >= 0) & (x < self.bins)], minlength=self.bins)]


@dataclass(frozen=True)
class Connect(Primitive):
    """The mask of an image's `STRONG` pixels, and of the `WEAK` ones that lead to one.

    A pixel leads to its eight neighbours.
    """

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [TensorType(inputs[0].shape, UINT8)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        padded = np.pad(inputs[0], 1)
        kinds = padded.ravel()
        steps = np.add.outer(padded.shape[1] * np.arange(-1, 2), np.arange(-1, 2)).ravel()
        reached = np.flatnonzero(kinds == STRONG)
        while reached.size:
            around = np.add.outer(reached, steps)
            reached = np.unique(around[kinds[around] == WEAK])
            kinds[reached] = STRONG
        return [kinds.reshape(padded.shape)[1:-1, 1:-1] == STRONG]


@dataclass(frozen=True)
class Thin(Primitive):
    """Inputs: a mask and its scores. The mask of those that have no better one too near.

    The highest score goes first, and equal ones go in row-major order. Whichever is nearer than
    `distance` to one that has been kept is dropped. Rows and columns are `spacing` apart.
    """

    distance: float
    spacing: tuple[int, int] = (1, 1)

    @property
    def squared_distance(self) -> int:
        """The least that is far enough."""
        return int(np.ceil(self.distance**2))

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [inputs[0]]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        mask, scores = inputs
        left = np.argwhere(mask)[np.argsort(-scores[mask != 0], kind="stable")]
        kept = np.zeros_like(mask)
        while left.size:
            kept[*left[0]] = 1
            left = left[1:][
                (((left[1:] - left[0]) * self.spacing) ** 2).sum(1) >= self.squared_distance
            ]
        return [kept]


@dataclass(frozen=True)
class Locate(Primitive):
    """Inputs: a mask, the running sum of its rows' sums, and an image of values if wanted.

    A row (x, y) or (x, y, value) for each one in the mask, in row-major order. There is room for
    `capacity`, and the rest of it is undefined.
    """

    capacity: Extent

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [TensorType((self.capacity, len(inputs)), FLOAT32 if inputs[2:] else INT32)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        y, x = np.nonzero(inputs[0])
        rows = np.stack([x, y, *(values[y, x] for values in inputs[2:])], 1)[: self.capacity]
        return [np.pad(rows, ((0, self.capacity - len(rows)), (0, 0)))]
