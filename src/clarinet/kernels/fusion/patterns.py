"""Finding the nodes that may share a kernel, beyond a producer and its epilogue."""

from collections.abc import Collection

from clarinet.ir.graph import Graph
from clarinet.ir.node import Node
from clarinet.kernels.fusion import (
    first_layer,
    gated,
    normalized,
    separable_local,
    separable_registers,
    single_group,
)
from clarinet.kernels.fusion.units import Unit
from clarinet.kernels.ops.convolution.first_layer import try_first_layer
from clarinet.kernels.ops.convolution.separable_local import try_separable_local
from clarinet.kernels.ops.convolution.separable_registers import try_separable_registers
from clarinet.kernels.ops.gemm.packed.dispatch import try_gated_gemv, try_normalized_gemv
from clarinet.kernels.ops.small.single_group import try_single_group
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import surely_equal

# Each is so many nodes, of which one is the first input of the next and is read by no other.
_PATTERNS = (
    (2, separable_local.fits, try_separable_local),
    (2, separable_registers.fits, try_separable_registers),
    (2, first_layer.fits, try_first_layer),
    (3, first_layer.fits, try_first_layer),
)
_BRANCHING_PATTERNS = (normalized.find, try_normalized_gemv), (gated.find, try_gated_gemv)


def find_units(graph: Graph, profile: Profile, on_host: Collection[Node]) -> dict[Node, Unit]:
    """The unit of each node that is not alone in one."""
    units: list[Unit] = []
    taken = set(on_host)
    for first in graph.nodes:
        for length, fits, try_to_emit in _PATTERNS:
            nodes = _chain(graph, first, length)
            if len(nodes) == length and taken.isdisjoint(nodes) and fits(profile, *nodes):
                units.append(Unit(tuple(nodes), try_to_emit))
                taken.update(nodes)
        for find, try_together in _BRANCHING_PATTERNS:
            if (nodes := find(graph, profile, first)) and taken.isdisjoint(nodes):
                units.append(Unit(tuple(nodes), try_together))
                taken.update(nodes)
    for last in reversed(graph.nodes):
        if last not in taken and (nodes := single_group.find(graph, profile, last, taken)):
            units.append(Unit(tuple(nodes), try_single_group))
            taken.update(nodes)
    return {node: unit for unit in units for node in unit.nodes}


def _chain(graph: Graph, first: Node, most: int) -> list[Node]:
    nodes = [first]
    while len(nodes) < most and not surely_equal((y := nodes[-1].outputs[0]).numel, 0):
        reader = graph.only_reader(y)
        if reader is None or reader.inputs[0] is not y or y in reader.inputs[1:]:
            break
        nodes.append(reader)
    return nodes
