"""Matrices whose elements lie packed in bytes, and the NumPy code that packs and expands them."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from clarinet.ir.types import FLOAT32, UINT8, Array, DType

_SHORTEST_STEP, _LONGEST_STEP = 16, 32
# So many stay in the cache while they are transposed.
_ROWS_AT_ONCE = 112


@dataclass(frozen=True)
class Packing:
    """How the bytes of a matrix's row stand for its `depth` numbers, lowest bits first.

    An integer element is an unsigned level, and stands for ``(level - zero_point) * scale``. Each
    block of a row has a scale, and a zero point unless all are `middle`. Floats have neither.
    """

    bits: int
    depth: int
    block_size: int
    element: Literal["integer", "float16", "bfloat16"] = "integer"

    @property
    def middle(self) -> int:
        return 1 << (self.bits - 1)

    @property
    def blocks(self) -> int:
        return -(-self.depth // self.block_size)

    @property
    def step(self) -> int:
        """How many elements a kernel takes at once. They are of one block."""
        return math.gcd(self.block_size, _LONGEST_STEP) if self.blocks > 1 else _LONGEST_STEP

    @property
    def has_whole_steps(self) -> bool:
        """Whether those are whole words and vectors, so that kernels can read it."""
        return self.step >= _SHORTEST_STEP

    def expanded(self, packed: Array, *parameters: Array) -> Array:
        """The float32 numbers of these rows, from their scales and any zero points."""
        if self.element != "integer":
            halves = np.ascontiguousarray(packed).view("<u2")[:, : self.depth]
            if self.element == "float16":
                return halves.view("<f2").astype(FLOAT32)
            return (halves.astype(np.uint32) << 16).view(FLOAT32)
        block = np.arange(self.depth) // self.block_size
        scales, *zero_points = (x.astype(FLOAT32)[:, block] for x in parameters)
        values = unpacked(packed, self.bits)[:, : self.depth].astype(FLOAT32)
        values -= zero_points[0] if zero_points else self.middle
        values *= scales
        return values


def unpacked(packed: Array, bits: int, dtype: DType = UINT8) -> Array:
    """A byte for each element along the last axis. As int8, they are in two's complement."""
    count = 8 // bits
    # Each byte spreads over a wider integer, since NumPy is slow to write with gaps.
    narrow = packed.astype(f"<u{count}", order="C")
    spread = narrow.copy()
    for place in range(1, count):
        spread |= narrow << (place * (8 - bits))
    elements = spread.view(UINT8)
    elements &= 2**bits - 1
    if dtype.kind == "i":
        elements ^= 1 << (bits - 1)
        elements -= 1 << (bits - 1)
    return elements.view(dtype)


def packed(integers: Array, bits: int) -> Array:
    """The bytes of a matrix's rows. Signed integers become levels that count from the lowest."""
    (rows, depth), count = integers.shape, 8 // bits
    result = np.empty((rows, -(-depth // count)), UINT8)
    shift = np.uint8(1 << (bits - 1) if integers.dtype.kind == "i" else 0)
    for first in range(0, rows, _ROWS_AT_ONCE):
        levels = (integers[first : first + _ROWS_AT_ONCE].view(UINT8) + shift) & (2**bits - 1)
        merged = levels[:, ::count].copy(order="K")
        for place in range(1, count):
            part = levels[:, place::count]
            merged[:, : part.shape[1]] |= part * np.uint8(1 << place * bits)
        result[first : first + _ROWS_AT_ONCE] = merged
    return result
