"""Which depthwise convolutions can normalize their own pixels on a GPU, as in a ConvNeXt."""

from clarinet.ir.node import Node
from clarinet.ir.primitives import Convolution, NormalizeRows, producer_of
from clarinet.ir.types import FLOAT16, FLOAT32
from clarinet.kernels.fusion.units import is_reshape
from clarinet.kernels.ops.convolution.depthwise import is_depthwise
from clarinet.kernels.ops.convolution.depthwise_norm import LANES, LOCAL_BYTES, largest_group
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import is_static, surely_equal


def fits(profile: Profile, *nodes: Node) -> bool:
    first, *between, last = nodes
    depthwise, norm = producer_of(first.primitive), producer_of(last.primitive)
    if not isinstance(depthwise, Convolution) or not isinstance(norm, NormalizeRows):
        return False
    channels = first.outputs[0].extents[-1]
    return (
        not profile.runs_items_in_turn
        and profile.local_memory >= LOCAL_BYTES
        and norm.kind in ("standardize", "root_mean_square")
        and is_depthwise(depthwise, first.inputs[0].extents[-1])
        and depthwise.sum_type is None
        and all(x.dtype in (FLOAT16, FLOAT32) for x in (*first.inputs[:2], last.inputs[0]))
        and all(map(is_reshape, between))
        and is_static(channels)
        and surely_equal(last.inputs[0].extents[-1], channels)
        and channels % LANES == 0
        and channels <= LANES * largest_group(profile)
    )
