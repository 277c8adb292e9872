"""Which nodes are a squeeze-and-excite: a global pool, and two small layers that make a gate."""

import math

from clarinet.ir.expression import Call
from clarinet.ir.graph import Graph
from clarinet.ir.node import Node
from clarinet.ir.primitives import Convolution, Fused, Map, Reduce, View, producer_of
from clarinet.ir.types import FLOAT16, FLOAT32
from clarinet.kernels.fusion import expansion, prologue
from clarinet.kernels.fusion.units import chain_from, is_reshape
from clarinet.kernels.ops.convolution.depthwise import is_depthwise
from clarinet.kernels.ops.excitation.schedule import LANES, MOST_HIDDEN, SMALLEST_GROUP, local_bytes
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import is_static, surely_equal, typical

# Each image reads the weights for itself, and one weight takes as long as so many operations.
_WEIGHT_COST = 8


def find(graph: Graph, profile: Profile, first: Node) -> list[Node]:
    """From the pool to the gate, or nothing."""
    if profile.runs_items_in_turn or not _is_global_pool(first):
        return []
    chain = chain_from(graph, first, 5)
    layers = [node for node in chain[1:] if not is_reshape(node)][:2]
    if len(layers) < 2 or not all(map(prologue.is_pointwise_layer, layers)):
        return []
    channels, hidden, gates = (x.outputs[0].extents[-1] for x in (first, *layers))
    images = math.prod(first.outputs[0].extents[:-1])
    tensors = [first.inputs[0], *(x for node in layers for x in (*node.inputs[:2], *node.outputs))]
    fits = (
        is_static(channels)
        and all(x.dtype in (FLOAT16, FLOAT32) for x in tensors)
        and [x.inputs[0].extents[-1] for x in layers] == [channels, hidden]
        and surely_equal(layers[1].outputs[0].numel, images * gates)
        and channels % LANES == 0
        and hidden <= MOST_HIDDEN
        and profile.max_group_size >= SMALLEST_GROUP
        and local_bytes(profile, hidden) <= profile.local_memory
    )
    if not fits:
        return []
    repeated = (typical(images) - 1) * hidden * (channels + gates) * _WEIGHT_COST
    return chain[: chain.index(layers[1]) + 1] if repeated <= profile.operations_in_a_launch else []


def find_block(graph: Graph, profile: Profile, first: Node) -> list[Node]:
    """From a depthwise convolution, which can pool its own result, to the map that scales that.

    The pointwise convolutions before and after those are part of it, if they can share a kernel.
    """
    pair = chain_from(graph, first, 2)
    if pair[1:] and expansion.fits(profile, *pair):
        block = find_block(graph, profile, pair[1])
        return block and [first, *block]
    depthwise, y = producer_of(first.primitive), first.outputs[0]
    if not isinstance(depthwise, Convolution) or depthwise.sum_type is not None:
        return []
    match graph.readers[y]:
        case [Node() as pool, Node(Map()) as scaling] if gate := find(graph, profile, pool):
            reader = graph.only_reader(gate[-1].outputs[0])
        case _:
            return []
    spread = [reader] if reader and isinstance(reader.primitive, View) else []
    fits = (
        is_depthwise(depthwise, first.inputs[0].extents[-1])
        and all(x.dtype in (FLOAT16, FLOAT32) for x in first.inputs[:2])
        and surely_equal(pool.outputs[0].numel, y.extents[0] * y.extents[-1])
        and graph.only_reader([*gate, *spread][-1].outputs[0]) is scaling
    )
    if not fits:
        return []
    scaled = chain_from(graph, scaling, 2)
    is_projected = isinstance(producer_of(scaled[-1].primitive), Convolution)
    last = scaled if is_projected and prologue.fits_product(profile, *scaled) else [scaling]
    return [first, *gate, *spread, *last]


def _is_global_pool(node: Node) -> bool:
    """The sum or the mean over the axes before the last. Only rounding may follow it."""
    reduce = producer_of(node.primitive)
    if not isinstance(reduce, Reduce) or reduce.kind not in ("sum", "mean") or reduce.sum_type:
        return False
    if isinstance(node.primitive, Fused):
        _, *steps = node.primitive.epilogue.terms
        if not all(isinstance(x, Call) and x.only_rounds for x in steps):
            return False
    (x, *_), axes = node.inputs, sorted(reduce.axes)
    return axes == list(range(axes[0], x.ndim - 1)) and not surely_equal(x.numel, 0)
