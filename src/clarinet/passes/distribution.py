"""A map of a concatenation becomes the epilogue of each of its parts."""

from collections.abc import Callable

from clarinet.ir.expression import Expression, ExpressionBuilder
from clarinet.ir.graph import Graph
from clarinet.ir.index_map import IndexMap, Span
from clarinet.ir.node import Node, computing_in, named
from clarinet.ir.primitives import Concatenate, Convolution, Fused, Map, Pool, producer_of
from clarinet.ir.tensor import Tensor, apply, view
from clarinet.passes.fusion import MOST_OPERANDS, highest_precision


def distribute_maps(graph: Graph) -> Graph:
    """For a fused graph. Networks with branches often normalize and activate them once joined."""

    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Tensor | None:
        joining = next((x.node for x in node.inputs if _can_take(graph, x, node)), None)
        if joining is None:
            return None
        assert isinstance(joining.primitive, Concatenate)
        (joined,), axis = joining.outputs, joining.primitive.axis
        expression, others = _with_first(node, joined)
        spans, start, parts = [*map(Span, joined.extents)], 0, []
        for part in joining.inputs:
            spans[axis], layer = Span(part.extents[axis], start), part.node
            start += part.extents[axis]
            assert layer is not None
            shares = (view(new(x), IndexMap.dense(x.extents).sliced(spans)) for x in others)
            inputs = *map(new, layer.inputs), *shares
            with named(*layer.names, *node.names), computing_in(highest_precision(layer, node)):
                parts.append(apply(_followed_by(layer, expression), *inputs))
        with named(*joining.names):
            return apply(joining.primitive, *parts)

    return graph.rewrite(rule, of=Map)


def _can_take(graph: Graph, x: Tensor, reader: Node) -> bool:
    """Whether it joins the results of layers, which nothing but this map reads."""
    if x.node is None or not isinstance(x.node.primitive, Concatenate) or x.dtype.kind != "f":
        return False

    def is_open(part: Tensor) -> bool:
        return (
            part.node is not None
            and not part.is_constant
            and isinstance(producer_of(part.node.primitive), Convolution | Pool)
            and graph.only_reader(part) is x.node
            and len(part.node.inputs) + len(reader.inputs) <= MOST_OPERANDS
        )

    return graph.only_reader(x) is reader and all(map(is_open, x.node.inputs))


def _with_first(node: Node, first: Tensor) -> tuple[Expression, list[Tensor]]:
    """The map's expression with this as its first argument, and its other arguments."""
    assert isinstance(node.primitive, Map)
    order, builder = (
        {x: i for i, x in enumerate(dict.fromkeys([first, *node.inputs]))},
        ExpressionBuilder(),
    )
    arguments = builder.arguments(node.primitive.expression, [order[x] for x in node.inputs])
    return builder.finish(builder.inline(node.primitive.expression, arguments)), [*order][1:]


def _followed_by(layer: Node, expression: Expression) -> Fused:
    if not isinstance(fused := layer.primitive, Fused):
        return Fused(layer.primitive, len(layer.inputs), expression)
    arguments = 1 + len(layer.inputs) - fused.arity
    return Fused(fused.producer, fused.arity, fused.epilogue.then(expression, arguments))
