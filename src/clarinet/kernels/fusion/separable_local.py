"""Which depthwise and pointwise convolutions can share a kernel on a GPU."""

import math

from clarinet.ir.node import Node
from clarinet.ir.primitives import Convolution, producer_of
from clarinet.ir.types import compute_type
from clarinet.kernels.ops.convolution.separable_local import GROUP_SIZE
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import is_static


def fits(profile: Profile, first: Node, second: Node) -> bool:
    depthwise, pointwise = producer_of(first.primitive), producer_of(second.primitive)
    if not isinstance(depthwise, Convolution) or not isinstance(pointwise, Convolution):
        return False
    channels, window = first.inputs[0].extents[-1], pointwise.window
    sum_types = (
        depthwise.sum_type or first.inputs[0].dtype,
        pointwise.sum_type or first.outputs[0].dtype,
    )
    return (
        profile.max_items_per_task > 1
        and profile.max_group_size >= GROUP_SIZE
        and is_static(channels, *first.inputs[1].extents, *second.inputs[1].extents)
        and depthwise.groups == channels == first.outputs[0].extents[-1]
        and channels % 4 == 0
        and math.prod(window.size + window.stride) == pointwise.groups == 1
        and not window.is_padded
        and all(compute_type(x).itemsize == 4 for x in sum_types)
    )
