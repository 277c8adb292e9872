"""All rounds of small recurrent cells in one launch. A round takes a GPU less than a launch does.

Work-groups cannot wait for each other, so each has a lane: an item of the batch, of one loop.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from clarinet.ir.primitives import Gather, MatMul
from clarinet.ir.types import DType, ceil_div, compute_type
from clarinet.kernels.codegen.accessors import Accessor
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.epilogues import Output
from clarinet.kernels.codegen.operands import Operand, Storage
from clarinet.kernels.codegen.parameters import MovingParameters
from clarinet.kernels.ops.gemm.problem import Gemm
from clarinet.kernels.ops.part import Part
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import Extent, exact_quotient, is_static, simplified, surely_equal, typical

_MOST_STEPS, _LARGEST_TENSOR = 16, 4096
# Arguments may take 1,024 bytes, of which a storage takes 16.
_MOST_STORAGES = 48
_SHORTEST_SLICE = 8


class Cell(NamedTuple):
    starts: Sequence[Part]
    """The copies of its first state, which do not depend on each other."""
    steps: Sequence[Part]


class _Step(NamedTuple):
    size: int
    """The elements of a lane's result."""
    out: Output
    x: Accessor | None = None
    weights: Accessor | None = None
    depth: int = 0
    slices: int = 0
    radices: tuple[int | str, ...] = ()
    indices: tuple[tuple[int, Accessor, int | str], ...] = ()
    """For a gather: each axis with its indices and its extent."""


def try_recurrence(emitter: Emitter, cells: Sequence[Cell], rounds: Extent) -> bool:
    lanes = _lanes(emitter.profile, cells)
    if lanes is None:
        return False
    kernel, size = KernelBuilder(emitter), _group_size(emitter.profile)
    kernel.parameters = MovingParameters(extent=kernel.extent)
    names = (f"step{i}" for i in itertools.count())

    def declared(parts: Sequence[Part]) -> tuple[_Step, ...]:
        return tuple(_step(emitter.profile, kernel, next(names), x, lanes) for x in parts)

    starts, bodies = (tuple(map(declared, parts)) for parts in zip(*cells, strict=True))
    sums = [x.slices * ceil_div(x.size, x.weights.width) for y in bodies for x in y if x.weights]
    kernel.extent("rounds", rounds)
    kernel.launch(
        "ops/small/recurrence.cl",
        len(cells) * lanes * size,
        size,
        starts=starts,
        phases=tuple(itertools.zip_longest(*bodies)),
        partial_sums=max(sums, default=1),
        width=emitter.profile.vector_width,
    )
    return True


def _group_size(profile: Profile) -> int:
    return min(profile.group_size, profile.max_group_size)


def _lanes(profile: Profile, cells: Sequence[Cell]) -> Extent | None:
    """Into how many lanes each loop falls, if this kernel suits them."""
    if profile.runs_items_in_turn or profile.local_memory < 4 * _LARGEST_TENSOR:
        return None
    parts = [part for cell in cells for part in (*cell.starts, *cell.steps)]
    storages = {x.storage.home for part in parts for x in _operands(part)}
    if not all(cell.starts and len(cell.steps) <= _MOST_STEPS for cell in cells):
        return None
    if len(storages) > _MOST_STORAGES or not all(map(_is_known, parts)):
        return None
    for lanes in (*cells[0].starts[0].result.shape[:1], 1):
        if not surely_equal(lanes, 0) and _are_apart(parts, lanes):
            # Each work-group reads all of its cell's weights in each round.
            turns = ceil_div(len(cells) * typical(lanes), profile.compute_units)
            most = max(sum(map(_weight_bytes, cell.steps)) for cell in cells)
            return lanes if most * turns <= profile.recurrent_weight_bytes else None
    return None


def _is_known(part: Part) -> bool:
    if not isinstance(part.primitive, MatMul):
        return part.primitive is None or isinstance(part.primitive, Gather)
    gemm = _gemm(part)
    is_plain = surely_equal(gemm.groups, 1) and is_static(gemm.depth, gemm.columns)
    return is_plain and gemm.depth > 0 and _sum_type(gemm).itemsize == 4


