"""A depthwise convolution and the layer norm of its pixels, in one kernel."""

import math

from clarinet.ir.types import FLOAT32, ceil_div, round_up
from clarinet.kernels.codegen import printing
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.ops.convolution.depthwise import MOST_PIXELS, choose_tile, declare_depthwise
from clarinet.kernels.ops.part import Part
from clarinet.kernels.targets.profile import Profile

LANES = 4
_LARGEST_GROUP, _MOST_PARTS = 256, 8
LOCAL_BYTES = 4 * MOST_PIXELS * _LARGEST_GROUP * FLOAT32.itemsize
"""At most two numbers for each vector, and as many for each part of a pixel's vectors."""


def largest_group(profile: Profile) -> int:
    return min(_LARGEST_GROUP, profile.max_group_size)


def try_depthwise_norm(emitter: Emitter, depthwise: Part, norm: Part) -> bool:
    if not emitter.choose("normalize in place", [True, False]):
        return False
    profile, shape = emitter.profile, depthwise.result.shape
    tile, kernel = choose_tile(emitter, depthwise.primitive, shape), KernelBuilder(emitter)
    kernel.epilogue("between", depthwise.result, LANES)
    kernel.output(norm.result.reshaped(*shape), LANES)
    variables = declare_depthwise(
        emitter, kernel, depthwise.primitive, depthwise.inputs, shape, tile
    )
    kernel.extents("tiles", tiles := (*shape[:-2], ceil_div(shape[-2], tile)))
    kernel.extent("tasks", tasks := math.prod(tiles))
    vectors = shape[-1] // LANES
    teams = max(min(profile.group_size, largest_group(profile)) // vectors, 1)
    size = min(round_up(teams * vectors, profile.wave_size), largest_group(profile))
    kernel.launch(
        "ops/convolution/depthwise_norm.cl",
        ceil_div(tasks, teams) * size,
        size,
        vectors=vectors,
        teams=teams,
        parts=math.gcd(vectors, _MOST_PARTS),
        is_centered=norm.primitive.kind == "standardize",
        epsilon=printing.number(norm.primitive.epsilon, FLOAT32),
        **variables,
    )
    return True
