"""Input-output aliasing: the outputs that can take over an input's memory, and how they lie."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from clarinet.ir.graph import Graph
from clarinet.ir.index_map import IndexMap
from clarinet.ir.node import Node, ancestors
from clarinet.ir.primitives import Concatenate, Update
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import INT32, Shape, round_up, with_extent
from clarinet.kernels.codegen.layout import ALIGNMENT, HEADER_FIELDS
from clarinet.kernels.codegen.operands import Operand, Storage
from clarinet.symbolic import Extent, indicator, is_static, surely_at_most, surely_equal

# From each of these lengths on, a cache's capacity is a multiple of so many rows.
_GRANULES = {0: 4, 16: 32, 256: 128}
# The persistent kernel takes offsets in bytes, as 32-bit integers.
_LARGEST_MEMORY = 2**31 - 1


class Alias(NamedTuple):
    """An output whose first rows along `axis` are an input. Both are given by position."""

    input: int
    output: int
    axis: int
    capacity: Extent
    place: Operand
    header: Operand | None = None
    """If rows may be overwritten, and not only appended."""
    saved: Operand | None = None
    """The undo log for those rows."""

    def first_rows(self, shape: Shape) -> Operand:
        return Operand(self.place.storage, _spaced(shape, self.axis, self.capacity))


class Aliases(NamedTuple):
    caches: Sequence[Alias] = ()
    """Those that grow or are updated."""
    passed: Sequence[Alias] = ()
    """Those that are an input as it is."""


NO_ALIASES = Aliases()


def find_aliases(graph: Graph, reads: int, on_host: Collection[Node], limit: int) -> Aliases:
    """All caches share one buffer, of at most `limit` bytes."""
    inputs = {x: position for position, x in enumerate(graph.inputs)}
    # Earlier stages run before the outputs have memory.
    early = ancestors(graph.outputs[:reads], lambda x: x.is_constant)
    taken = {*graph.outputs[:reads], *(x for node in early for x in (*node.inputs, *node.outputs))}
    outputs, caches, passed = list(enumerate(graph.outputs[reads:])), [], []
    for position, x in outputs:
        if (node := x.node) is None or node in on_host or not _extends_a_cache(node, graph):
            continue
        if (past := node.inputs[0]) in inputs and taken.isdisjoint((past, x)):
            taken |= {past, x}
            caches.append(_cache(inputs[past], position, node))
    if sum(x.place.storage.nbytes + ALIGNMENT for x in caches) > min(limit, _LARGEST_MEMORY):
        caches = []
    for position, x in outputs:
        if x in inputs and x.ndim and x not in taken:
            taken.add(x)
            place = Operand.fresh(x.extents, x.dtype)
            passed.append(Alias(inputs[x], position, 0, x.extents[0], place))
    return Aliases(caches, passed)


def _extends_a_cache(node: Node, graph: Graph) -> bool:
    match node.primitive:
        case Concatenate(axis):
            # An output of a fixed length is never the next run's input.
            shape = node.outputs[0].extents
            return 0 < axis < len(shape) - 1 and not is_static(shape[axis])
        case Update():
            past, rows, _ = node.inputs
            is_plain = rows.dtype == past.dtype and surely_at_most(1, rows.numel)
            return is_plain and graph.only_reader(past) is node and rows is not past
    return False


def _cache(input: int, output: int, node: Node) -> Alias:
    assert isinstance(node.primitive, Concatenate | Update)
    (past, *others), (present,), axis = node.inputs, node.outputs, node.primitive.axis
    shape, dtype, length = present.extents, present.dtype, present.extents[axis]
    capacity = length if surely_equal(length, past.extents[axis]) else _with_room(length)
    index_map, size = _spaced(shape, axis, capacity), _size(present, axis, capacity)
    if isinstance(node.primitive, Concatenate):
        return Alias(input, output, axis, capacity, Operand(Storage(size, dtype), index_map))

    rows, fields = others[0], (shape[0], HEADER_FIELDS)
    header_start = round_up(size, ALIGNMENT)
    saved_start = header_start + round_up(math.prod(fields) * INT32.itemsize, ALIGNMENT)
    logged = round_up(rows.extents[axis], _GRANULES[0])
    storage = Storage(saved_start + _size(rows, axis, logged), dtype)
    first_field = header_start * dtype.itemsize // INT32.itemsize
    header = Operand(storage, IndexMap(IndexMap.dense(fields).axes, first_field), INT32)
    saved = Operand(storage, IndexMap(IndexMap.dense(rows.extents).axes, saved_start))
    return Alias(input, output, axis, capacity, Operand(storage, index_map), header, saved)


def _with_room(length: Extent) -> Extent:
    """A formula of the length, so that all lengths share their kernels."""
    granule = 0
    for (start, rows), before in zip(_GRANULES.items(), (0, *_GRANULES.values()), strict=False):
        granule += (rows - before) * (indicator(length - start) if start else 1)
    return round_up(length, granule)


def _size(x: Tensor, axis: int, rows: Extent) -> Extent:
    return math.prod(with_extent(x.extents, axis, rows))


def _spaced(shape: Shape, axis: int, capacity: Extent) -> IndexMap:
    stored = with_extent(shape, axis, capacity)
    return IndexMap.strided(shape, [math.prod(stored[i + 1 :]) for i in range(len(shape))])
