"""Sliding windows over channels-last tensors, and pooling."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Literal

import numpy as np

from clarinet.errors import ModelError
from clarinet.ir import limits
from clarinet.ir.primitives.base import Primitive
from clarinet.ir.primitives.movement import Padding
from clarinet.ir.primitives.reduction import neutral_element
from clarinet.ir.types import Array, DType, Shape, TensorType, compute_type
from clarinet.symbolic import surely_equal

# Kernels multiply it by a tile's length.
_LONGEST_STEP = 2**24


@dataclass(frozen=True)
class Window:
    """A window that slides over the spatial axes of a (batch, *spatial, channels) tensor."""

    size: Shape
    stride: Shape
    dilation: Shape
    padding: Padding

    @property
    def span(self) -> Shape:
        """How many inputs the window reaches across, gaps included."""
        return tuple((n - 1) * gap + 1 for n, gap in zip(self.size, self.dilation, strict=True))

    @property
    def is_padded(self) -> bool:
        """Whether it may be."""
        return not all(surely_equal(sides, (0, 0)) for sides in self.padding)

    def output_extents(self, spatial: Shape) -> Shape:
        padded = [n + sum(sides) for n, sides in zip(spatial, self.padding, strict=True)]
        limits.check_shape(padded)
        limits.check(
            max(self.stride + self.dilation, default=1), _LONGEST_STEP, "elements in a step"
        )
        if any(n < span for n, span in zip(padded, self.span, strict=True)):
            raise ModelError(
                f"a window spanning {self.span} does not fit an input of {tuple(padded)}, "
                "padding included"
            )
        steps = zip(padded, self.span, self.stride, strict=True)
        return tuple((n - span) // stride + 1 for n, span, stride in steps)

    def taps(self, x: Array, fill: float) -> Iterator[Array]:
        """For each tap of the window, in row-major order, what it sees at every output."""
        padded = np.pad(x, ((0, 0), *self.padding, (0, 0)), constant_values=fill)
        return (padded[:, *tap] for tap in self.tap_slices(self.output_extents(x.shape[1:-1])))

    def tap_slices(self, outputs: Shape) -> Iterator[tuple[slice, ...]]:
        """For each tap, the slices of the padded input that it sees from so many outputs."""
        for tap in np.ndindex(self.size):
            steps = zip(tap, self.dilation, self.stride, outputs, strict=True)
            yield tuple(slice(i * gap, i * gap + n * step, step) for i, gap, step, n in steps)


@dataclass(frozen=True)
class Pool(Primitive):
    """The maximum, mean or sum of each window. Padding never supplies a value.

    The mean divides by the number of taps that lie in the input or in `counted_padding`.
    Integers are summed in `sum_type`.
    """

    kind: Literal["max", "mean", "sum"]
    window: Window
    counted_padding: Padding
    sum_type: DType | None = None

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        batch, *spatial, channels = inputs[0].shape
        extents = self.window.output_extents(tuple(spatial))
        return [TensorType((batch, *extents, channels), self.sum_type or inputs[0].dtype)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        x = inputs[0].astype(self.sum_type or compute_type(inputs[0].dtype))
        if self.kind == "max":
            return [reduce(np.maximum, self.window.taps(x, neutral_element("max", x.dtype)))]
        total = reduce(np.add, self.window.taps(x, 0))
        if self.kind == "sum":
            return [total]
        return [total / np.maximum(self._counts(x.shape[1:-1]), 1).astype(x.dtype)]

    def _counts(self, spatial: Shape) -> Array:
        window = self.window
        counted = np.pad(np.ones(spatial, np.int64), self.counted_padding, constant_values=1)
        rest = np.subtract(window.padding, self.counted_padding).tolist()
        over_counted = Window(window.size, window.stride, window.dilation, tuple(map(tuple, rest)))
        return reduce(np.add, over_counted.taps(counted[None, ..., None], 0))
