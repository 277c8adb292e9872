"""Layers that read the same input become one wider layer."""

import itertools
from collections.abc import Callable, Hashable

from clarinet import nn
from clarinet.ir.graph import Graph
from clarinet.ir.node import Node, named
from clarinet.ir.primitives import Attention, Concatenate, Convolution, MatMul, Pool, producer_of
from clarinet.ir.tensor import Tensor, apply, broadcast, unview
from clarinet.ir.types import FLOAT16
from clarinet.passes.folding import repeated, weights_of

# Each layer's part of a row has to start at a multiple of this, or its readers could not load
# whole vectors.
_ALIGNMENT = 16
# These read a part of a row as fast as a whole one.
_STRIDED_READERS = Attention, Convolution, MatMul, Pool


def merge_siblings(graph: Graph, *, for_gpu: bool = False) -> Graph:
    """Products or convolutions with the same window and epilogue, such as attention's three.

    One by one they take a launch each, and may be too narrow to fill a GPU. A CPU merges only
    products in half precision.
    """
    siblings: dict[Hashable, list[Node]] = {}
    for node in graph.nodes:
        is_half = node.precision == "fp16" or node.outputs[0].dtype == FLOAT16
        is_wanted = for_gpu or (is_half and producer_of(node.primitive) == MatMul())
        if is_wanted and (constants := _constants(node)):
            source, index_map = unview(node.inputs[0])
            types = tuple(x.dtype for x in constants)
            key = source, index_map, node.primitive, node.precision, types
            siblings.setdefault(key, []).append(node)
    groups = [_mergeable(graph, nodes) for nodes in siblings.values() if nodes[1:]]
    group_of = {node: group for group in groups if group[1:] for node in group}
    parts: dict[Node, Tensor] = {}

    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Tensor | None:
        if node not in parts and (group := group_of.get(node)):
            with named(*(name for layer in group for name in layer.names)):
                parts.update(zip(group, _merged(group, new(node.inputs[0])), strict=True))
        return parts.get(node)

    return graph.rewrite(rule) if group_of else graph


def _constants(node: Node) -> list[Tensor]:
    """A layer's weights, and the operands of its epilogue, if each has one number for a filter."""
    product, (y, *_) = producer_of(node.primitive), node.outputs
    if isinstance(product, Convolution) and not _is_plain(product):
        return []
    if (weights := weights_of(node)) is None:
        return []
    operands = [repeated(x, y.ndim - 1) if x.is_constant else None for x in node.inputs[2:]]
    found = [x for x in operands if x is not None]
    return [weights, *found] if len(found) == len(operands) else []


def _is_plain(convolution: Convolution) -> bool:
    """Comparing symbolic padding would pin it."""
    window = convolution.window
    extents = (*window.size, *window.stride, *window.dilation, *itertools.chain(*window.padding))
    return (
        all(isinstance(n, int) for n in (*extents, convolution.groups)) and convolution.groups == 1
    )


def _mergeable(graph: Graph, layers: list[Node]) -> list[Node]:
    """Those whose results would not have to be copied out of the wider one."""

    def is_read_in_place(layer: Node) -> bool:
        (y,) = layer.outputs
        is_aligned = y.extents[-1] * min(y.dtype.itemsize, FLOAT16.itemsize) % _ALIGNMENT == 0
        return is_aligned and all(
            x and isinstance(producer_of(x.primitive), _STRIDED_READERS)
            for x in graph.readers_beyond_views(y)
        )

    def starts_a_concatenation(layer: Node) -> bool:
        (y,) = layer.outputs
        reader = graph.only_reader(y)
        return bool(
            reader and reader.primitive == Concatenate(y.ndim - 1) and reader.inputs[0] is y
        )

    # The wider result can end where a concatenation starts, and overlap it by one layer.
    last = [*filter(starts_a_concatenation, layers)][:1]
    return [*filter(is_read_in_place, layers), *last]


def _merged(layers: list[Node], x: Tensor) -> list[Tensor]:
    primitive, widths = layers[0].primitive, [layer.outputs[0].extents[-1] for layer in layers]
    weights, *operands = zip(*map(_constants, layers), strict=True)
    if isinstance(producer_of(primitive), MatMul):
        joined = nn.concatenate(weights, 1)
        joined = broadcast(joined, (*x.extents[:-2], *joined.extents))
    else:
        joined = nn.concatenate(weights)
    shape = *layers[0].outputs[0].extents[:-1], sum(widths)
    rows = (broadcast(nn.concatenate(parts), shape) for parts in operands)
    return nn.split(apply(primitive, x, joined, *rows), widths, -1)
