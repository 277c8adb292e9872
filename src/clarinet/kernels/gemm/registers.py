"""The registers-only schedule, for CPUs and mobile GPUs."""

import numpy as np

from clarinet.ir.tensor import as_tensor
from clarinet.ir.types import FLOAT16, ceil_div, with_extent
from clarinet.kernels.builder import Emitter, KernelBuilder
from clarinet.kernels.gemm.problem import Gemm
from clarinet.kernels.movement import with_contiguous_rows
from clarinet.kernels.operands import Operand
from clarinet.kernels.packing import in_whole_blocks, pack_columns

# With fewer channels, testing each cell of the window costs more than padding the input once.
_FEWEST_CHANNELS_TO_TEST_BORDERS = 8
# Weights up to this size stay in a core's cache while the input streams past them.
_CACHED_WEIGHT_BYTES = 256 << 10
# The same for weights that are read where they lie, a part of each cache line at a time.
_CACHED_STRIDED_BYTES = 1 << 20
# Independent multiply-adds that hide the latency of one.
_MULTIPLIES_IN_FLIGHT = 8
# More rows than this run out of registers for their addresses.
_MOST_ROWS = 8


def emit_with_registers(emitter: Emitter, gemm: Gemm) -> None:
    profile = emitter.profile
    if gemm.window.is_padded and gemm.channels < _FEWEST_CHANNELS_TO_TEST_BORDERS:
        gemm = gemm.with_padded_input(emitter, gemm.x.dtype)
    x = with_contiguous_rows(emitter, gemm.x)

    # The panel's width depends on the weights alone, so that all plans share one packing.
    is_fixed = gemm.is_fixed(emitter)
    vectors, width = panel_shape(emitter, gemm.columns, is_fixed=is_fixed)
    tile_rows = min(profile.accumulators // vectors, _MOST_ROWS)
    if not emitter.variable_extents:
        tile_rows = _rows_per_tile(gemm.rows, tile_rows, vectors)
    tile_rows = emitter.choose(
        "rows of a tile", [tile_rows, *range(min(gemm.rows, _MOST_ROWS), 0, -1)]
    )
    # Packing pays if the weights are read many times over and would not stay cached otherwise.
    reach = gemm.depth * abs(gemm.weights.index_map.stride(1) or 0) * gemm.weights.dtype.itemsize
    is_worth_packing = reach > _CACHED_STRIDED_BYTES and gemm.rows > _MOST_ROWS
    lay_out = pack_columns if is_worth_packing else in_whole_blocks
    weights = lay_out(emitter, gemm.weights, vectors * width)
    panels = weights.reshaped(
        gemm.groups, gemm.depth, ceil_div(gemm.columns, vectors * width), vectors * width
    )

    kernel = KernelBuilder(emitter, rows_are_fixed=is_fixed)
    step = profile.depth_step if is_fixed and gemm.channels % profile.depth_step == 0 else 1
    kernel.input("x", x, step, gemm.sum_type)
    first = panels.sliced([range(n) for n in with_extent(panels.shape, 2, 1)])
    kernel.input("weights", first, width, gemm.sum_type, is_padded=True)
    _, pitch, panel_pitch, _ = (panels.index_map.stride(axis) or 0 for axis in range(4))
    kernel.extent("panel_pitch", panel_pitch)
    if gemm.window.is_padded:
        border = as_tensor(np.full(gemm.channels, gemm.fill, x.dtype))
        kernel.input("border", Operand.constant(border))
    kernel.output(gemm.result, width)
    gemm.declare(kernel)

    down, across = ("first_row", gemm.rows, tile_rows), ("panel", panels.shape[2], 1)
    weights_stay_cached = weights.storage.nbytes // gemm.groups <= _CACHED_WEIGHT_BYTES
    order = (down, across) if weights_stay_cached else (across, down)
    kernel.launch(
        "gemm_registers",
        kernel.grid(("group", gemm.groups, 1), *order),
        emitter.choose("group size", [profile.tile_group_size * n // 2 for n in (2, 1, 4)]),
        window=gemm.window,
        channels=gemm.channels if gemm.window.size else "channels",
        tile_rows=tile_rows,
        vectors=vectors,
        half_run=_half_run(emitter, gemm),
        pitch=pitch if is_fixed else kernel.extent("pitch", pitch),
        dot_product=gemm.dot_product,
    )


def _half_run(emitter: Emitter, gemm: Gemm) -> int:
    """How many products to sum in half before adding them to the float sums; 0 for none."""
    is_allowed = emitter.precision == "fp16" and gemm.x.dtype == gemm.weights.dtype == FLOAT16
    if not is_allowed or not emitter.profile.has_half_arithmetic:
        return 0
    usual = 32 if emitter.profile.half_is_faster else 0
    return emitter.choose("products summed in half", [usual, 32, 16, 0])


def panel_shape(emitter: Emitter, columns: int, *, is_fixed: bool) -> tuple[int, int]:
    """How many vectors wide a tile is, and how wide those are."""
    width = emitter.vector_width(columns, is_fixed=is_fixed)
    needed = ceil_div(columns, width)
    if not is_fixed and width == emitter.profile.vector_width:
        return 2, width
    return 3 if needed in (3, 9) else min(needed, 2), width


def _rows_per_tile(rows: int, most: int, vectors: int) -> int:
    """The height that wastes least, counting each tile's multiplies and a share of its loads."""

    def cost(height: int) -> float:
        return ceil_div(rows, height) * (max(height * vectors, _MULTIPLIES_IN_FLIGHT) + vectors / 2)

    return min(range(min(rows, most), 0, -1), key=cost)
