"""Convolution and matmul: one implicit GEMM, with a schedule for each kind of device."""

from collections.abc import Sequence

from clarinet.ir.primitives import Convolution, MatMul
from clarinet.kernels.builder import Emitter
from clarinet.kernels.gemm import local
from clarinet.kernels.gemm.problem import Gemm
from clarinet.kernels.gemm.registers import emit_with_registers
from clarinet.kernels.gemm.words import in_words
from clarinet.kernels.operands import Operand, Result
from clarinet.kernels.window import emit_depthwise, is_depthwise


def emit_matmul(
    emitter: Emitter, matmul: MatMul, inputs: Sequence[Operand], result: Result
) -> None:
    a, b = inputs
    _emit(emitter, Gemm.of_matmul(matmul, a, b, result))


def emit_convolution(
    emitter: Emitter, convolution: Convolution, inputs: Sequence[Operand], result: Result
) -> None:
    x, weights = inputs
    if is_depthwise(convolution, x.shape[-1]):
        emit_depthwise(emitter, convolution, inputs, result)
    else:
        _emit(emitter, Gemm.of_convolution(convolution, x, weights, result))


def _emit(emitter: Emitter, gemm: Gemm) -> None:
    gemm = in_words(emitter, gemm)
    if emitter.profile.schedule == "local" and (
        tiling := local.choose_tiling(emitter.profile, gemm)
    ):
        local.emit_with_local_memory(emitter, gemm, *tiling)
    else:
        emit_with_registers(emitter, gemm)
