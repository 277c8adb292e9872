"""Primitives on packed matrices.

A packed matrix is one to three inputs: its bytes (rows, any), its scales (rows, blocks), and its
zero points (rows, blocks). `Packing` says what they stand for.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from clarinet.ir.packing import Packing, packed
from clarinet.ir.primitives.base import Primitive
from clarinet.ir.types import UINT8, Array, DType, TensorType, ceil_div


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
