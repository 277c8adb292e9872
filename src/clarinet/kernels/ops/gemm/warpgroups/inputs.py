"""Inputs in whole chunks, since one warpgroup cannot start narrower copies fast enough."""

import math
from dataclasses import replace
from typing import NamedTuple

from clarinet.ir.index_map import IndexMap, Span
from clarinet.ir.types import FLOAT16, round_up
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand
from clarinet.kernels.ops.gemm.problem import Gemm
from clarinet.kernels.ops.gemm.tensor_cores.operands import (
    CHUNK,
    by_filter,
    fetchable,
    widest_fetch,
)


class Fetched(NamedTuple):
    gemm: Gemm
    weights: Operand
    """(groups, columns, depth)"""
    piece: int
    """The bytes of each copy of the input."""
    real_channels: int | None = None
    """If the last piece of each tap is only in part the input's, and otherwise zeros."""


def in_widest_pieces(emitter: Emitter, gemm: Gemm) -> Fetched:
    gemm, weights, piece = fetchable(emitter, gemm, FLOAT16)
    assert weights is not None
    joined = _with_joined_taps(emitter, gemm, weights) if piece < CHUNK else None
    return joined or Fetched(gemm, weights, piece)


def _with_joined_taps(emitter: Emitter, gemm: Gemm, weights: Operand) -> Fetched | None:
    """With each line of the window as one tap, if a stride makes all lines start at a chunk."""
    window = gemm.window
    if not (window.size and gemm.x.is_whole and weights.is_constant) or window.is_padded:
        return None
    if (joined := gemm.with_joined_taps()) is gemm:
        return None
    channels, index_map = int(joined.channels), joined.x.index_map
    rounded = round_up(channels, CHUNK // FLOAT16.itemsize)
    axes = (*index_map.axes[:-1], *IndexMap.dense([rounded]).axes)
    x = replace(joined.x, index_map=replace(index_map, axes=axes))
    if widest_fetch(x, FLOAT16) < CHUNK:
        return None
    depth = math.prod(window.size) * gemm.channels
    weights = weights.sliced([*map(Span, weights.shape[:2]), Span(depth)])
    joined = replace(joined, x=x, weights=weights.transposed(0, 2, 1))
    weights = by_filter(emitter, joined, channels, FLOAT16)
    return Fetched(joined, weights, CHUNK, channels if channels < rounded else None)
