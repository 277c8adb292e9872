"""Cache blocking: the order of the register tiles, and what each fetches for those after it."""

from typing import Any

from clarinet.ir.types import ceil_div, round_up
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.ops.gemm.problem import Gemm
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import Extent, indicator, maximum, minimum, typical

# Weights up to this size stay in a core's cache while the input streams past them.
_CACHED_WEIGHT_BYTES = 256 << 10
# The same for the input, while the weights stream past.
_CACHED_INPUT_BYTES = 192 << 10
# And for the result, which all cores write together.
_CACHED_RESULT_BYTES = 512 << 10
# Waiting once for all the weights is no loss if they are this few, or used by this many rows.
QUICKLY_FETCHED_BYTES, ROWS_TO_MAKE_UP_FOR_A_WAIT = 32 << 10, 400
# With fewer, the cores would get unequal shares.
_ROWS_FOR_A_CORE_TO_SWEEP = 192


def declare_order(
    emitter: Emitter,
    kernel: KernelBuilder,
    gemm: Gemm,
    tile_rows: int,
    panel_width: int,
    sharing: int,
) -> tuple[Extent, dict[str, Any]]:
    """The grid of tiles: the number of its work-items, and what the template has to know of it.

    If work-items are `sharing` their weights, a work-group of so many keeps to one panel.
    """
    groups, across = ("group", gemm.groups, 1), ("panel", ceil_div(gemm.columns, panel_width), 1)
    if sharing:
        blocks = "first_of_group", gemm.rows, sharing * tile_rows
        count = kernel.grid(groups, across, blocks, of_groups=True)
        return count * sharing, {"order": "by_group", "prefetches": False}
    tiles = _tiles_in_a_block(emitter, gemm, maximum(ceil_div(gemm.rows, tile_rows), 1))
    if tiles is None and emitter.profile.runs_items_in_turn:
        sweeps = _sweeps_panels(emitter.profile, gemm)
        kernel.extent("panels", across[1] if sweeps else 1)
        parts = "part", 1 if sweeps else across[1], 1
        items = kernel.grid(groups, ("first_row", gemm.rows, tile_rows), parts)
        return items, {"order": "sweeping", "prefetches": False}
    if tiles is None:
        items = kernel.grid(groups, ("first_row", gemm.rows, tile_rows), across)
        return items, {"order": "by_row", "prefetches": False}
    kernel.extent("block_rows", block_rows := tiles * tile_rows)
    blocks = "block", ceil_div(gemm.rows, block_rows), 1
    rows = "row_in_block", block_rows, tile_rows
    items = kernel.grid(blocks, groups, across, rows, keeps_axes=True)
    prefetches = emitter.profile.inline_builtins and gemm.weights.is_constant
    if prefetches:
        step_bytes = ceil_div(panel_width * gemm.weights.dtype.itemsize, tiles)
        kernel.extent("ahead_step", step_bytes)
        kernel.extent("ahead_part", step_bytes * gemm.depth)
    return items, {"order": "in_blocks", "prefetches": prefetches}


def _sweeps_panels(profile: Profile, gemm: Gemm) -> bool:
    """Whether a work-item makes all tiles of its rows, so that it has to locate those only once."""
    return typical(gemm.rows) >= _ROWS_FOR_A_CORE_TO_SWEEP * profile.compute_units


def _tiles_in_a_block(emitter: Emitter, gemm: Gemm, tiles: Extent) -> Extent | None:
    """Tiles that go through each panel together, or None if each goes through all panels alone."""
    _, rows, columns, depth = gemm.typical_sizes
    weight_bytes = depth * columns * gemm.weights.dtype.itemsize
    stay_cached = weight_bytes <= _CACHED_WEIGHT_BYTES
    if not emitter.profile.runs_items_in_turn:
        return None if stay_cached else tiles
    is_tall = rows >= ROWS_TO_MAKE_UP_FOR_A_WAIT
    if weight_bytes <= QUICKLY_FETCHED_BYTES or (stay_cached and is_tall):
        return None
    input_bytes = gemm.rows * gemm.channels * gemm.x.dtype.itemsize
    blocks = round_up(ceil_div(input_bytes, _CACHED_INPUT_BYTES), emitter.profile.compute_units)
    # If the cores divide the rows, each reads all weights. Otherwise each reads all of the input,
    # and the next layer finds much of the result in another core's cache.
    fewest_rows = minimum(gemm.columns, gemm.depth) if stay_cached else gemm.columns
    by_rows = indicator(gemm.rows - fewest_rows)
    return maximum(ceil_div(tiles, maximum(blocks * by_rows, 1)), 1)


def prefetches_planes(profile: Profile, gemm: Gemm) -> bool:
    """Whether the input is large and channels-first: too many streams for the CPU to follow."""
    x = gemm.x
    is_large = typical(x.index_map.size) * x.dtype.itemsize > _CACHED_RESULT_BYTES
    return profile.inline_builtins and is_large and not x.index_map.is_contiguous(-1)


def declare_result_prefetching(kernel: KernelBuilder, profile: Profile, gemm: Gemm) -> bool:
    """Whether it can. It does if the result is large, which is a number, as routines may merge."""
    groups, rows, columns, _ = gemm.typical_sizes
    destination = gemm.result.destination
    is_large = groups * rows * columns * destination.dtype.itemsize > _CACHED_RESULT_BYTES
    if can := profile.inline_builtins and destination.index_map.is_contiguous(-1):
        kernel.extent("is_result_large", int(is_large))
    return can
