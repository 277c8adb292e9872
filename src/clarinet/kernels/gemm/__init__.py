"""Convolution and matmul: one implicit GEMM, with a schedule for each kind of device."""

import math
from collections.abc import Sequence

from clarinet.ir.primitives import Convolution, MatMul
from clarinet.ir.tensor import Tensor, unview
from clarinet.ir.types import round_up
from clarinet.kernels.builder import Emitter
from clarinet.kernels.gemm import local, tensor_cores, winograd
from clarinet.kernels.gemm.problem import Gemm
from clarinet.kernels.gemm.registers import emit_with_registers, panel_shape
from clarinet.kernels.gemm.vector import as_matrix_times_vector, emit_matrix_times_vector
from clarinet.kernels.gemm.words import in_words
from clarinet.kernels.operands import Operand, Result
from clarinet.kernels.window import emit_depthwise, is_depthwise


def emit_matmul(
    emitter: Emitter, matmul: MatMul, inputs: Sequence[Operand], result: Result
) -> None:
    a, b = inputs
    _emit(emitter, Gemm.of_matmul(matmul, a, b, result))


def wished_places(emitter: Emitter, a: Tensor, b: Tensor) -> list[tuple[Tensor, Operand]]:
    """Where a matrix product would like its operands computed, so that it need not copy them."""
    wishes = []
    if unview(a)[1].stride(-1) != 1:
        wishes.append((a, Operand.fresh(a.shape, a.dtype)))
    if b.is_constant or not b.size:
        return wishes
    *outer, columns = b.shape
    if tensor_cores.element_type(emitter, a.dtype, b.dtype, None):
        by_column = Operand.fresh((*outer[:-1], columns, outer[-1]), b.dtype)
        wishes.append((b, by_column.transposed(*range(b.ndim - 2), b.ndim - 1, b.ndim - 2)))
    else:
        is_fixed = not emitter.variable_extents
        block = math.lcm(4, math.prod(panel_shape(emitter, columns, is_fixed=is_fixed)))
        padded = Operand.fresh((*outer, round_up(columns, block)), b.dtype)
        wishes.append((b, padded.sliced([range(extent) for extent in b.shape])))
    return wishes


def emit_convolution(
    emitter: Emitter, convolution: Convolution, inputs: Sequence[Operand], result: Result
) -> None:
    x, weights = inputs
    if is_depthwise(convolution, x.shape[-1]):
        emit_depthwise(emitter, convolution, inputs, result)
    elif tile := emitter.choose("winograd", winograd.tiles(emitter, convolution, weights, result)):
        winograd.emit_winograd(emitter, convolution, inputs, result, tile, _emit)
    else:
        _emit(emitter, Gemm.of_convolution(convolution, x, weights, result))


def _emit(emitter: Emitter, gemm: Gemm) -> None:
    element = tensor_cores.element_type(emitter, gemm.x.dtype, gemm.weights.dtype, gemm.sum_type)
    if element and gemm.depth:
        tile = emitter.choose(
            "cores", [*tensor_cores.tiles(emitter.profile, gemm, element), "plain"]
        )
        if isinstance(tile, tensor_cores.Tile):
            tensor_cores.emit_with_tensor_cores(emitter, gemm, element, tile)
            return
    if product := as_matrix_times_vector(emitter, gemm):
        emit_matrix_times_vector(emitter, product)
        return
    gemm = in_words(emitter, gemm)
    tilings = local.tilings(emitter.profile, gemm) if emitter.profile.schedule == "local" else []
    schedule = emitter.choose("schedule", [*tilings, "registers"])
    if isinstance(schedule, local.Tiling):
        local.emit_with_local_memory(emitter, gemm, *schedule)
    else:
        emit_with_registers(emitter, gemm)
