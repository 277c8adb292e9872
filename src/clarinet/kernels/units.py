"""Units: the nodes whose kernels are chosen together."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from clarinet.ir.graph import Graph
from clarinet.ir.node import Node
from clarinet.ir.tensor import Tensor
from clarinet.kernels.profile import Profile


@dataclass(frozen=True)
class Unit:
    """One node, or a chain that a single kernel may compute, each read only by the next."""

    nodes: tuple[Node, ...]

    @cached_property
    def inputs(self) -> list[Tensor]:
        inner = {node.outputs[0] for node in self.nodes}
        return [x for node in self.nodes for x in node.inputs if x not in inner]

    @property
    def output(self) -> Tensor:
        return self.nodes[-1].outputs[0]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for node in self.nodes for name in node.names)


def find_chains(graph: Graph, profile: Profile, on_host: Collection[Node]) -> dict[Node, Unit]:
    """The unit of each node that shares one with others."""
    return {}
