"""Products of one input with several packed matrices."""

from collections.abc import Callable
from typing import NamedTuple

from clarinet import nn
from clarinet.ir.graph import Graph
from clarinet.ir.node import Node, named
from clarinet.ir.primitives import Map, QuantizedMatMul
from clarinet.ir.tensor import Tensor, apply, broadcast
from clarinet.passes.folding import per_filter_step


class _Layer(NamedTuple):
    product: Node
    last: Node
    bias: Tensor | None


def merge_packed_siblings(graph: Graph) -> Graph:
    """Those such as attention's three become one, since a launch costs more than one token's sums.

    A product that a map reads is left alone, for that map to be its epilogue.
    """
    siblings: dict[object, list[_Layer]] = {}
    for node in graph.nodes:
        if isinstance(node.primitive, QuantizedMatMul):
            layer, (x, *parts) = _with_bias(graph, node), node.inputs
            readers = graph.readers[layer.last.outputs[0]]
            if all(reader and not isinstance(reader.primitive, Map) for reader in readers):
                kinds = tuple((part.dtype, part.shape[1]) for part in parts)
                key = x, node.primitive, node.precision, kinds, layer.bias is None
                siblings.setdefault(key, []).append(layer)
    groups = {layer.last: group for group in siblings.values() if group[1:] for layer in group}
    results: dict[Node, Tensor] = {}

    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Tensor | None:
        if node in groups and node not in results:
            products, lasts, biases = zip(*groups[node], strict=True)
            xs, *parts = zip(*(product.inputs for product in products), strict=True)
            with named(*(name for part in (*products, *lasts) for name in part.names)):
                merged = apply(products[0].primitive, new(xs[0]), *map(nn.concatenate, parts))
                if biases[0] is not None:
                    merged += nn.concatenate(biases)
            results.update(zip(lasts, nn.split(merged, list(map(len, parts[0])), -1), strict=True))
        return results.get(node)

    return graph.rewrite(rule) if groups else graph


def _with_bias(graph: Graph, product: Node) -> _Layer:
    (sums,) = product.outputs
    reader = graph.only_reader(sums)
    if reader and (step := per_filter_step(reader)) and step[0] == "add":
        return _Layer(product, reader, broadcast(step[1], sums.extents[-1:]))
    return _Layer(product, product, None)
