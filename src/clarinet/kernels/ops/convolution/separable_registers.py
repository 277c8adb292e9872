"""A depthwise convolution and the pointwise one after it, in one kernel for CPUs.

What lies between them then never leaves the first cache, which pays if it is large.
"""

from clarinet.ir.types import round_up
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.ops.convolution.depthwise import equal_tile, launch_depthwise
from clarinet.kernels.ops.gemm.packing import pack_columns
from clarinet.kernels.ops.gemm.problem import Gemm
from clarinet.kernels.ops.gemm.registers.schedule import panel_shape
from clarinet.kernels.ops.part import Part
from clarinet.symbolic import typical

_MOST_PIXELS = 8
# A longer epilogue loses more in the shorter tiles than the cache gains.
_MOST_TERMS = 7
# Layers of up to so many channels keep them alike, so that they can share a routine.
_USUAL_CHANNELS = 128


def try_separable_registers(emitter: Emitter, first: Part, second: Part) -> bool:
    is_short = all(len(x.result.epilogue.terms) <= _MOST_TERMS for x in (first, second))
    if not emitter.choose("fuse depthwise and pointwise", [is_short, not is_short]):
        return False
    gemm = Gemm.of_convolution(second.primitive, second.inputs[0], second.inputs[1], second.result)
    vectors, width = panel_shape(emitter, gemm.columns)
    kernel = KernelBuilder(emitter, may_merge=True)
    kernel.epilogue("between", first.result, width)
    kernel.input("panels", pack_columns(emitter, gemm.weights, vectors * width), width)
    kernel.output(second.result, width)
    launch_depthwise(
        emitter,
        kernel,
        "ops/convolution/separable_registers.cl",
        first.primitive,
        first.inputs,
        first.result.shape,
        equal_tile(
            typical(first.result.shape[-2]),
            min(emitter.profile.accumulators // vectors, _MOST_PIXELS),
        ),
        vectors=vectors,
        columns=kernel.extent("columns", gemm.columns),
        capacity=round_up(gemm.channels, _USUAL_CHANNELS) + width,
    )
    return True
