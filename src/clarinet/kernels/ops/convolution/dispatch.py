"""Which algorithm computes a convolution: depthwise, Winograd or an implicit GEMM."""

from collections.abc import Sequence

from clarinet.ir.primitives import Convolution
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.convolution import winograd
from clarinet.kernels.ops.convolution.depthwise import emit_depthwise, is_depthwise
from clarinet.kernels.ops.convolution.narrow_groups import with_merged_groups
from clarinet.kernels.ops.gemm.dispatch import emit_gemm
from clarinet.kernels.ops.gemm.problem import Gemm


def emit_convolution(
    emitter: Emitter, convolution: Convolution, inputs: Sequence[Operand], result: Result
) -> None:
    x, weights = inputs
    if is_depthwise(convolution, x.shape[-1]):
        emit_depthwise(emitter, convolution, inputs, result)
        return
    tile = emitter.choose("winograd", winograd.tiles(emitter, convolution, weights, result))
    if tile and winograd.has_room(emitter, tile, result.shape, x.shape[-1]):
        winograd.emit_winograd(emitter, convolution, inputs, result, tile, emit_gemm)
    else:
        convolution, weights = with_merged_groups(emitter, convolution, x, weights)
        emit_gemm(emitter, Gemm.of_convolution(convolution, x, weights, result))
