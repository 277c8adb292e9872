"""Kernels that reduce, each output shared by a team of work-items."""

import math
from collections.abc import Sequence

from clarinet.ir.primitives import NormalizeRows, Reduce
from clarinet.ir.primitives.reduction import COMBINING_OPERATION, neutral_element
from clarinet.ir.types import ceil_div
from clarinet.kernels import printing
from clarinet.kernels.builder import Emitter, KernelBuilder
from clarinet.kernels.operands import Operand, Result

# Work-items that keep a compute unit busy.
_ITEMS_PER_UNIT = 1024
# Neighbouring work-items should read neighbouring vectors: this many fill a cache line.
ITEMS_PER_LINE = 8


def emit_reduce(
    emitter: Emitter, reduce: Reduce, inputs: Sequence[Operand], result: Result
) -> None:
    (x,) = inputs
    last = max(reduce.axes)
    kept = [axis for axis in range(last) if axis not in reduce.axes]
    rows = math.prod(x.shape[axis] for axis in kept)
    length = math.prod(x.shape[axis] for axis in reduce.axes)
    columns = math.prod(x.shape[last + 1 :])
    x = x.transposed(*kept, *sorted(reduce.axes), *range(last + 1, len(x.shape)))

    kernel = KernelBuilder(emitter)
    if along_rows := columns == 1:
        width = emitter.vector_width(length)
        kernel.input("x", x.reshaped(rows, length), width, reduce.sum_type)
        kernel.output(result.reshaped(rows, 1))
        vectors = 1
        team = team_size(emitter, rows, ceil_div(length, width), neighbours=1)
    else:
        width = emitter.vector_width(columns)
        kernel.input("x", x.reshaped(rows, length, columns), width, reduce.sum_type)
        kernel.output(result.reshaped(rows, columns), width)
        vectors = ceil_div(columns, width)
        team = team_size(emitter, rows * vectors, length, min(vectors, ITEMS_PER_LINE))
    kernel.extent("length", length)
    kernel.extent("vectors", vectors)
    kernel.extent("tasks", rows * vectors)
    kernel.launch(
        "reduce",
        rows * vectors * team,
        team_size=team,
        along_rows=along_rows,
        combine=COMBINING_OPERATION[reduce.kind],
        neutral=printing.number(neutral_element(reduce.kind, x.dtype), x.dtype),
        is_mean=reduce.kind == "mean",
    )


def emit_normalize_rows(
    emitter: Emitter, normalize: NormalizeRows, inputs: Sequence[Operand], result: Result
) -> None:
    (x,) = inputs
    rows, length = math.prod(x.shape[:-1]), x.shape[-1]
    width = emitter.vector_width(length)
    team = team_size(emitter, rows, ceil_div(length, width), neighbours=1)
    kernel = KernelBuilder(emitter)
    kernel.input("x", x.reshaped(rows, length), width)
    kernel.output(result.reshaped(rows, length), width)
    kernel.extent("length", length)
    kernel.extent("tasks", rows)
    kernel.launch(
        "normalize_rows",
        rows * team,
        team_size=team,
        kind=normalize.kind,
        epsilon=printing.number(normalize.epsilon, x.dtype),
    )


def team_size(emitter: Emitter, tasks: int, steps: int, neighbours: int) -> int:
    """Work-items for each task of `steps` loads, so that the device is full and lines are whole."""
    profile = emitter.profile
    if not profile.has_room_for_teams:
        return 1
    to_fill = ceil_div(profile.compute_units * _ITEMS_PER_UNIT, tasks)
    wanted = max(to_fill, ITEMS_PER_LINE // neighbours)
    room = min(profile.group_size, profile.max_group_size) // neighbours
    return 1 << max(min(wanted, steps // 2, room, profile.team_size), 1).bit_length() - 1
