"""Common subexpression elimination, of the positions that a transformer's layers all need."""

from collections.abc import Callable, Hashable

from clarinet.ir.graph import Graph
from clarinet.ir.node import Node
from clarinet.ir.primitives import Attention, Gather, Iota, Map, Sizes, View
from clarinet.ir.tensor import Tensor, unview
from clarinet.symbolic import formula_of


def share_repeats(graph: Graph) -> Graph:
    """Spans of keys and rows of rotary tables are then one launch for all the layers.

    Other graphs are left alone, since a map that has two readers is no longer fused into either.
    """
    if sum(isinstance(node.primitive, Attention) for node in graph.nodes) < 2:
        return graph
    first_of: dict[Hashable, Tensor] = {}
    same_as: dict[Tensor, Tensor] = {}

    def identity(x: Tensor) -> Hashable:
        if not x.is_constant:
            return same_as.get(x, x)
        source, index_map = unview(x)
        return source.fingerprint(), index_map

    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Tensor | None:
        # What is made from activations does not repeat, and hashing its weights would take time.
        varying = (x for x in node.inputs if not x.is_constant)
        if (operation := _operation(node)) is None or not all(map(is_positional, varying)):
            return None
        (y,) = node.outputs
        key = operation, y.dtype, node.precision, *map(identity, node.inputs)
        same_as[y] = first = first_of.setdefault(key, y)
        return None if first is y else new(first)

    def is_positional(x: Tensor) -> bool:
        return x.dtype.kind != "f" or x in same_as

    return graph.rewrite(rule)


def _operation(node: Node) -> Hashable:
    """Hashing a symbolic extent would pin it."""
    match node.primitive:
        case Iota():
            return Iota, formula_of(node.outputs[0].numel)
        case Sizes(values):
            return Sizes, node.outputs[0].shape, *map(formula_of, values)
        case Map() | View() | Gather():
            return node.primitive
    return None
