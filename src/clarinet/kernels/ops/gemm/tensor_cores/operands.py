"""What the loaders need: operands that `cp.async` can fetch, and the extents of their tiles."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from clarinet.ir.index_map import IndexMap, Span
from clarinet.ir.primitives import Pad
from clarinet.ir.types import DType, ceil_div, round_up
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand
from clarinet.kernels.ops.gemm.problem import Gemm
from clarinet.kernels.ops.movement.copies import padded_copy
from clarinet.symbolic import (
    Extent,
    constant_factor,
    is_multiple,
    is_static,
    surely_equal,
)

CHUNK = 16
"""The bytes of a row of the matrices that a warp loads, and of the widest fetch."""


class _Ragged(NamedTuple):
    """Along which axes the last tile may be a part of one."""

    rows: bool
    columns: bool
    depth: bool


class Fetched(NamedTuple):
    gemm: Gemm
    weights: Operand | None
    """(groups, columns, depth), unless they are packed."""
    piece: int
    """The bytes of each copy of the input."""
    real_channels: int | None = None
    """If the last piece of each tap is only in part the input's, and otherwise zeros."""


def fetchable(emitter: Emitter, gemm: Gemm, element: DType) -> Fetched:
    """Operands are copied if they are of another type or lie otherwise."""
    channels, piece = gemm.channels, widest_fetch(gemm.x, element)
    if not piece:
        # A few channels, as an image has, are filled up only to the next size of fetch.
        row = channels * element.itemsize
        piece = min(max(1 << (row - 1).bit_length(), 4), CHUNK) if is_static(row) else CHUNK
        gemm = gemm.with_padded_input(emitter, element, -row % piece // element.itemsize)
    weights = None if gemm.packed else _by_filter(emitter, gemm, channels, element)
    joined = _with_joined_taps(emitter, gemm, weights) if weights and piece < CHUNK else None
    return joined or Fetched(gemm, weights, piece)


def _with_joined_taps(emitter: Emitter, gemm: Gemm, weights: Operand) -> Fetched | None:
    """With each line of the window as one tap, if a stride makes all lines start at a chunk."""
    window, element = gemm.window, gemm.x.dtype
    if not (window.size and gemm.x.is_whole and weights.is_constant) or window.is_padded:
        return None
    if (joined := gemm.with_joined_taps()) is gemm:
        return None
    channels, index_map = int(joined.channels), joined.x.index_map
    rounded = round_up(channels, CHUNK // element.itemsize)
    axes = (*index_map.axes[:-1], *IndexMap.dense([rounded]).axes)
    x = replace(joined.x, index_map=replace(index_map, axes=axes))
    if widest_fetch(x, element) < CHUNK:
        return None
    depth = math.prod(window.size) * gemm.channels
    weights = weights.sliced([*map(Span, weights.shape[:2]), Span(depth)])
    joined = replace(joined, x=x, weights=weights.transposed(0, 2, 1))
    weights = _by_filter(emitter, joined, channels, element)
    return Fetched(joined, weights, CHUNK, channels if channels < rounded else None)


def declare_tiles(
    kernel: KernelBuilder, gemm: Gemm, rows: int, columns: int, step_bytes: int
) -> tuple[Extent, Extent, dict[str, Any]]:
    """How many such tiles there are, the steps of each, and the loaders' variables."""
    window, channels = gemm.declare(kernel)
    depth = math.prod(gemm.window.size) * gemm.channels
    depth_bytes = depth * gemm.x.dtype.itemsize
    down, across = ceil_div(gemm.rows, rows), ceil_div(gemm.columns, columns)
    kernel.extent("tiles_down", down)
    kernel.extent("tiles_across", across)
    kernel.extent("depth", depth)
    kernel.extent("steps", steps := ceil_div(depth_bytes, step_bytes))
    is_ragged = _Ragged(
        not is_multiple(gemm.rows, rows),
        not is_multiple(gemm.columns, columns),
        not is_multiple(depth_bytes, step_bytes),
    )
    variables = {"window": window, "channels": channels, "is_ragged": is_ragged}
    return gemm.groups * down * across, steps, variables


def widest_fetch(x: Operand, element: DType) -> int:
    """The most bytes that every row of `x` is whole and aligned pieces of, or 0 if too few."""
    index_map = x.index_map
    if x.dtype != element or not index_map.is_contiguous(-1) or index_map.base:
        return 0
    strides = (digit.stride for axis in index_map.axes[:-1] for digit in axis)
    factors = map(constant_factor, (x.shape[-1], index_map.offset, *strides))
    common = math.gcd(CHUNK, element.itemsize * math.gcd(*factors))
    return common if common >= 4 else 0


def _by_filter(emitter: Emitter, gemm: Gemm, channels: Extent, element: DType) -> Operand:
    """(groups, columns, depth) in whole chunks, with zeros for the channels that `x` has gained."""
    rows, taps = gemm.weights.transposed(0, 2, 1), math.prod(gemm.window.size)
    if not surely_equal(gemm.channels, channels) and not surely_equal(taps, 1):
        by_tap = rows.reshaped(*rows.shape[:2], taps, channels)
        gained = Pad(((0, 0), (0, 0), (0, 0), (0, gemm.channels - channels)))
        rows = padded_copy(emitter, by_tap, gained, element)
        rows = rows.reshaped(*rows.shape[:2], taps * gemm.channels)
    if not rows.is_constant and widest_fetch(rows, element) == CHUNK:
        return rows
    rest = -rows.shape[-1] % (CHUNK // element.itemsize)
    return padded_copy(emitter, rows, Pad(((0, 0), (0, 0), (0, rest))), element)
