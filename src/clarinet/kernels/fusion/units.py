"""Units: the nodes whose kernels are chosen together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from clarinet.ir.graph import Graph
from clarinet.ir.node import Node
from clarinet.ir.primitives import Fused, Map, Primitive, View
from clarinet.ir.tensor import Tensor
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.codegen.overflow import OverflowFlags
from clarinet.kernels.ops.part import Part
from clarinet.symbolic import surely_equal


@dataclass(frozen=True, eq=False)
class Unit:
    """One node, or several that may share kernels."""

    nodes: tuple[Node, ...]
    try_to_emit: Callable[..., bool] | None = None
    """Takes an emitter and the parts. Returns False if they are better off one by one."""
    head: "Unit | None" = None
    """If it does, all its nodes but the last may still be this unit."""
    kept: tuple[Tensor, ...] = ()
    """The results that are read from outside, besides the last."""
    flags: Mapping[Node, Operand] = field(default_factory=dict)
    """Of the nodes that may overflow half."""
    is_final: bool = False
    """Whether its result is only an output of the graph, where an overflow is rightly infinite."""
    is_beside_flags: bool = False
    """Whether all that it stores is sure to be placed in the same buffer as the flags."""

    @cached_property
    def inputs(self) -> list[Tensor]:
        """And then what it keeps, whose places are given to it in the same way."""
        inner = {node.outputs[0] for node in self.nodes}
        return [*(x for node in self.nodes for x in node.inputs if x not in inner), *self.kept]

    @property
    def output(self) -> Tensor:
        return self.nodes[-1].outputs[0]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for node in self.nodes for name in node.names)

    def parts(self, inputs: Sequence[Operand], output: Operand) -> dict[Node, "Part"]:
        """Its nodes but the views, as kernels see them. What lies between gets fresh storage."""
        places = dict(zip(self.inputs, inputs, strict=True)) | {self.output: output}
        parts = {}
        for node in self.nodes:
            (y,), operands = node.outputs, [places[x] for x in node.inputs]
            if isinstance(node.primitive, View):
                places[y] = operands[0].through(node.primitive.index_map)
            else:
                place = places.setdefault(y, Operand.fresh(y.extents, y.dtype))
                parts[node] = _part(node.primitive, operands, place)
        return parts

    def overflow_flags(self, parts: Mapping[Node, "Part"]) -> OverflowFlags | None:
        """For the kernels that compute `parts`."""
        flags = [self.flags[node] for node in parts if node in self.flags]
        if not flags:
            return None
        by_destination = {
            part.result.destination.storage: self.flags.get(node)
            if not (self.is_final and node is self.nodes[-1])
            else None
            for node, part in parts.items()
        }
        return OverflowFlags(by_destination, flags[-1], self.is_beside_flags)


def chain_from(graph: Graph, first: Node, most: int) -> list[Node]:
    """Up to so many nodes, of which one is the first input of the next and is read by no other."""
    nodes = [first]
    while len(nodes) < most and not surely_equal((y := nodes[-1].outputs[0]).numel, 0):
        reader = graph.only_reader(y)
        if reader is None or reader.inputs[0] is not y or y in reader.inputs[1:]:
            break
        nodes.append(reader)
    return nodes


def is_reshape(node: Node) -> bool:
    if not isinstance(node.primitive, View) or not node.primitive.index_map.is_dense:
        return False
    return surely_equal(node.inputs[0].numel, node.outputs[0].numel)


def _part(primitive: Primitive, inputs: list[Operand], output: Operand) -> Part:
    match primitive:
        case Map(expression):
            return Part(None, [], Result(output, expression, tuple(inputs)))
        case Fused(producer, arity, epilogue):
            return Part(producer, inputs[:arity], Result(output, epilogue, tuple(inputs[arity:])))
    return Part(primitive, inputs, Result.plain(output))
