"""Which maps can make the padded copy that the convolution of an image needs."""

from clarinet.ir.node import Node
from clarinet.ir.primitives import Convolution, Map, View, producer_of
from clarinet.kernels.ops.convolution.first_layer import PADDED_CHANNELS
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import is_static


def fits(profile: Profile, *nodes: Node) -> bool:
    first, *between, last = nodes
    convolution, x = producer_of(last.primitive), last.inputs[0]
    return (
        profile.has_tensor_cores
        and isinstance(first.primitive, Map)
        and all(isinstance(node.primitive, View) for node in between)
        and isinstance(convolution, Convolution)
        and convolution.groups == 1
        and is_static(x.extents[-1])
        and x.extents[-1] < PADDED_CHANNELS
        and x.dtype.itemsize < 4
    )
