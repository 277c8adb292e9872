"""For CPUs and mobile GPUs: choosing the register tile, and launching."""

import math
from dataclasses import replace

import numpy as np

from clarinet.ir.primitives import Reduce
from clarinet.ir.tensor import as_tensor
from clarinet.ir.types import FLOAT32, ceil_div, compute_type
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand
from clarinet.kernels.ops.gemm import half_sums
from clarinet.kernels.ops.gemm.problem import Gemm
from clarinet.kernels.ops.gemm.registers.blocking import (
    QUICKLY_FETCHED_BYTES,
    ROWS_TO_MAKE_UP_FOR_A_WAIT,
    declare_order,
    declare_result_prefetching,
    prefetches_planes,
)
from clarinet.kernels.ops.gemm.registers.weight_loaders import choose_loader, declare_weights
from clarinet.kernels.ops.movement.copies import with_contiguous_rows
from clarinet.kernels.ops.reduction.reduce import emit_reduce
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import (
    Extent,
    constant_factor,
    is_multiple,
    is_static,
    surely_equal,
    typical,
)

# With few channels, testing each tap of the window costs much. A GPU pads the input once instead,
# and a CPU has a loop without tests for the interior.
_FEWEST_CHANNELS_TO_TEST_BORDERS = 8
_MOST_CHANNELS_FOR_AN_INTERIOR_PATH = 16
# Independent multiply-adds that hide the latency of one.
_MULTIPLIES_IN_FLIGHT = 8
# A tile with too few sums for that, as for a vector times a matrix, splits each into so many.
_PARTIAL_SUMS = 4
# More rows than this run out of registers for their addresses.
_MOST_ROWS = 8
_UNROLLING = 4
# Layers with the same tile can share a routine.
_WASTE_FOR_THE_USUAL_TILE = 1.02
_HALF_RUNS = 32, 16
# Split-K. A shallower part would spend too much of its time on storing its sums.
_SPLITS, _SHALLOWEST_PART = (2, 3, 4, 6, 8, 12, 16, 24, 32), 64


def emit_with_registers(emitter: Emitter, gemm: Gemm) -> None:
    counts = split_counts(emitter, gemm)
    splits = emitter.choose("split-K", counts) if counts[1:] else 1
    if splits == 1:
        _emit_tiles(emitter, gemm)
        return
    # Adding the parts in a second launch, and not with atomics, makes results repeat bit for bit.
    sum_type = compute_type(gemm.sum_type or gemm.x.dtype)
    parts = Operand.fresh((splits, *gemm.result.shape), sum_type)
    _emit_tiles(emitter, gemm.split_into(parts))
    emit_reduce(emitter, Reduce("sum", (0,)), [parts], gemm.result)


def split_counts(emitter: Emitter, gemm: Gemm) -> list[int]:
    """Split-K: into how many parts to divide the channels, so that the tiles fill the device."""
    profile = emitter.profile
    if not profile.items_to_fill or gemm.packed or not is_static(gemm.channels, gemm.depth):
        return [1]
    depth, run = typical(gemm.depth), profile.depth_step
    possible = [
        n for n in _SPLITS if is_multiple(gemm.channels, n * run) and depth >= n * _SHALLOWEST_PART
    ]
    vectors, _ = panel_shape(emitter, gemm.columns)
    items = _tile_count(emitter, gemm, _most_rows(emitter, gemm, vectors))
    # A further launch pays only if half of the device would be idle.
    counts = [1, *possible]
    usual = next((n for n in counts if 2 * n * items >= profile.items_to_fill), counts[-1])
    return [usual, *counts]


def _tile_count(emitter: Emitter, gemm: Gemm, tile_rows: int) -> int:
    groups, rows, columns, _ = gemm.typical_sizes
    panel_width = math.prod(panel_shape(emitter, gemm.columns))
    return groups * ceil_div(rows, tile_rows) * ceil_div(columns, panel_width)


