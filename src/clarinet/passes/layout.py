"""Layout: compute each node in the order in which its input already lies in memory.

Convolution and pooling are channels-last, so a channels-first model reaches us as layers wrapped in
transposes. Moving a transpose from a node's inputs to its output brings it up against the next one,
and `view` cancels the two. Reshapes are moved past maps in the same way, which lets those fuse.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from clarinet.ir.graph import Graph
from clarinet.ir.index_map import IndexMap
from clarinet.ir.node import Node
from clarinet.ir.primitives import (
    Concatenate,
    Gather,
    Map,
    NormalizeRows,
    Pad,
    Primitive,
    Reduce,
    Resample,
)
from clarinet.ir.shapes import invert_permutation
from clarinet.ir.tensor import Tensor, apply, unview, view
from clarinet.ir.types import Shape
from clarinet.symbolic import rough_size, surely_equal


def sink_views(graph: Graph) -> Graph:
    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Tensor | None:
        inputs = [new(x) for x in node.inputs]
        if isinstance(node.primitive, Map):
            # What has other readers too, as a residual stream does, cannot be fused with it.
            producers = map(new, sorted(node.inputs, key=lambda x: len(graph.readers[x]) > 1))
            result = _map_in_producers_shape(node.primitive, inputs, producers)
            if result is not None:
                return result
        if isinstance(node.primitive, NormalizeRows):
            return _rows_in_memory_order(node.primitive, *inputs)
        return _in_memory_order(node.primitive, inputs)

    return graph.rewrite(rule)


def _map_in_producers_shape(
    primitive: Map, inputs: Sequence[Tensor], producers: Iterable[Tensor]
) -> Tensor | None:
    for source, index_map in map(unview, producers):
        if (
            source.is_constant
            or source.node is None
            or not surely_equal(source.numel, index_map.size)
        ):
            continue
        undo = index_map.inverse(source.extents)
        if undo is not None and all(undo.of(unview(x)[1]).base is None for x in inputs):
            return view(apply(primitive, *(view(x, undo) for x in inputs)), index_map)
    return None


def _in_memory_order(primitive: Primitive, inputs: Sequence[Tensor]) -> Tensor | None:
    if not isinstance(primitive, Map | Concatenate | Pad | Reduce | Gather | Resample):
        return None
    # A resampling's tables have no axes in common with its data.
    aligned = inputs[:1] if isinstance(primitive, Resample) else inputs
    leader = inputs[0] if isinstance(primitive, Gather) else max(aligned, key=_say_in_layout)
    order = unview(leader)[1].memory_order()
    undo = invert_permutation(order)
    if order == tuple(range(len(order))):
        return None

    match primitive:
        case Concatenate(axis):
            primitive = Concatenate(undo[axis])
        case Pad(padding):
            primitive = replace(primitive, padding=tuple(padding[axis] for axis in order))
        case Reduce() | Gather() | Resample():
            primitive = replace(primitive, axes=tuple(undo[axis] for axis in primitive.axes))
    transposed = [_transposed(x, order) for x in aligned]
    return _transposed(apply(primitive, *transposed, *inputs[len(aligned) :]), undo)


def _rows_in_memory_order(normalize: NormalizeRows, x: Tensor) -> Tensor | None:
    """A row's statistics do not depend on its order. A group norm's may be a transposed image."""
    index_map = unview(x)[1]
    if index_map.base or len(digits := index_map.axes[-1]) < 2:
        return None
    inner = IndexMap(tuple((digit,) for digit in digits)).memory_order()
    if inner == tuple(range(len(digits))):
        return None
    order = *range(x.ndim - 1), *(x.ndim - 1 + axis for axis in inner)
    by_digit = view(x, IndexMap.dense((*x.extents[:-1], *(digit.extent for digit in digits))))
    ordered = _transposed(by_digit, order)
    rows = apply(normalize, view(ordered, IndexMap.dense(x.extents)))
    restored = _transposed(view(rows, IndexMap.dense(ordered.extents)), invert_permutation(order))
    return view(restored, IndexMap.dense(x.extents))


def _say_in_layout(x: Tensor) -> tuple[bool, int]:
    """Constants can be laid out at will; of the rest, the largest is the dearest to transpose."""
    source, _ = unview(x)
    return not x.is_constant, min(rough_size(source.numel), rough_size(x.numel))


def _transposed(x: Tensor, order: Shape) -> Tensor:
    return view(x, IndexMap.dense(x.extents).transposed(order))
