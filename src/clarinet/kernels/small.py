"""Maps, gathers and reductions of small tensors, one after another in a single work-group.

Each would take a GPU far less time than its launch does.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

from clarinet.ir.graph import Graph
from clarinet.ir.node import Node, ancestors
from clarinet.ir.primitives import Gather, Map, Reduce, View, producer_of
from clarinet.ir.primitives.reduction import COMBINING_OPERATION, neutral_element
from clarinet.ir.types import DType
from clarinet.kernels import printing
from clarinet.kernels.accessors import Accessor
from clarinet.kernels.builder import Emitter, KernelBuilder
from clarinet.kernels.epilogues import Output
from clarinet.kernels.profile import Profile
from clarinet.kernels.units import Part, Unit

_LARGEST_TENSOR = 2048
_MOST_NODES, _MOST_INPUTS, _MOST_LOCAL_BYTES = 24, 24, 24 << 10
# The whole work-group reduces each row, so there should be few.
_MOST_ROWS = 4


class _Step(NamedTuple):
    kind: str
    shape: tuple[int, ...]
    out: Output
    x: Accessor | None = None
    indices: tuple[tuple[int, Accessor, int], ...] = ()
    """For a gather: each axis with its indices and its extent."""
    reduction: tuple[str, str, int] | None = None
    """The operation, its neutral element, and the length of a row."""


def find(graph: Graph, profile: Profile, last: Node, taken: Collection[Node]) -> list[Node]:
    """The longest run that ends in `last` and of which nothing else is read from outside."""
    has_teams = profile.team_size > 1 and profile.has_room_for_teams
    if not has_teams or isinstance(last.primitive, View) or not _is_small(last):
        return []
    room = min(_MOST_LOCAL_BYTES, profile.local_memory * 3 // 4)  # Reductions take the rest.
    found, pending, local_bytes = {last}, list(last.inputs), 0
    while pending and len(found) < _MOST_NODES:
        x = pending.pop()
        if x.is_constant or (node := x.node) is None or node in found or node in taken:
            continue
        nbytes = 0 if isinstance(node.primitive, View) else x.size * x.dtype.itemsize
        fits = local_bytes + nbytes <= room and _is_small(node)
        if fits and found.issuperset(graph.readers[x]):
            found.add(node)
            pending += node.inputs
            local_bytes += nbytes
    nodes = ancestors(last.outputs, lambda x: x.node not in found)
    kernels = sum(not isinstance(node.primitive, View) for node in nodes)
    return nodes if kernels > 1 and len(Unit(tuple(nodes)).inputs) <= _MOST_INPUTS else []


def try_to_emit(emitter: Emitter, *parts: Part) -> bool:
    # The sizes of local arrays are part of the source.
    if emitter.variable_extents or not emitter.choose("small steps together", [True, False]):
        return False
    kernel, size = (
        KernelBuilder(emitter),
        min(emitter.profile.group_size, emitter.profile.max_group_size),
    )
    for part in parts[:-1]:
        kernel.parameters.keep_local(part.result.destination.storage)
    steps = tuple(_step(kernel, f"step{i}", part) for i, part in enumerate(parts))
    kernel.launch("small", size, size, steps=steps)
    return True


def _step(kernel: KernelBuilder, name: str, part: Part) -> _Step:
    primitive, inputs, result = part
    size = math.prod(result.shape)
    if primitive is None:
        return _Step("map", (size,), kernel.output(result.reshaped(size), name=name))
    x, *indices = inputs
    if isinstance(primitive, Gather):
        by_axis = tuple(
            (axis, kernel.input(f"{name}_index{axis}", index), x.shape[axis])
            for axis, index in zip(primitive.axes, indices, strict=True)
        )
        out = kernel.output(result, name=name)
        return _Step("gather", result.shape, out, kernel.input(f"{name}_x", x), by_axis)

    kept = [axis for axis in range(len(x.shape)) if axis not in primitive.axes]
    length = x.index_map.size // size
    rows = x.transposed(*kept, *primitive.axes).reshaped(size, length)
    dtype: DType = primitive.sum_type or x.dtype
    neutral = printing.number(neutral_element(primitive.kind, dtype), dtype)
    return _Step(
        "mean" if primitive.kind == "mean" else "reduce",
        (size,),
        kernel.output(result.reshaped(size), name=name),
        kernel.input(f"{name}_x", rows, 1, primitive.sum_type),
        reduction=(COMBINING_OPERATION[primitive.kind], neutral, length),
    )


def _is_small(node: Node) -> bool:
    primitive, size = producer_of(node.primitive), node.outputs[0].size
    if isinstance(primitive, Reduce):
        return 0 < size <= _MOST_ROWS and 0 < node.inputs[0].size <= _LARGEST_TENSOR
    return isinstance(primitive, Map | Gather | View) and 0 < size <= _LARGEST_TENSOR
