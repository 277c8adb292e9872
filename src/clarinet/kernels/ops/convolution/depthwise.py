"""Depthwise convolution, with register tiles along a row."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from clarinet.ir.index_map import IndexMap
from clarinet.ir.primitives import Convolution, Window
from clarinet.ir.types import INT16, INT32, Shape, ceil_div, round_up
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.gemm.packing import pack_columns
from clarinet.kernels.ops.movement.copies import with_contiguous_rows
from clarinet.kernels.ops.window.sliding import declare_window, pixel_axes
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import Extent, is_multiple, is_static, surely_at_most, surely_equal, typical

# The depthwise kernel unrolls the window's last axis.
_WIDEST_DEPTHWISE_WINDOW = 32
_DEPTHWISE_TILES = (4, 2, 7, 1)
MOST_PIXELS, _WIDE_WINDOW, _OUTPUTS_TO_FILL_A_UNIT = 8, 5, 4096
_CACHED_BYTES = 512 << 10
_UNROLLED_LINES = 3
# For coordinates and addresses.
_SPARE_REGISTERS = 20


def is_depthwise(convolution: Convolution, channels: Extent) -> bool:
    return (
        surely_equal(convolution.groups, channels)
        and convolution.groups > 1
        and convolution.window.size[-1] <= _WIDEST_DEPTHWISE_WINDOW
    )


def emit_depthwise(
    emitter: Emitter, convolution: Convolution, inputs: Sequence[Operand], result: Result
) -> None:
    tile = choose_tile(emitter, convolution, result.shape)
    kernel = KernelBuilder(emitter, may_merge=True)
    kernel.output(result, emitter.vector_width(result.shape[-1]))
    launch_depthwise(
        emitter, kernel, "ops/convolution/depthwise.cl", convolution, inputs, result.shape, tile
    )


def choose_tile(emitter: Emitter, convolution: Convolution, shape: Shape) -> int:
    tiles = _tiles(emitter, convolution.window, shape)
    return min(emitter.choose("pixels in an item", tiles), typical(shape[-2]))


def launch_depthwise(
    emitter: Emitter,
    kernel: KernelBuilder,
    template: str,
    convolution: Convolution,
    inputs: Sequence[Operand],
    shape: Shape,
    tile: int,
    **variables: Any,
) -> None:
    """A template that calls the macro in depthwise_sums.cl, for an output of `shape`."""
    variables |= declare_depthwise(emitter, kernel, convolution, inputs, shape, tile)
    sweeps = emitter.profile.runs_items_in_turn
    *lines, pixels = pixel_axes(shape, tile)
    channels = "channel", shape[-1], emitter.vector_width(shape[-1])
    axes = [("first_pixel", *pixels[1:])] if sweeps else [pixels, channels]
    kernel.launch(
        template,
        kernel.grid(*lines, *axes),
        emitter.profile.tile_group_size if sweeps else 0,
        **variables,
    )


def declare_depthwise(
    emitter: Emitter,
    kernel: KernelBuilder,
    convolution: Convolution,
    inputs: Sequence[Operand],
    shape: Shape,
    tile: int,
) -> dict[str, Any]:
    """The operands of that macro. Returns its variables."""
    x, weights = with_contiguous_rows(emitter, inputs[0]), inputs[1]
    window, filters = convolution.window, shape[-1]
    # With several filters for each channel, the input repeats its channels to match.
    repeated = IndexMap.dense((*x.shape, 1)).broadcast((*x.shape, filters // x.shape[-1]))
    x = x.through(repeated).reshaped(*x.shape[:-1], filters)
    width = emitter.vector_width(filters)
    sweeps, dot = emitter.profile.runs_items_in_turn, emitter.profile.dot_product
    # NVIDIA's waves load one tap of many vectors faster than the taps of one vector.
    by_wave = not (sweeps or emitter.profile.spills_arrays)
    block = round_up(filters, width) if by_wave and is_static(filters) else width
    packed = by_tap(emitter, window, weights, block)
    if sweeps:  # It reads them in the order of their memory.
        packed = Operand(packed.storage, IndexMap.dense((packed.storage.size,)))
    kernel.input("weights", packed, width, convolution.sum_type)
    kernel.input("x", x, width, convolution.sum_type)
    kernel.extent("row_length", shape[-2])
    sliding = declare_window(kernel, window, x.shape[1:-1])
    rolls_lines = False
    if emitter.profile.unrolls_eagerly:
        rolls_lines = tile == 1 and not _fits_registers(emitter.profile, window, tile)
        rolled = window.size if rolls_lines else window.size[:-1]
        counts = [kernel.argument(f"taps{axis}", n) for axis, n in enumerate(rolled)]
        sliding = sliding._replace(size=(*counts, *sliding.size[len(counts) :]))
    # A dot product of pairs, of which one is zero, takes less time than a 32-bit multiplication.
    pairs = (
        dot.for_types(INT16, x.dtype, weights.dtype)
        if dot and convolution.sum_type == INT32
        else None
    )
    # A CPU would compute each address of a line anew, in case an int wraps round on the way.
    pitch, steps_along_lines = x.index_map.stride(-2), False
    if sweeps and pitch is not None and x.index_map.is_contiguous(-1):
        is_one_pixel = surely_equal(pitch, 0) or surely_at_most(x.shape[-2], 1)
        if steps_along_lines := is_multiple(filters, width) and not is_one_pixel:
            kernel.extent("pixel_pitch", pitch)
    return {
        "sweeps_channels": sweeps,
        "steps_along_lines": steps_along_lines,
        "prefetches": steps_along_lines and _declare_prefetching(emitter, kernel, x, window),
        "may_be_short": not (sweeps and surely_at_most(tile, shape[-2])),
        "ends": _ends(window, tile) if sweeps else (),
        "unrolls_lines": steps_along_lines
        and typical(math.prod(window.size[:-1])) <= _UNROLLED_LINES,
        "channels": (kernel.extent if sweeps else kernel.number)("channels", filters),
        "window": sliding,
        "window_taps": kernel.number("window_taps", math.prod(window.size)) if sweeps else None,
        "fill": kernel.extent("fill", convolution.fill) if sweeps else convolution.fill,
        "dot_product": pairs,
        "tile": tile,
        "rolls_lines": rolls_lines,
        "feeds": feeds(window, tile),
    }


def _ends(window: Window, tile: int) -> tuple[int, ...]:
    """The distances of those inputs of a whole tile that may lie in the padding."""
    distances = [distance for distance, _ in feeds(window, tile)]
    before, after = window.padding[-1]
    return tuple(
        n
        for n in distances
        if not (surely_at_most(before, n) and surely_at_most(after, distances[-1] - n))
    )


def _declare_prefetching(
    emitter: Emitter, kernel: KernelBuilder, x: Operand, window: Window
) -> bool:
    """Whether it can. It does if the image is too large for the cores' own caches."""
    is_large = typical(x.index_map.size) * x.dtype.itemsize > _CACHED_BYTES
    is_dense = len(window.size) == 2 and surely_equal(x.stride(-2), x.shape[-1])
    is_known = is_static(*window.size, *window.stride)
    if can := emitter.profile.inline_builtins and is_dense and is_known:
        kernel.extent("is_input_large", int(is_large))
    return can


