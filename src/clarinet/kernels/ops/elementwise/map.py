"""Maps: an expression of operands that may lie in memory in any way."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from clarinet.ir.index_map import IndexMap, Span
from clarinet.ir.primitives import Lookup
from clarinet.ir.types import UINT8, ceil_div
from clarinet.kernels.codegen.accessors import Accessor
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.epilogues import Epilogue
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.symbolic import Extent, exact_quotient, greatest_common_divisor, is_static

# A row up to this length is taken for a pixel's channels, or for those of two that share a colour.
_LONGEST_PIXEL, _MOST_CHANNELS = 4, 8
_FEWEST_PIXELS = _BYTES_IN_A_REGISTER = 16
# Channels up to this far apart are so in every image; those in planes are not.
_LARGEST_FIXED_DISTANCE = 4


def emit_map(emitter: Emitter, result: Result) -> None:
    size, maps = math.prod(result.shape), _flat_maps(result)
    row = _longest_row(maps)
    if _are_like_pixels(maps):
        for channels in range(row, _MOST_CHANNELS + 1, row):
            pixels = _pixels_in_a_row(maps, channels)
            if not is_static(pixels) or pixels >= _FEWEST_PIXELS:
                _emit_pixels(emitter, result.reshaped(size // pixels // channels, pixels, channels))
                return
    kernel, result = KernelBuilder(emitter), result.reshaped(size // row, row)
    kernel.output(result, width := emitter.vector_width(row))
    kernel.launch("ops/elementwise/map.cl", kernel.cover(result.shape, width))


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
    emit_map(emitter, Result(result.destination, expression, (*operands, *result.operands), table))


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


def _emit_pixels(emitter: Emitter, result: Result) -> None:
    """For (rows, pixels, channels). Vectors run along the pixels: channels would not fill them."""
    rows, pixels, channels = result.shape
    lines = result.destination.reshaped(rows, pixels * channels)
    is_interleaved = lines.index_map.is_contiguous(-1)
    packs_words = is_interleaved and emitter.profile.runs_items_in_turn and lines.dtype == UINT8
    kernel = KernelBuilder(emitter)
    width = _BYTES_IN_A_REGISTER if packs_words else emitter.vector_width(pixels)

    def channel(x: Operand, number: int) -> Operand:
        return x.sliced([Span(rows), Span(pixels), Span(1, number)]).reshaped(rows, pixels)

    def planes(accessor: Accessor, x: Operand) -> list[Accessor]:
        distances = (channel(x, i).index_map.offset - x.index_map.offset for i in range(channels))
        return [
            accessor.moved(
                n
                if is_static(n) and abs(n) <= _LARGEST_FIXED_DISTANCE
                else kernel.extent(f"{accessor.name}_plane{i}", n)
            )
            for i, n in enumerate(distances)
        ]

    first = kernel.epilogue("in", result.rearranged(lambda x: channel(x, 0)), width)
    by_operand = map(planes, first.operands, result.operands)
    epilogues: list[Epilogue] = [replace(first, operands=x) for x in zip(*by_operand, strict=True)]

    if is_interleaved:
        stores = [kernel.destination("out", lines, width)]
    else:
        stores = planes(
            kernel.destination("out", channel(result.destination, 0), width), result.destination
        )
    kernel.extent("line_length", pixels * channels)
    kernel.launch(
        "ops/elementwise/map_pixels.cl",
        kernel.cover((rows, pixels), width),
        epilogues=tuple(epilogues),
        stores=tuple(stores),
        is_interleaved=is_interleaved,
        packs_words=packs_words,
        pixels=kernel.extent("pixels", pixels) if kernel.may_be_ragged(pixels, width) else None,
    )
