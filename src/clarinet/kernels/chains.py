"""Finding the nodes that may share a kernel, beyond a producer and its epilogue."""

from collections.abc import Collection

from clarinet.ir.graph import Graph
from clarinet.ir.node import Node
from clarinet.kernels import attention, first_layer, separable, separable_registers, small
from clarinet.kernels.profile import Profile
from clarinet.kernels.units import Unit

# Each is so many nodes, of which one is the first input of the next and is read by no other.
_PATTERNS = (
    (3, attention.fits, attention.try_to_emit),
    (2, separable.fits, separable.try_to_emit),
    (2, separable_registers.fits, separable_registers.try_to_emit),
    (2, first_layer.fits, first_layer.try_to_emit),
    (3, first_layer.fits, first_layer.try_to_emit),
)


def find_chains(graph: Graph, profile: Profile, on_host: Collection[Node]) -> dict[Node, Unit]:
    """The unit of each node that is not alone in one."""
    units: list[Unit] = []
    taken = set(on_host)
    for first in graph.nodes:
        for length, fits, try_to_emit in _PATTERNS:
            nodes = _chain(graph, first, length)
            if len(nodes) == length and taken.isdisjoint(nodes) and fits(profile, *nodes):
                units.append(Unit(tuple(nodes), try_to_emit))
                taken.update(nodes)
    for last in reversed(graph.nodes):
        if last not in taken and (nodes := small.find(graph, profile, last, taken)):
            units.append(Unit(tuple(nodes), small.try_to_emit))
            taken.update(nodes)
    return {node: unit for unit in units for node in unit.nodes}


def _chain(graph: Graph, first: Node, most: int) -> list[Node]:
    nodes = [first]
    while len(nodes) < most and (y := nodes[-1].outputs[0]).size:
        reader = graph.only_reader(y)
        if reader is None or reader.inputs[0] is not y or y in reader.inputs[1:]:
            break
        nodes.append(reader)
    return nodes
