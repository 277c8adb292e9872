"""Primitives on packed matrices, and the two ends of a QDQ group.

A packed matrix is one to three inputs: its bytes (rows, any), its scales (rows, blocks), and its
zero points (rows, blocks). `Packing` says what they stand for.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clarinet.errors import ModelError
from clarinet.ir.expression import cast
from clarinet.ir.packing import Packing, packed
from clarinet.ir.primitives.base import Primitive
from clarinet.ir.shapes import broadcast_shapes
from clarinet.ir.types import (
    FLOAT32,
    INT32,
    UINT8,
    Array,
    DType,
    TensorType,
    ceil_div,
    integer_limits,
)

# The most weights that NumPy holds as floats at a time.
_MOST_EXPANDED = 1 << 20


@dataclass(frozen=True)
class QuantizeLinear(Primitive):
    """``round(x / scale) + zero_point``, saturated to `bits` or to the zero point's type.

    Its three inputs broadcast. It has no kernel, since `lower_qdq` replaces it. Unless it
    `rounds_quotient`, a device may keep that more precise than its type.
    """

    bits: int | None = None
    rounds_quotient: bool = False

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        shape = broadcast_shapes(*(x.shape for x in inputs))
        return [TensorType(shape, inputs[2].dtype, bits=self.bits)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        x, scale, zero_point = inputs
        levels = np.rint(x / scale).astype(FLOAT32) + zero_point.astype(FLOAT32)
        if self.bits:
            levels = levels.clip(*integer_limits(zero_point.dtype, self.bits))
        return [cast(np.asarray(levels), zero_point.dtype)]


@dataclass(frozen=True)
class DequantizeLinear(Primitive):
    """``(integers - zero_point) * scale``. Its inputs broadcast, and `lower_qdq` replaces it."""

    dtype: DType

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [TensorType(broadcast_shapes(*(x.shape for x in inputs)), self.dtype)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        integers, scale, zero_point = inputs
        steps = cast(integers, INT32) - cast(zero_point, INT32)
        return [steps.astype(FLOAT32) * scale.astype(FLOAT32)]


@dataclass(frozen=True)
class Pack(Primitive):
    """The bytes that hold a matrix of narrow integers. It is for constants, and has no kernel."""

    bits: int

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        rows, depth = inputs[0].shape
        return [TensorType((rows, ceil_div(depth * self.bits, 8)), UINT8)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        return [packed(inputs[0], self.bits)]


@dataclass(frozen=True)
class Dequantize(Primitive):
    """The numbers of a constant packed matrix. Products and gathers read through it, unfolded."""

    packing: Packing
    dtype: DType

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [TensorType((inputs[0].shape[0], self.packing.depth), self.dtype)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        return [self.packing.expanded(*inputs)]


@dataclass(frozen=True)
class QuantizedMatMul(Primitive):
    """Floats (*batch, depth) times the transpose of a packed matrix (columns, depth).

    If it `rounds_input`, each block of a row is first rounded to 8 bits by its own peak, so that
    the products are of integers. A device that gains nothing by that keeps the floats.
    """

    packing: Packing
    rounds_input: bool = False

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        x, weights, *_ = inputs
        if x.shape[-1] != self.packing.depth:
            shapes = f"{x.shape} and {(self.packing.depth, weights.shape[0])}"
            raise ModelError(f"matrices of shapes {shapes} cannot be multiplied")
        return [TensorType((*x.shape[:-1], weights.shape[0]), x.dtype)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        x, *matrix = inputs
        x = self._rounded(x.astype(FLOAT32)) if self.rounds_input else x.astype(FLOAT32)
        step = max(_MOST_EXPANDED // self.packing.depth, 1)
        parts = (
            x @ self.packing.expanded(*(y[first : first + step] for y in matrix)).T
            for first in range(0, len(matrix[0]), step)
        )
        return [np.concatenate(list(parts), -1)]

    def _rounded(self, x: Array) -> Array:
        depth, size = self.packing.depth, self.packing.block_size
        peaks = np.maximum.reduceat(np.abs(x), np.arange(0, depth, size), -1)
        peaks = np.where(peaks > 0, peaks, 1)[..., np.arange(depth) // size]
        rounded: Array = np.rint(x * (127 / peaks)) * (peaks / 127)
        return rounded


@dataclass(frozen=True)
class QuantizedGather(Primitive):
    """The numbers in those rows of a packed matrix that a vector names, as `Gather` finds them."""

    packing: Packing
    dtype: DType

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [TensorType((*inputs[0].shape, self.packing.depth), self.dtype)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        indices, *matrix = inputs
        count = len(matrix[0])
        rows = indices.astype(np.float64).clip(-count, count - 1).astype(np.intp)
        return [self.packing.expanded(*(x[rows] for x in matrix))]
