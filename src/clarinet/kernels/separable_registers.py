"""A depthwise convolution and the pointwise one after it, in one kernel for CPUs.

What lies between them then never leaves the first cache, which pays if it is large.
"""

import math

from clarinet.ir.node import Node
from clarinet.ir.primitives import Convolution, producer_of
from clarinet.ir.types import FLOAT32
from clarinet.kernels.builder import Emitter, KernelBuilder
from clarinet.kernels.gemm.problem import Gemm
from clarinet.kernels.gemm.registers import panel_shape
from clarinet.kernels.packing import pack_columns
from clarinet.kernels.profile import Profile
from clarinet.kernels.units import Part
from clarinet.kernels.window import equal_tile, is_depthwise, launch_depthwise

# Each tile reads all the pointwise weights, and tiles do not span lines of the image.
_MOST_WEIGHTS = 16 << 10
_SHORTEST_LINE = 24
_MOST_PIXELS = 8
# A longer epilogue loses more in the shorter tiles than the cache gains.
_MOST_TERMS = 7


def fits(profile: Profile, first: Node, second: Node) -> bool:
    depthwise, pointwise = producer_of(first.primitive), producer_of(second.primitive)
    if not isinstance(depthwise, Convolution) or not isinstance(pointwise, Convolution):
        return False
    (middle,), weights, window = first.outputs, second.inputs[1], pointwise.window
    return (
        profile.runs_items_in_turn
        and is_depthwise(depthwise, first.inputs[0].shape[-1])
        and math.prod(window.size + window.stride) == pointwise.groups == 1
        and not window.is_padded
        and all(x.dtype == FLOAT32 for x in (*first.inputs[:2], middle, weights))
        and middle.shape[-1] % profile.vector_width == 0
        and weights.shape[0] >= profile.vector_width
        and weights.size <= _MOST_WEIGHTS
        and middle.shape[-2] >= _SHORTEST_LINE
    )


def try_to_emit(emitter: Emitter, first: Part, second: Part) -> bool:
    is_short = all(len(x.result.epilogue.terms) <= _MOST_TERMS for x in (first, second))
    pays = is_short and not emitter.variable_extents
    if not emitter.choose("one kernel for both", [pays, not pays]):
        return False
    gemm = Gemm.of_convolution(second.primitive, second.inputs[0], second.inputs[1], second.result)
    vectors, width = panel_shape(emitter, gemm.columns, is_fixed=True)
    kernel = KernelBuilder(emitter, rows_are_fixed=True)
    kernel.epilogue("between", first.result, width)
    kernel.input("panels", pack_columns(emitter, gemm.weights, vectors * width), width)
    kernel.output(second.result, width)
    launch_depthwise(
        emitter,
        kernel,
        "separable_registers",
        first.primitive,
        first.inputs,
        first.result.shape,
        equal_tile(
            first.result.shape[-2], min(emitter.profile.accumulators // vectors, _MOST_PIXELS)
        ),
        vectors=vectors,
        columns=gemm.columns,
    )
    return True
