"""Units: the nodes whose kernels are chosen together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from clarinet.ir.node import Node
from clarinet.ir.primitives import Fused, Map, Primitive
from clarinet.ir.tensor import Tensor
from clarinet.kernels.operands import Operand, Result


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

    def parts(self, inputs: Sequence[Operand], output: Operand) -> list["Part"]:
        """Its nodes as kernels see them. What passes from one to the next gets fresh storage."""
        places = dict(zip(self.inputs, inputs, strict=True)) | {self.output: output}
        for node in self.nodes[:-1]:
            places[node.outputs[0]] = Operand.fresh(node.outputs[0].shape, node.outputs[0].dtype)
        return [
            _part(node.primitive, [places[x] for x in node.inputs], places[node.outputs[0]])
            for node in self.nodes
        ]


class Part(NamedTuple):
    primitive: Any
    """Without its epilogue, which `result` has; None for a plain map."""
    inputs: list[Operand]
    result: Result


def _part(primitive: Primitive, inputs: list[Operand], output: Operand) -> Part:
    match primitive:
        case Map(expression):
            return Part(None, [], Result(output, expression, tuple(inputs)))
        case Fused(producer, arity, epilogue):
            return Part(producer, inputs[:arity], Result(output, epilogue, tuple(inputs[arity:])))
    return Part(primitive, inputs, Result.plain(output))
