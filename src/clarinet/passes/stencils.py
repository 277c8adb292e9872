"""A map takes in the stencils that only it reads, as a magnitude does its two gradients."""

from collections.abc import Callable

from clarinet.ir.expression import Argument, ExpressionBuilder
from clarinet.ir.graph import Graph
from clarinet.ir.node import Node, named
from clarinet.ir.primitives import Map, Stencil, Tap
from clarinet.ir.tensor import Tensor, apply
from clarinet.passes.fusion import MOST_OPERANDS

# Bounds the time to build a kernel. A single stencil may have more.
_MOST_TERMS = 600


def fuse_stencils(graph: Graph) -> Graph:
    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Tensor | None:
        if not isinstance(node.primitive, Map):
            return None
        stencils: dict[Tensor, Node] = {}
        terms, operands = 0, len(node.inputs)
        for x in node.inputs:
            source = new(x).node
            if source and isinstance(source.primitive, Stencil) and graph.only_reader(x) is node:
                terms += len(source.primitive.expression.terms)
                operands += len(source.inputs) - 1
                if operands <= MOST_OPERANDS and (terms <= _MOST_TERMS or not stencils):
                    stencils[new(x)] = source
        if not stencils:
            return None
        with named(*(name for x in (*stencils.values(), node) for name in x.names)):
            return _merged(node.primitive, [new(x) for x in node.inputs], stencils)

    has_stencils = any(isinstance(node.primitive, Stencil) for node in graph.nodes)
    return graph.rewrite(rule) if has_stencils else graph


def _merged(primitive: Map, operands: list[Tensor], stencils: dict[Tensor, Node]) -> Tensor:
    builder = ExpressionBuilder()
    inputs: dict[Tensor, int] = {}
    taps: dict[Tap, int] = {}

    def argument(x: Tensor, tap: Tap) -> int:
        tap = tap._replace(input=inputs.setdefault(x, len(inputs)))
        return builder.add(Argument(taps.setdefault(tap, len(taps)), x.dtype))

    def value(x: Tensor) -> int:
        if (node := stencils.get(x)) is None:
            return argument(x, Tap(0))
        assert isinstance(node.primitive, Stencil)
        arguments = [argument(node.inputs[tap.input], tap) for tap in node.primitive.taps]
        return builder.inline(node.primitive.expression, arguments)

    result = builder.inline(primitive.expression, [value(x) for x in operands])
    return apply(Stencil(builder.finish(result), tuple(taps)), *inputs)
