"""Which depthwise and pointwise convolutions can share a kernel on a CPU."""

import math

from clarinet.ir.node import Node
from clarinet.ir.primitives import Convolution, producer_of
from clarinet.ir.types import FLOAT32
from clarinet.kernels.ops.convolution.depthwise import is_depthwise
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import is_static, typical

# Each tile reads all the pointwise weights, and tiles do not span lines of the image.
_MOST_WEIGHTS = 16 << 10
_SHORTEST_LINE = 24


def fits(profile: Profile, first: Node, second: Node) -> bool:
    depthwise, pointwise = producer_of(first.primitive), producer_of(second.primitive)
    if not isinstance(depthwise, Convolution) or not isinstance(pointwise, Convolution):
        return False
    (middle,), weights, window = first.outputs, second.inputs[1], pointwise.window
    return (
        profile.runs_items_in_turn
        and is_static(*first.inputs[1].extents, *weights.extents)
        and is_depthwise(depthwise, first.inputs[0].extents[-1])
        and math.prod(window.size + window.stride) == pointwise.groups == 1
        and not window.is_padded
        and all(x.dtype == FLOAT32 for x in (*first.inputs[:2], middle, weights))
        and middle.extents[-1] % profile.vector_width == 0
        and weights.extents[0] >= profile.vector_width
        and weights.numel <= _MOST_WEIGHTS
        and typical(middle.extents[-2]) >= _SHORTEST_LINE
    )
