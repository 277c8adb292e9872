"""Fusion: chains of maps become one expression, which becomes the epilogue of its producer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import get_args

from clarinet.ir.expression import Argument, ExpressionBuilder
from clarinet.ir.graph import Graph
from clarinet.ir.loop import Loop
from clarinet.ir.node import Node, computing_in, named
from clarinet.ir.primitives import (
    Concatenate,
    Foreign,
    Fused,
    Map,
    Reinterpret,
    Sizes,
    Stencil,
    View,
)
from clarinet.ir.tensor import Tensor, apply
from clarinet.ir.types import Precision

# Each operand costs a kernel a pointer and its strides, and arguments may take only 1,024 bytes.
MOST_OPERANDS = 10
# Bounds the size of a kernel's source, and so the time to build it.
MOST_MAPS = 96
# A map may take in several stencils, and has a pass of its own for that.
_WITHOUT_EPILOGUE = View, Concatenate, Foreign, Loop, Reinterpret, Sizes, Stencil


@dataclass(eq=False)
class _Group:
    """Nodes that will be one kernel. Only the last map's output is read from outside."""

    maps: list[Node] = field(default_factory=list)  # Last first.
    producer: Node | None = None
    operands: dict[Tensor, None] = field(default_factory=dict)  # An ordered set.

    def try_to_add(self, node: Node) -> bool:
        operands = {x: None for x in self.operands if x not in node.outputs}
        if isinstance(node.primitive, Map):
            # What comes before has to be stored somewhere, and here it takes the fewest bytes.
            dtype = node.outputs[0].dtype
            if self.producer is not None and dtype.kind in "iu" and dtype.itemsize < 4:
                return False
            operands |= dict.fromkeys(node.inputs)
            if len(operands) > MOST_OPERANDS or len(self.maps) == MOST_MAPS:
                return False
            self.maps.append(node)
        elif self.producer is None and not isinstance(node.primitive, _WITHOUT_EPILOGUE):
            self.producer = node
        else:
            return False
        self.operands = operands
        return True

    def emit(self, new: Callable[[Tensor], Tensor]) -> Tensor:
        builder = ExpressionBuilder()
        arguments = [*(self.producer.outputs if self.producer else ()), *self.operands]
        terms = {x: builder.add(Argument(i, x.dtype)) for i, x in enumerate(arguments)}
        for node in reversed(self.maps):
            assert isinstance(node.primitive, Map)
            operands = [terms[x] for x in node.inputs]
            terms[node.outputs[0]] = builder.inline(node.primitive.expression, operands)
        expression = builder.finish(terms[self.maps[0].outputs[0]])

        names = [name for node in reversed(self.maps) for name in node.names]
        if self.producer is None:
            with named(*names):
                return apply(Map(expression), *map(new, self.operands))
        fused = Fused(self.producer.primitive, len(self.producer.inputs), expression)
        precision = highest_precision(self.producer, self.maps[0])
        with named(*self.producer.names, *names), computing_in(precision):
            return apply(fused, *map(new, (*self.producer.inputs, *self.operands)))


def highest_precision(*nodes: Node) -> Precision:
    """For a node that stands for several, which sessions of different precisions may have made."""
    return min((node.precision for node in nodes), key=get_args(Precision).index)


def fuse(graph: Graph) -> Graph:
    # A node joins a group only if the group's maps are its only readers. So nothing is computed
    # twice, and no path can leave a group and come back to it.
    group_of_map: dict[Node | None, _Group] = {}
    for node in reversed(graph.nodes):
        readers = [reader for output in node.outputs for reader in graph.readers[output]]
        group, *others = {group_of_map.get(reader) for reader in readers}
        if others or group is None or not group.try_to_add(node):
            group = _Group()
            group.try_to_add(node)
        if isinstance(node.primitive, Map):
            group_of_map[node] = group

    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Tensor | None:
        group = group_of_map.get(node)
        return group.emit(new) if group and node is group.maps[0] else None

    return graph.rewrite(rule, of=Map)
