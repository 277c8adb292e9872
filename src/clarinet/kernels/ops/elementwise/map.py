"""Maps: an expression of operands that may lie in memory in any way."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from clarinet.ir.expression import Argument, Call, Expression
from clarinet.ir.index_map import IndexMap
from clarinet.ir.primitives import Lookup, Shortcut
from clarinet.ir.types import UINT8, ceil_div
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.elementwise.pixels import pixel_output
from clarinet.kernels.ops.elementwise.transposing import cover_coalesced, try_transposed_map
from clarinet.symbolic import (
    Extent,
    exact_quotient,
    greatest_common_divisor,
    is_multiple,
    is_static,
    surely_at_most,
)

# A row up to this length is taken for a pixel's channels, or for those of two that share a colour.
_LONGEST_PIXEL, _MOST_CHANNELS = 4, 8
_FEWEST_PIXELS = _BYTES_IN_A_REGISTER = 16
_LONG_RUN = 256


def emit_map(emitter: Emitter, result: Result, shortcut: Shortcut | None = None) -> None:
    size, maps = math.prod(result.shape), _flat_maps(result)
    row = _longest_row(maps)
    if _are_like_pixels(maps):
        for channels in range(row, _MOST_CHANNELS + 1, row):
            pixels = _pixels_in_a_row(maps, channels)
            if not is_static(pixels) or pixels >= _FEWEST_PIXELS:
                shape = size // pixels // channels, pixels, channels
                _emit_pixels(emitter, result.reshaped(*shape), shortcut)
                return
    if shortcut:
        _emit_pixels(emitter, result.reshaped(size // row, row, 1), shortcut)
        return
    kernel, result = KernelBuilder(emitter, may_merge=True), result.reshaped(size // row, row)
    if try_transposed_map(emitter, result):
        return
    if result.table and emitter.profile.runs_items_in_turn and not surely_at_most(row, _LONG_RUN):
        # To take vectors apart and put them together again would cost more than all else.
        kernel.output(result)
        items = kernel.grid(("row", size // row, 1), ("first", row, _LONG_RUN))
        kernel.extent("length", row)
        kernel.launch(
            "ops/elementwise/look_up.cl", items, run=_LONG_RUN, source=_byte_indices(result)
        )
        return
    kernel.output(result, width := _vector_width(emitter, result, row))
    operands = result.destination, *result.operands
    items = cover_coalesced(emitter, kernel, result.shape, width, operands)
    kernel.launch("ops/elementwise/map.cl", items)


def emit_maps(emitter: Emitter, results: Sequence[Result]) -> None:
    """Maps that do not depend on each other, in one launch."""
    kernel, items, maps = KernelBuilder(emitter), 0, []
    for i, result in enumerate(results):
        row = _longest_row(_flat_maps(result))
        rows, width = math.prod(result.shape) // row, emitter.vector_width(row)
        maps.append(kernel.output(result.reshaped(rows, row), width, f"out{i}"))
        kernel.extent(f"vectors{i}", ceil_div(row, width))
        kernel.extent(f"end{i}", items := items + rows * ceil_div(row, width))
    kernel.launch("ops/elementwise/maps.cl", items, maps=tuple(maps))


def has_rows_like_pixels(result: Result) -> bool:
    """Whether they are too short for vectors."""
    return _are_like_pixels(_flat_maps(result))


def emit_lookup(
    emitter: Emitter, lookup: Lookup, inputs: Sequence[Operand], result: Result
) -> None:
    *operands, table = inputs
    expression = lookup.expression.then(result.epilogue, len(operands))
    shortcut = None
    # A GPU has arithmetic to spare while it waits for its loads.
    if lookup.shortcut and emitter.profile.runs_items_in_turn:
        cheaper = lookup.shortcut.expression.then(result.epilogue, len(operands))
        shortcut = lookup.shortcut._replace(expression=cheaper)
    result = Result(result.destination, expression, (*operands, *result.operands), table)
    emit_map(emitter, result, shortcut)


def _byte_indices(result: Result) -> int | None:
    """Which operand's bytes are the places of the result's in the table, if that is all."""
    terms, every = result.epilogue.terms, np.arange(256, dtype=UINT8)
    calls, last = [x for x in terms if isinstance(x, Call)], terms[-1]
    read = {y.position for x in calls for i in x.operands if isinstance(y := terms[i], Argument)}
    fetches = [x for x in calls if x.operation == "fetch"]
    if len(read) != 1 or fetches != [last] or not result.table:
        return None
    (position,) = read
    operands = result.operands[position], result.table, result.destination
    if not all(x.dtype == UINT8 and x.index_map.is_contiguous(-1) for x in operands):
        return None
    parts = (Expression(terms[: i + 1]) for i in fetches[0].operands)
    places = sum(x.evaluate([every] * len(result.operands)) for x in parts)
    return position if np.array_equal(places, every) else None


def _flat_maps(result: Result) -> list[IndexMap]:
    flat = result.reshaped(math.prod(result.shape))
    return [x.index_map for x in (flat.destination, *flat.operands)]


def _are_like_pixels(flat_maps: list[IndexMap]) -> bool:
    row = _longest_row(flat_maps)
    return is_static(row) and 1 < row <= _LONGEST_PIXEL and all(x.base is None for x in flat_maps)


def _longest_row(flat_maps: Iterable[IndexMap]) -> Extent:
    """That along which each has a constant stride."""
    return greatest_common_divisor(*(x.digits[-1].extent if x.digits else 1 for x in flat_maps))


def _pixels_in_a_row(flat_maps: list[IndexMap], channels: int) -> Extent:
    if (count := exact_quotient(flat_maps[0].size, channels)) is None:
        return 0
    by_pixel = [x.reshaped((count, channels)) for x in flat_maps]
    if any(x.base for x in by_pixel):
        return 0
    return _longest_row(IndexMap(x.axes[:1]) for x in by_pixel)


def _emit_pixels(emitter: Emitter, result: Result, shortcut: Shortcut | None) -> None:
    """For (rows, pixels, channels)."""
    rows, pixels, _ = result.shape
    kernel, width = KernelBuilder(emitter), _vector_width(emitter, result, pixels)
    if shortcut:  # Two registers, so that one is worked on while the other waits for its fetches.
        width = min(2 * width, _BYTES_IN_A_REGISTER)
    has_a_rest = emitter.profile.runs_items_in_turn and not is_multiple(pixels, width)
    output = pixel_output(emitter, kernel, result, width, has_value=False)
    kernel.launch(
        "ops/elementwise/map_pixels.cl",
        kernel.cover((rows, pixels), width),
        output=output,
        prefetches=emitter.profile.inline_builtins and output.epilogues[0].shares_fetches,
        shortcut=shortcut and tuple(output.whole.computing(x) for x in shortcut),
        pixels=kernel.extent("pixels", pixels) if has_a_rest else None,
    )


def _vector_width(emitter: Emitter, result: Result, length: Extent) -> int:
    """A CPU picks bytes that lie apart best when they fill a register."""
    is_long = not is_static(length) or length >= _BYTES_IN_A_REGISTER
    picks_bytes = any(_has_spread_bytes(x) for x in result.operands)
    picks_bytes |= len(result.shape) == 3 and _is_all_bytes(result)
    if emitter.profile.runs_items_in_turn and is_long and picks_bytes:
        return _BYTES_IN_A_REGISTER
    return emitter.vector_width(length)


def _has_spread_bytes(x: Operand) -> bool:
    stride = x.stride(1)
    return x.dtype.itemsize == 1 and is_static(stride) and 1 < stride <= _MOST_CHANNELS


def _is_all_bytes(result: Result) -> bool:
    varying = (x for x in result.operands if not x.index_map.is_broadcast(1))
    return all(x.dtype == UINT8 for x in (result.destination, *varying))