def _are_apart(parts: Sequence[Part], lanes: Extent) -> bool:
    """Whether each lane is small, and reads nothing that another writes."""
    written = {part.result.destination.storage.home for part in parts}
    pitches: dict[Storage, Extent] = {}
    for part in parts:
        size = exact_quotient(part.result.destination.index_map.size, lanes)
        if size is None or not is_static(size) or not 0 < size <= _LARGEST_TENSOR:
            return False
        if isinstance(part.primitive, MatMul) and not surely_equal(_gemm(part).rows, lanes):
            return False
        if surely_equal(lanes, 1):
            continue
        # All lanes read these anywhere: a product's weights, and a gather's data.
        whole = part.inputs[1:] if isinstance(part.primitive, MatMul) else part.inputs[:1]
        for x in (x for x in _operands(part) if x.storage.home in written):
            pitch = None if any(x is y for y in whole) else _pitch_of_lanes(x, lanes)
            if pitch is None or pitch != pitches.setdefault(x.storage.home, pitch):
                return False
    return True


def _pitch_of_lanes(x: Operand, lanes: Extent) -> Extent | None:
    """The distance between the lanes of `x`, if each keeps within a stretch of that length."""
    by_lane = _by_lane(x, lanes).index_map
    pitch, row = by_lane.stride(0), replace(by_lane, axes=by_lane.axes[1:])
    if pitch is None or not is_static(pitch) or not row.is_static:
        return None
    return pitch if row.reach.start >= 0 and row.reach.stop <= pitch else None


def _by_lane(x: Operand, lanes: Extent) -> Operand:
    size = exact_quotient(x.index_map.size, lanes)
    assert size is not None
    return x.reshaped(lanes, simplified(size))


def _operands(part: Part) -> Iterator[Operand]:
    yield from (*part.inputs, part.result.destination, *part.result.operands)


def _weight_bytes(part: Part) -> int:
    if not isinstance(part.primitive, MatMul):
        return 0
    weights = _gemm(part).weights
    return simplified(weights.index_map.size) * weights.dtype.itemsize


def _gemm(part: Part) -> Gemm:
    a, b = part.inputs
    return Gemm.of_matmul(part.primitive, a, b, part.result)


def _sum_type(gemm: Gemm) -> DType:
    return gemm.sum_type or compute_type(gemm.x.dtype)


def _step(profile: Profile, kernel: KernelBuilder, name: str, part: Part, lanes: Extent) -> _Step:
    result = part.result.rearranged(lambda x: _by_lane(x, lanes))
    step = _Step(simplified(result.shape[1]), kernel.output(result, name=name))
    if isinstance(part.primitive, MatMul):
        gemm, width = _gemm(part), profile.vector_width
        depth, vectors = simplified(gemm.depth), ceil_div(step.size, width)
        matrix = gemm.weights.reshaped(depth, step.size)
        return step._replace(
            x=kernel.input(f"{name}_x", gemm.x.reshaped(lanes, depth), 1, gemm.sum_type),
            weights=kernel.input(f"{name}_weights", matrix, width, gemm.sum_type),
            depth=depth,
            slices=max(min(_group_size(profile) // vectors, depth // _SHORTEST_SLICE), 1),
        )
    if isinstance(part.primitive, Gather):
        x, *indices = part.inputs
        radices = enumerate(part.result.shape[1:])
        return step._replace(
            x=kernel.input(f"{name}_x", x),
            radices=tuple(kernel.number(f"{name}_radix{i}", n) for i, n in radices),
            indices=tuple(
                (
                    axis,
                    kernel.input(f"{name}_index{axis}", _by_lane(index, lanes)),
                    kernel.number(f"{name}_extent{axis}", x.shape[axis]),
                )
                for axis, index in zip(part.primitive.axes, indices, strict=True)
            ),
        )
    return step
