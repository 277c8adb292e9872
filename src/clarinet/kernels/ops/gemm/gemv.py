"""GEMV, for where the matrix lies row by row and packing it would cost as much."""

from dataclasses import replace

from clarinet.ir.types import ceil_div
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.ops.gemm.problem import Gemm
from clarinet.kernels.ops.reduction.cooperative import cooperating_items
from clarinet.symbolic import surely_equal, typical

_ROWS_IN_AN_ITEM = 8


def as_gemv(emitter: Emitter, gemm: Gemm) -> Gemm | None:
    """`gemm`, transposed if need be, if this kernel suits it."""
    profile = emitter.profile
    if (
        gemm.window.size
        or gemm.sum_type
        or gemm.prologue
        or (profile.schedule == "local" and not profile.sub_groups)
    ):
        return None
    is_one_row = surely_equal(gemm.rows, 1) and not surely_equal(gemm.columns, 1)
    if is_one_row and not gemm.weights.is_constant:
        x, weights = (y.transposed(0, 2, 1) for y in (gemm.weights, gemm.x))
        result = gemm.result.rearranged(lambda y: y.transposed(0, 2, 1))
        gemm = replace(gemm, x=x, weights=weights, result=result)
    if not surely_equal(gemm.columns, 1) or not gemm.x.index_map.is_contiguous(2):
        return None
    if typical(gemm.depth) < 2 * profile.vector_width or gemm.x.dtype.kind != "f":
        return None
    return gemm if not profile.sub_groups or emitter.choose("GEMV", [True, False]) else None


def emit_gemv(emitter: Emitter, gemm: Gemm) -> None:
    kernel, profile = KernelBuilder(emitter, may_merge=True), emitter.profile
    width, cooperates = profile.vector_width, profile.sub_groups is not None
    tile_rows = _ROWS_IN_AN_ITEM // (2 if profile.has_few_registers or cooperates else 1)
    kernel.input("matrix", gemm.x, width)
    kernel.input("factors", gemm.weights.reshaped(gemm.groups, gemm.depth), width)
    kernel.output(gemm.result.reshaped(gemm.groups, gemm.rows))
    kernel.extent("rows", gemm.rows)
    kernel.loop_end("depth", gemm.depth)
    if cooperates:
        tiles = ceil_div(gemm.rows, tile_rows)
        kernel.extent("tiles", tiles)
        kernel.extent("tasks", tasks := gemm.groups * tiles)
        items = cooperating_items(emitter, tasks, ceil_div(gemm.depth, width), neighbours=1)
        template = "ops/gemm/gemv_cooperative.cl"
        kernel.launch(template, tasks * items, items_per_task=items, tile_rows=tile_rows)
        return
    kernel.launch(
        "ops/gemm/gemv.cl",
        kernel.grid(("group", gemm.groups, 1), ("first_row", gemm.rows, tile_rows)),
        profile.tile_group_size,
        tile_rows=tile_rows,
    )
