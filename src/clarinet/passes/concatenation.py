"""Concatenations that need not copy their parts."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from clarinet.ir.graph import Graph
from clarinet.ir.index_map import Digit, IndexMap, Span
from clarinet.ir.node import Node
from clarinet.ir.primitives import Concatenate, Gather
from clarinet.ir.tensor import Tensor, apply, as_tensor, broadcast, unview, view
from clarinet.ir.types import INT32, Shape, with_extent
from clarinet.symbolic import is_static


def nest_concatenations(graph: Graph) -> Graph:
    """One that starts or ends with all the parts of another takes that one instead.

    A tensor can be computed into only one place. Nested, they all grow in the memory of the last.
    """
    joined = defaultdict[int, dict[object, Tensor]](dict)  # By the number of parts.

    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Tensor | None:
        concatenate, parts, nested = node.primitive, node.inputs, None
        for count in sorted((n for n in joined if 1 < n < len(parts)), reverse=True):
            if (head := joined[count].get((concatenate, parts[:count]))) is not None:
                nested = head, *parts[count:]
            elif (tail := joined[count].get((concatenate, parts[-count:]))) is not None:
                nested = *parts[:-count], tail
            if nested:
                break
        joined[len(parts)][concatenate, parts] = node.outputs[0]
        return apply(concatenate, *map(new, nested)) if nested else None

    return graph.rewrite(rule, of=Concatenate)


def find_rolls(graph: Graph) -> Graph:
    """A tensor's end joined to its start becomes a gather, as in a Swin transformer.

    Unlike the two copies, that takes an epilogue, and one serves for several axes.
    """
    rolls: dict[Tensor, tuple[Tensor, dict[int, int]]] = {}

    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Tensor | None:
        assert isinstance(node.primitive, Concatenate)
        (y,), axis = node.outputs, node.primitive.axis
        if len(node.inputs) != 2 or axis == y.ndim - 1 or not is_static(y.extents[axis]):
            return None
        if (x := _rejoined(*node.inputs, axis)) is None:
            return None
        shifts = {axis: int(node.inputs[1].extents[axis])}
        if x in rolls and axis not in rolls[x][1] and len(graph.readers[x]) == len(node.inputs):
            x, shifts = rolls[x][0], rolls[x][1] | shifts
        rolls[y], (source, index_map) = (x, shifts), unview(x)
        indices = (_shifted_positions(y.extents, *pair) for pair in shifts.items())
        return apply(Gather(tuple(shifts)), view(new(source), index_map), *indices)

    return graph.rewrite(rule, of=Concatenate)


def _rejoined(end: Tensor, start: Tensor, axis: int) -> Tensor | None:
    """The view of which these are the two parts, if there is one."""
    (source, of_end), (other, of_start) = unview(end), unview(start)
    if source is not other or not is_static(end.extents[axis], start.extents[axis]):
        return None
    shift, length = start.extents[axis], start.extents[axis] + end.extents[axis]

    def part(whole: IndexMap, span: Span) -> IndexMap:
        return whole.sliced([span if i == axis else Span(n) for i, n in enumerate(whole.shape)])

    # A short part may have lost the digits that the whole has, so either may be the one to extend.
    for index_map, first in (of_end, shift), (of_start, 0):
        if len(digits := index_map.axes[axis]) == 1:
            longer = (Digit(length, digits[0].stride),)
            axes = *index_map.axes[:axis], longer, *index_map.axes[axis + 1 :]
            whole = IndexMap(axes, index_map.offset - first * digits[0].stride, index_map.base)
            if whole.base is not None:
                whole = replace(whole, base=None).of(whole.base)
            parts = part(whole, Span(length - shift, shift)), part(whole, Span(shift))
            if parts == (of_end, of_start):
                return view(source, whole)
    return None


def _shifted_positions(shape: Shape, axis: int, shift: int) -> Tensor:
    positions = as_tensor(np.roll(np.arange(shape[axis], dtype=INT32), -shift))
    return broadcast(positions.reshape(with_extent((1,) * len(shape), axis, shape[axis])), shape)
