"""Matrices whose elements lie packed in bytes, and the NumPy code that packs and expands them."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from clarinet.ir.types import FLOAT32, UINT8, Array

_SHORTEST_STEP, _LONGEST_STEP = 16, 32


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


def unpacked(packed: Array, bits: int) -> Array:
    """A byte for each level along the last axis."""
    count = 8 // bits
    levels = np.empty((*packed.shape[:-1], packed.shape[-1] * count), UINT8)
    for place in range(count):
        levels[..., place::count] = (packed >> (place * bits)) & (2**bits - 1)
    return levels


def packed(levels: Array, bits: int) -> Array:
    """The opposite. Signed integers become levels that count from the lowest."""
    count = 8 // bits
    if levels.dtype.kind == "i":
        levels = levels.view(UINT8) + np.uint8(1 << (bits - 1))
    result = np.zeros((*levels.shape[:-1], -(-levels.shape[-1] // count)), UINT8)
    for place in range(count):
        part = levels[..., place::count]
        result[..., : part.shape[-1]] |= (part & (2**bits - 1)) << (place * bits)
    return result
