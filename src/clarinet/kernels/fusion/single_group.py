"""Which small nodes one work-group can compute, one after another."""

from collections.abc import Collection

from clarinet.ir.graph import Graph
from clarinet.ir.node import Node, ancestors
from clarinet.ir.primitives import Gather, Map, Reduce, View, producer_of
from clarinet.kernels.fusion.units import Unit
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import is_static

_LARGEST_TENSOR = 2048
_MOST_NODES, _MOST_INPUTS, _MOST_LOCAL_BYTES = 24, 24, 24 << 10
# The whole work-group reduces each row, so there should be few.
_MOST_ROWS = 4


def find(graph: Graph, profile: Profile, last: Node, taken: Collection[Node]) -> list[Node]:
    """The longest run that ends in `last` and of which nothing else is read from outside."""
    can_cooperate = profile.max_items_per_task > 1 and profile.has_room_to_cooperate
    if not can_cooperate or isinstance(last.primitive, View) or not _is_small(last):
        return []
    room = min(_MOST_LOCAL_BYTES, profile.local_memory * 3 // 4)  # Reductions take the rest.
    found, pending, local_bytes = {last}, list(last.inputs), 0
    while pending and len(found) < _MOST_NODES:
        x = pending.pop()
        if x.is_constant or (node := x.node) is None or node in found or node in taken:
            continue
        if not _is_small(node):
            continue
        nbytes = 0 if isinstance(node.primitive, View) else x.numel * x.dtype.itemsize
        if local_bytes + nbytes <= room and found.issuperset(graph.readers[x]):
            found.add(node)
            pending += node.inputs
            local_bytes += nbytes
    nodes = ancestors(last.outputs, lambda x: x.node not in found)
    kernels = sum(not isinstance(node.primitive, View) for node in nodes)
    return nodes if kernels > 1 and len(Unit(tuple(nodes)).inputs) <= _MOST_INPUTS else []


def _is_small(node: Node) -> bool:
    primitive, size = producer_of(node.primitive), node.outputs[0].numel
    # The sizes of local arrays and of loops are part of the source.
    inputs = () if isinstance(primitive, View) else node.inputs
    if not node.outputs[0].is_static or not all(is_static(*x.extents) for x in inputs):
        return False
    if isinstance(primitive, Reduce):
        return 0 < size <= _MOST_ROWS and 0 < node.inputs[0].numel <= _LARGEST_TENSOR
    return isinstance(primitive, Map | Gather | View) and 0 < size <= _LARGEST_TENSOR