def by_tap(emitter: Emitter, window: Window, weights: Operand, block: Extent) -> Operand:
    """(*window, filters), in blocks of so many filters."""
    matrix = weights.reshaped(1, weights.shape[0], math.prod(window.size)).transposed(0, 2, 1)
    packed = pack_columns(emitter, matrix, block)
    return packed.reshaped(*window.size, packed.shape[-1])


def feeds(window: Window, tile: int) -> tuple[tuple[int, tuple[tuple[int, int], ...]], ...]:
    """Which outputs of a tile each input along the last axis feeds, and through which taps."""
    uses = defaultdict(list)
    for output in range(tile):
        for tap in range(window.size[-1]):
            uses[output * window.stride[-1] + tap * window.dilation[-1]].append((output, tap))
    return tuple((distance, tuple(uses[distance])) for distance in sorted(uses))


def equal_tile(row: int, most: int) -> int:
    """The length of the fewest equal tiles of at most so many pixels that cover a row."""
    return ceil_div(row, ceil_div(row, most))


def _tiles(emitter: Emitter, window: Window, shape: Shape) -> list[int]:
    profile, row = emitter.profile, typical(shape[-2])
    if profile.runs_items_in_turn:
        return [equal_tile(row, MOST_PIXELS), *_DEPTHWISE_TILES]
    if not profile.spills_arrays:
        if typical(math.prod(shape)) < _OUTPUTS_TO_FILL_A_UNIT * profile.compute_units:
            return [2, *_DEPTHWISE_TILES]
        # A wide window has more loads to share.
        is_wide = typical(window.size[-1]) >= _WIDE_WINDOW
        return [*[equal_tile(row, MOST_PIXELS)] * is_wide, *_DEPTHWISE_TILES]
    return [next((n for n in (4, 2) if _fits_registers(profile, window, n)), 1), *_DEPTHWISE_TILES]


def _fits_registers(profile: Profile, window: Window, tile: int) -> bool:
    """A tile's sums, with a line's weights and inputs, which may all be loaded first."""
    taps = typical(window.size[-1])
    inputs = min((tile - 1) * typical(window.stride[-1]) + taps, tile * taps)
    return (tile + taps + inputs) * profile.vector_width + _SPARE_REGISTERS <= profile.registers