def _most_rows(emitter: Emitter, gemm: Gemm, vectors: int) -> int:
    profile = emitter.profile
    # Flipping the inputs' signs takes registers too, and so does each row's place in a window.
    flips = vectors > 3 and gemm.dot_product is not None and gemm.dot_product.adds_128
    # With offsets, each row has a sum of its inputs as well, and in half it has partial sums.
    has_further_sums = gemm.offsets is not None or half_sums.are_allowed(emitter, gemm)
    has_more = bool(gemm.window.size or gemm.prologue) or has_further_sums
    is_tight = flips or (has_more and profile.has_few_registers)
    accumulators = profile.accumulators
    if not profile.runs_items_in_turn and compute_type(gemm.sum_type or gemm.x.dtype).itemsize == 8:
        accumulators = max(accumulators // 2, min(accumulators, 4))  # Each takes two registers.
    return min(accumulators // vectors - is_tight, _MOST_ROWS)


def _emit_tiles(emitter: Emitter, gemm: Gemm) -> None:
    profile, half_run = emitter.profile, half_sums.half_run(emitter, gemm, _HALF_RUNS)
    has_interior_path = not half_run and _suits_interior_path(emitter, gemm)
    unused_lanes = _unused_lanes(profile, gemm)
    if unused_lanes:
        gemm = gemm.with_padded_input(emitter, gemm.x.dtype, unused_lanes).with_joined_taps()
    elif not has_interior_path:
        tests_borders = (
            is_static(gemm.channels) and gemm.channels >= _FEWEST_CHANNELS_TO_TEST_BORDERS
        )
        if gemm.window.is_padded and (profile.has_buffer_handles or not tests_borders):
            gemm = gemm.with_padded_input(emitter, gemm.x.dtype)
        gemm = replace(gemm, x=with_contiguous_rows(emitter, gemm.x))

    # The panel's width depends on the weights alone, so that executables share one packing.
    vectors, width = panel_shape(emitter, gemm.columns)
    most_rows = _most_rows(emitter, gemm, vectors)
    tile_rows = emitter.choose("rows of a tile", _tile_heights(emitter, gemm, most_rows, vectors))
    is_short = (
        profile.runs_items_in_turn and tile_rows * vectors * _PARTIAL_SUMS <= profile.accumulators
    )
    step = _PARTIAL_SUMS if is_short else profile.depth_step
    if has_interior_path or not is_multiple(gemm.channels, step):
        step = 1
    loader = choose_loader(emitter, gemm, tile_rows, vectors, width)

    kernel = KernelBuilder(emitter, may_merge=True)
    kernel.input("x", gemm.x, step, gemm.sum_type)
    weights = declare_weights(emitter, kernel, gemm, loader, vectors, width)
    if gemm.window.is_padded:
        border = as_tensor(np.full(gemm.channels, gemm.fill, gemm.x.dtype))
        kernel.input("border", Operand.constant(border))
    kernel.output(gemm.result, _epilogue_width(emitter, gemm, vectors, width))
    window, channels = gemm.declare(kernel)
    if profile.unrolls_eagerly:
        channels = kernel.argument("channels_end", gemm.channels)
    elif profile.runs_items_in_turn and not has_interior_path:
        channels = kernel.extent("channels", gemm.channels)
    steps_pointers = not profile.has_immediate_offsets and not has_interior_path
    if steps_pointers:
        kernel.argument("x_bytes", step * gemm.x.dtype.itemsize)
    group_sizes = [profile.tile_group_size * n // 2 for n in (2, 1, 4)]
    group_size = min(emitter.choose("group size", group_sizes), profile.max_group_size)
    sharing = group_size if loader == "shared" else 0
    items, order = declare_order(emitter, kernel, gemm, tile_rows, vectors * width, sharing)
    overlaps = profile.runs_items_in_turn and is_static(gemm.rows) and gemm.rows >= tile_rows
    kernel.launch(
        "ops/gemm/registers/gemm_registers.cl",
        items,
        group_size,
        input_loader="ops/gemm/registers/input_rows.cl",
        interior_loader="ops/gemm/registers/input_interior.cl" if has_interior_path else None,
        window=window,
        channels=channels,
        step_depth=step - unused_lanes,
        tile_rows=tile_rows,
        short_heights=_short_heights(emitter, gemm, tile_rows),
        vectors=vectors,
        unrolling=_unrolling(profile, gemm, step),
        prefetches_input=has_interior_path and prefetches_planes(profile, gemm),
        overlaps=overlaps,
        prefetches_results=declare_result_prefetching(kernel, profile, gemm),
        half_run=half_run,
        steps_pointers=steps_pointers,
        overflow_flag=half_sums.declare_overflow_flag(emitter, kernel) if half_run else None,
        splits_sums=is_short and step > 1 and not half_run,
        channel_pitch=_declare_strides(kernel, gemm) if has_interior_path else 1,
        dot_product=gemm.dot_product,
        has_offsets=gemm.declare_offsets(kernel, width),
        prologue=gemm.declare_prologue(kernel, step),
        **weights,
        **order,
    )


def _unrolling(profile: Profile, gemm: Gemm, step: int) -> int:
    """Steps in a round of the main loop, where counting each would slow a CPU's decoding down."""
    if not profile.runs_items_in_turn or step > 1:
        return 0
    if gemm.packed or compute_type(gemm.sum_type or gemm.x.dtype) != FLOAT32:
        return 0  # The compiler would reorder sums of integers, and run out of registers.
    if _has_wide_tiles(profile):
        return 1  # A step of such a tile is long enough, and copies of it only take time to build.
    return _UNROLLING if is_multiple(gemm.channels, _UNROLLING) else 0


def _has_wide_tiles(profile: Profile) -> bool:
    """With 32 registers, a tile can be larger, and can grow only in width."""
    return profile.accumulators > 2 * _MOST_ROWS


def _unused_lanes(profile: Profile, gemm: Gemm) -> int:
    """Of a vector that holds all the channels of a pixel, where a GPU gains by loading one."""
    if profile.runs_items_in_turn or not gemm.window.size or not is_static(gemm.channels):
        return 0
    return profile.depth_step - gemm.channels if 1 < gemm.channels < profile.depth_step else 0


def panel_shape(emitter: Emitter, columns: Extent) -> tuple[int, int]:
    """How many vectors wide a tile is, and how wide those are."""
    width = emitter.vector_width(columns)
    if emitter.profile.has_few_registers:  # A step's inputs leave room for one vector of weights.
        return 1, width
    if not is_static(columns):
        return 2, width
    needed = ceil_div(columns, width)
    wider = (4, 3) if _has_wide_tiles(emitter.profile) else (3,) * (needed in (3, 9))
    return next((n for n in wider if needed % n == 0), min(needed, 2)), width


def _tile_heights(emitter: Emitter, gemm: Gemm, most: int, vectors: int) -> list[int]:
    """The best guess first. On a CPU, one kernel serves any number of rows."""
    if emitter.profile.runs_items_in_turn and not is_static(gemm.rows):
        return [most, *range(_MOST_ROWS, 0, -1)]
    rows = typical(gemm.rows)
    # Lower tiles load more for each product, which pays only if most of the device would be idle.
    while most > 2 and 4 * _tile_count(emitter, gemm, most) < emitter.profile.items_to_fill:
        most = ceil_div(most, 2)
    return [_rows_per_tile(rows, most, vectors), *range(min(rows, _MOST_ROWS), 0, -1)]


def _short_heights(emitter: Emitter, gemm: Gemm, tile_rows: int) -> tuple[int, ...]:
    """Those for which a last tile has a loop of its own, where it may be much of the work."""
    if not emitter.profile.runs_items_in_turn or is_static(gemm.rows) or gemm.window.size:
        return ()
    _, rows, columns, depth = gemm.typical_sizes
    is_large = depth * columns * gemm.weights.dtype.itemsize > QUICKLY_FETCHED_BYTES
    if not is_large or rows >= ROWS_TO_MAKE_UP_FOR_A_WAIT:
        return (1,) if rows == 1 < tile_rows else ()
    step = math.gcd(constant_factor(gemm.rows), tile_rows)
    return tuple(range(step, tile_rows, step))


def _rows_per_tile(rows: int, most: int, vectors: int) -> int:
    """The height that wastes least, counting each tile's multiplies and a share of its loads."""

    def cost(height: int) -> float:
        return ceil_div(rows, height) * (max(height * vectors, _MULTIPLIES_IN_FLIGHT) + vectors / 2)

    best = min(range(min(rows, most), 0, -1), key=cost)
    return most if most <= rows and cost(most) <= cost(best) * _WASTE_FOR_THE_USUAL_TILE else best


def _epilogue_width(emitter: Emitter, gemm: Gemm, vectors: int, width: int) -> int:
    """On a CPU, two vectors at once narrow to bytes, and get through a long epilogue, sooner."""
    is_even = vectors % 2 == 0 and is_multiple(gemm.columns, 2 * width)
    return 2 * width if emitter.profile.runs_items_in_turn and is_even and width <= 8 else width


def _suits_interior_path(emitter: Emitter, gemm: Gemm) -> bool:
    strides = map(gemm.x.index_map.stride, range(2, len(gemm.x.shape)))
    window = gemm.window
    if not window.size or not is_static(gemm.channels, *window.span, *window.stride):
        return False
    has_few_channels = gemm.channels <= _MOST_CHANNELS_FOR_AN_INTERIOR_PATH
    return emitter.profile.runs_items_in_turn and has_few_channels and None not in strides


def _declare_strides(kernel: KernelBuilder, gemm: Gemm) -> int | str:
    """The steps through `x`, which may be in any layout. Returns that between two channels."""
    window = gemm.window
    *spatial, channel = map(gemm.x.stride, range(2, len(gemm.x.shape)))
    kernel.extent("row_pitch", spatial[-1] * window.stride[-1])
    kernel.extents("tap_pitch", [n * gap for n, gap in zip(spatial, window.dilation, strict=True)])
    return 1 if surely_equal(channel, 1) else kernel.extent("channel_pitch", channel)
