"""Which kernel computes a GEMM: tensor cores, GEMV, or tiles in local memory or in registers."""

import math
from collections.abc import Sequence

from clarinet.ir.index_map import Span
from clarinet.ir.primitives import MatMul
from clarinet.ir.tensor import Tensor, unview
from clarinet.ir.types import DType, round_up
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.gemm import half_sums
from clarinet.kernels.ops.gemm.gemv import as_gemv, emit_gemv
from clarinet.kernels.ops.gemm.local import schedule as local
from clarinet.kernels.ops.gemm.packed_dot import with_packed_dot
from clarinet.kernels.ops.gemm.problem import Gemm
from clarinet.kernels.ops.gemm.registers.schedule import emit_with_registers, panel_shape
from clarinet.kernels.ops.gemm.tensor_cores import schedule as tensor_cores
from clarinet.kernels.ops.gemm.tensor_cores import tiles as warps
from clarinet.kernels.ops.gemm.warpgroups import schedule as warpgroups
from clarinet.symbolic import surely_equal


def emit_matmul(
    emitter: Emitter, matmul: MatMul, inputs: Sequence[Operand], result: Result
) -> None:
    a, b = inputs
    emit_gemm(emitter, Gemm.of_matmul(matmul, a, b, result))


def preferred_layouts(emitter: Emitter, a: Tensor, b: Tensor) -> list[tuple[Tensor, Operand]]:
    """Where a matrix product would like its operands computed, so that it need not copy them."""
    layouts = []
    if not unview(a)[1].is_contiguous(-1):
        layouts.append((a, Operand.fresh(a.extents, a.dtype)))
    if b.is_constant or surely_equal(b.numel, 0):
        return layouts
    *outer, columns = b.extents
    if tensor_cores.element_type(emitter, a.dtype, b.dtype, None):
        by_column = Operand.fresh((*outer[:-1], columns, outer[-1]), b.dtype)
        layouts.append((b, by_column.transposed(*range(b.ndim - 2), b.ndim - 1, b.ndim - 2)))
    else:
        block = math.lcm(4, math.prod(panel_shape(emitter, columns)))
        padded = Operand.fresh((*outer, round_up(columns, block)), b.dtype)
        layouts.append((b, padded.sliced([Span(extent) for extent in b.extents])))
    return layouts


def emit_gemm(emitter: Emitter, gemm: Gemm) -> None:
    element = tensor_cores.element_type(emitter, gemm.x.dtype, gemm.weights.dtype, gemm.sum_type)
    if element and not surely_equal(gemm.depth, 0):
        tile = emitter.choose("tensor cores", [*_tensor_tiles(emitter, gemm, element), "plain"])
        if isinstance(tile, warpgroups.Tile):
            warpgroups.emit_with_warpgroups(emitter, gemm, tile)
            return
        if isinstance(tile, warps.Tile):
            tensor_cores.emit_with_tensor_cores(emitter, gemm, element, tile)
            return
    if not gemm.packed and (product := as_gemv(emitter, gemm)):
        emit_gemv(emitter, product)
        return
    gemm = with_packed_dot(emitter, gemm)
    profile = emitter.profile
    in_half = profile.sums_in_half and half_sums.are_allowed(emitter, gemm)
    tilings = local.tilings(profile, gemm, in_half) if profile.schedule == "local" else []
    schedule = emitter.choose("schedule", [*tilings, "registers"])
    if isinstance(schedule, local.Tiling):
        local.emit_with_local_memory(emitter, gemm, *schedule)
    else:
        emit_with_registers(emitter, gemm)


def _tensor_tiles(
    emitter: Emitter, gemm: Gemm, element: DType
) -> list[warps.Tile | warpgroups.Tile]:
    """Of both kinds, the most promising first."""
    of_warps = warps.tiles(emitter.profile, gemm, element)
    of_warpgroups = warpgroups.tiles(emitter.profile, gemm, element)
    if of_warpgroups and warpgroups.are_faster(emitter, gemm):
        return [*of_warpgroups, *of_warps]
    return [*of_warps, *of_warpgroups]
