"""Which pointwise and depthwise convolutions can share a kernel on a GPU, in that order."""

import itertools

from clarinet.ir.graph import Graph
from clarinet.ir.node import Node
from clarinet.ir.primitives import Convolution, producer_of
from clarinet.ir.types import FLOAT16, FLOAT32, INT8, INT32
from clarinet.kernels.fusion import separable_local
from clarinet.kernels.fusion.prologue import is_pointwise_layer, multiplies_rows
from clarinet.kernels.fusion.units import chain_from
from clarinet.kernels.ops.convolution.depthwise import is_depthwise
from clarinet.kernels.ops.convolution.expansion import GROUP_SIZE, LANES
from clarinet.kernels.ops.convolution.inverted_residual import MOST_FILTERS
from clarinet.kernels.ops.convolution.separable_local import is_launch_bound
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import surely_equal, typical


def find(graph: Graph, profile: Profile, first: Node) -> list[Node]:
    """The two, unless the depthwise one is better off with the pointwise one after it."""
    nodes = chain_from(graph, first, 3)
    if len(nodes) < 2 or not fits(profile, *nodes[:2]):
        return []
    on_tensor_cores = profile.has_tensor_cores and first.inputs[0].dtype in (FLOAT16, INT8)
    if nodes[2:] and not on_tensor_cores and separable_local.fits(profile, *nodes[1:]):
        x, y = nodes[2].inputs[0], nodes[2].outputs[0]
        if is_launch_bound(profile, typical(x.numel) * y.extents[-1]):
            return []
    return nodes[:2]


def find_block(graph: Graph, profile: Profile, first: Node) -> list[Node]:
    """Those two and the projection after them, which make a whole inverted residual block."""
    nodes = chain_from(graph, first, 3)
    if len(nodes) < 3 or not find(graph, profile, first):
        return []
    last = nodes[2]
    projection, (x, *_), y = producer_of(last.primitive), last.inputs, last.outputs[0]
    fits = (
        isinstance(projection, Convolution)
        and is_pointwise_layer(last)
        and surely_equal(projection.window.stride, (1, 1))
        and last.precision == first.precision
        and all(x.dtype in (FLOAT16, FLOAT32) for x in (first.inputs[0], *last.inputs[:2]))
        and y.extents[-1] < x.extents[-1]
        and y.extents[-1] <= MOST_FILTERS
        and not find(graph, profile, last)
    )
    return nodes if fits else []


def fits(profile: Profile, first: Node, second: Node) -> bool:
    pointwise, depthwise = producer_of(first.primitive), producer_of(second.primitive)
    if not isinstance(pointwise, Convolution) or not isinstance(depthwise, Convolution):
        return False
    x, middle, window = first.inputs[0], first.outputs[0], depthwise.window
    factors = {y.dtype for y in (*first.inputs[:2], *second.inputs[:2])}
    sum_types = {pointwise.sum_type, depthwise.sum_type}
    are_floats = factors <= {FLOAT16, FLOAT32} and sum_types == {None}
    are_bytes = factors == {INT8} and sum_types == {INT32} and profile.has_tensor_cores
    return (
        not profile.runs_items_in_turn
        and profile.max_group_size >= GROUP_SIZE
        and first.precision == second.precision
        and multiplies_rows(first)
        and surely_equal(pointwise.window.stride, (1, 1))
        and is_depthwise(depthwise, middle.extents[-1])
        and all(
            isinstance(n, int) for n in itertools.chain(window.size, window.stride, window.dilation)
        )
        and surely_equal(second.outputs[0].extents[-1], middle.extents[-1])
        and (are_floats or are_bytes)
        and x.extents[-1] % LANES == middle.extents[-1] % (2 * LANES) == 0
    )
