"""Resampling, by tables of positions and weights."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from clarinet.ir.primitives import Resample
from clarinet.ir.types import UINT8
from clarinet.kernels.codegen.accessors import Accessor
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.elementwise.pixels import pixel_output
from clarinet.symbolic import Extent, is_static, simplified

# More taps than this come from a scale, and so differ from one input shape to the next.
_MOST_FIXED_TAPS = 4
_BYTES_IN_A_WORD = 4
_PIXELS_IN_A_VECTOR, _PIXELS_IN_A_RUN, _ROWS_IN_A_TILE = 8, 2048, 8


class _Filter(NamedTuple):
    """The tables of one axis, as a template takes them."""

    taps: int | str
    positions: Accessor
    weights: Accessor


def emit_resample(
    emitter: Emitter, resample: Resample, inputs: Sequence[Operand], result: Result
) -> None:
    x, *flat = inputs
    tables = dict(zip(resample.axes, zip(flat[::2], flat[1::2], strict=True), strict=True))
    last = max(resample.axes)
    if emitter.profile.runs_items_in_turn and last + 1 < len(x.shape):
        x, result = _with_merged_channels(x, result, last + 1)
    channels = math.prod(x.shape[last + 1 :])
    # That kernel's outermost loop is over the taps of the innermost axis.
    if emitter.profile.runs_items_in_turn and last == resample.axes[-1] and _are_few(channels, x):
        _emit_pixels(emitter, x, tables, result, simplified(channels))
        return

    rank = len(x.shape)
    width = 1 if rank - 1 in resample.axes else emitter.vector_width(x.shape[-1])
    kernel = KernelBuilder(emitter)
    is_exact = x.dtype.kind != "f"
    kernel.input("x", x, width, flat[-1].dtype if is_exact else None)
    by_axis = tuple((axis, _filter(kernel, axis, *pair)) for axis, pair in tables.items())
    kernel.launch(
        "ops/movement/resample.cl",
        kernel.cover_output(result, width),
        rank=rank,
        by_axis=by_axis,
        is_exact=is_exact,
    )


def _with_merged_channels(x: Operand, result: Result, first: int) -> tuple[Operand, Result]:
    """With one axis for all from `first` on, if that has a stride in each operand."""

    def merged(y: Operand) -> Operand:
        return y.reshaped(*y.shape[:first], math.prod(y.shape[first:]))

    operands = x, result.destination, *result.operands
    if any(merged(y).index_map.stride(-1) is None for y in operands):
        return x, result
    return merged(x), result.rearranged(merged)


def _are_few(channels: Extent, x: Operand) -> bool:
    """Whether it is faster to gather a vector from several pixels than to load one from each."""
    most = _BYTES_IN_A_WORD if x.dtype.itemsize == 1 else 2
    return is_static(channels) and channels <= most


def _emit_pixels(
    emitter: Emitter,
    x: Operand,
    tables: dict[int, tuple[Operand, Operand]],
    result: Result,
    channels: int,
) -> None:
    *others, last = tables
    *outer, pixels = result.shape[: last + 1]
    lines = x.reshaped(*x.shape[:last], x.shape[last] * channels)
    height, width, is_exact = math.prod(outer), _PIXELS_IN_A_VECTOR, x.dtype.kind != "f"

    kernel = KernelBuilder(emitter)
    kernel.input("x", lines, 1, tables[last][1].dtype if is_exact else None)
    kernel.extent("height", height)
    kernel.extent("pixels", pixels)
    kernel.extent("last_word", lines.shape[-1] - _BYTES_IN_A_WORD)
    result = result.reshaped(height, pixels, channels)
    kernel.launch(
        "ops/movement/resample_pixels.cl",
        kernel.grid(("top", height, _ROWS_IN_A_TILE), ("left", pixels, _PIXELS_IN_A_RUN)),
        emitter.profile.tile_group_size,
        output=pixel_output(emitter, kernel, result, width, has_value=True),
        by_axis=tuple((axis, _filter(kernel, axis, *tables[axis])) for axis in others),
        across=_filter(kernel, last, *tables[last], width),
        rank=last,
        radices=tuple(kernel.extents("radix", outer[1:])),
        rows=_ROWS_IN_A_TILE,
        run=_PIXELS_IN_A_RUN,
        reads_words=x.dtype == UINT8 and lines.index_map.is_contiguous(-1),
        is_exact=is_exact,
    )


def _filter(
    kernel: KernelBuilder, axis: int, positions: Operand, weights: Operand, width: int = 1
) -> _Filter:
    """With a `width`, the tables are read in vectors of outputs, at a tap and an output."""
    taps = positions.shape[1]
    is_fixed = is_static(taps) and taps <= _MOST_FIXED_TAPS
    if width > 1:
        positions, weights = positions.transposed(1, 0), weights.transposed(1, 0)
    return _Filter(
        simplified(taps) if is_fixed else kernel.extent(f"taps{axis}", taps),
        kernel.input(f"positions{axis}", positions, width),
        kernel.input(f"weights{axis}", weights, width),
    )
