"""Constant weights, laid out on loading just as the tensor cores read them from local memory."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clarinet.ir.index_map import IndexMap
from clarinet.ir.primitives import Primitive
from clarinet.ir.tensor import Tensor, apply
from clarinet.ir.types import Array, TensorType, ceil_div, round_up
from clarinet.kernels.codegen.operands import Operand, Storage

HALVES_IN_A_STEP = 64
_WIDEST_BLOCK = 32


@dataclass(frozen=True)
class _Swizzle(Primitive):
    """From (groups, columns, depth) to (groups, steps, columns, a step's depth), with zeros added.

    Columns are as the kernels' `shuffled` orders them, and their chunks as in `swizzle.cl`.
    """

    width: int

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        groups, columns, depth = inputs[0].shape
        steps, columns = ceil_div(depth, HALVES_IN_A_STEP), round_up(columns, _WIDEST_BLOCK)
        return [TensorType((groups, steps, columns, HALVES_IN_A_STEP), inputs[0].dtype)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        groups, columns, depth = inputs[0].shape
        lacking = (0, 0), (0, -columns % _WIDEST_BLOCK), (0, -depth % HALVES_IN_A_STEP)
        padded = np.pad(inputs[0], lacking)
        chunks = padded.reshape(groups, padded.shape[1], -1, 8, 8).swapaxes(1, 2)
        by_place = np.arange(padded.shape[1]).reshape(-1, 4, self.width // 2, 2).swapaxes(1, 2)
        place = np.arange(padded.shape[1])[:, None]
        swizzled = chunks[:, :, by_place.reshape(-1, 1), np.arange(8) ^ place % 8]
        return [swizzled.reshape(*chunks.shape[:3], HALVES_IN_A_STEP)]


def swizzled(by_filter: Tensor, width: int) -> Operand:
    """For an epilogue of this width. Each step of any tile is then one run of bytes."""
    content = apply(_Swizzle(width), by_filter)
    return Operand(Storage(content.numel, content.dtype, content), IndexMap.dense(content.extents))
