"""GEMV, for where the matrix lies row by row and packing it would cost as much."""

from dataclasses import replace

from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.ops.gemm.problem import Gemm
from clarinet.symbolic import surely_equal, typical

_ROWS_IN_AN_ITEM = 8


def as_gemv(emitter: Emitter, gemm: Gemm) -> Gemm | None:
    """`gemm`, transposed if need be, if this kernel suits it."""
    if emitter.profile.schedule != "registers" or gemm.window.size or gemm.sum_type:
        return None
    is_one_row = surely_equal(gemm.rows, 1) and not surely_equal(gemm.columns, 1)
    if is_one_row and not gemm.weights.is_constant:
        x, weights = (y.transposed(0, 2, 1) for y in (gemm.weights, gemm.x))
        result = gemm.result.rearranged(lambda y: y.transposed(0, 2, 1))
        gemm = replace(gemm, x=x, weights=weights, result=result)
    if not surely_equal(gemm.columns, 1) or not gemm.x.index_map.is_contiguous(2):
        return None
    is_long = typical(gemm.depth) >= 2 * emitter.profile.vector_width
    return gemm if is_long and gemm.x.dtype.kind == "f" else None


def emit_gemv(emitter: Emitter, gemm: Gemm) -> None:
    kernel, width = KernelBuilder(emitter), emitter.profile.vector_width
    tile_rows = _ROWS_IN_AN_ITEM // (2 if emitter.profile.has_few_registers else 1)
    kernel.input("matrix", gemm.x, width)
    kernel.input("factors", gemm.weights.reshaped(gemm.groups, gemm.depth), width)
    kernel.output(gemm.result.reshaped(gemm.groups, gemm.rows))
    kernel.extent("rows", gemm.rows)
    kernel.loop_end("depth", gemm.depth)
    kernel.launch(
        "ops/gemm/gemv.cl",
        kernel.grid(("group", gemm.groups, 1), ("first_row", gemm.rows, tile_rows)),
        emitter.profile.tile_group_size,
        tile_rows=tile_rows,
    )
