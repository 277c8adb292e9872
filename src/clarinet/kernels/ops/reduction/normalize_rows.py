"""Softmax, layer norm and their kin, in one kernel."""

import math
from collections.abc import Sequence

from clarinet.ir.primitives import NormalizeRows
from clarinet.ir.types import FLOAT32, ceil_div, compute_type
from clarinet.kernels.codegen import printing
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.reduction.cooperative import (
    choose_parts,
    cooperating_items,
    group_size_for,
)
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import Extent, is_multiple, is_static, simplified

_BY_MOMENTS = "standardize", "root_mean_square"
_MOST_HELD_ELEMENTS = 64
# Of a softmax's powers, in a CPU's nearest cache.
_KEPT_VECTORS = 256


def emit_normalize_rows(
    emitter: Emitter, normalize: NormalizeRows, inputs: Sequence[Operand], result: Result
) -> None:
    (x,) = inputs
    rows, length = math.prod(x.shape[:-1]), x.shape[-1]
    width = emitter.vector_width(length)
    items_per_task = cooperating_items(emitter, rows, ceil_div(length, width), neighbours=1)
    parts = 1
    if normalize.kind in _BY_MOMENTS and is_multiple(length, width) and items_per_task > 1:
        parts = choose_parts(emitter, rows, length // width, items_per_task)
    if parts == 1:
        _launch(emitter, normalize, x, result, (rows, length), items_per_task)
        return
    moments = Operand.fresh((rows, parts, 2), compute_type(x.dtype))
    for output in None, result:
        shape = rows * parts, length // parts
        _launch(emitter, normalize, x, output, shape, items_per_task, moments)


def _launch(
    emitter: Emitter,
    normalize: NormalizeRows,
    x: Operand,
    result: Result | None,
    shape: tuple[Extent, Extent],
    items_per_task: int,
    moments: Operand | None = None,
) -> None:
    """With `moments`, a task is a part of a row. Without a `result`, it stores its own there."""
    (tasks, length), width = shape, emitter.vector_width(shape[1])
    keeps_powers = (
        normalize.kind == "softmax"
        and emitter.profile.runs_items_in_turn
        and compute_type(x.dtype) == FLOAT32
    )
    kernel = KernelBuilder(emitter)
    kernel.input("x", x.reshaped(*shape), width)
    if result:
        kernel.output(result.reshaped(*shape), width)
    if moments and result:
        kernel.input("moments", moments, 2)
    elif moments:
        kernel.output(Result.plain(moments.reshaped(tasks, 2)), 2)
    kernel.extent("length", length)
    kernel.extent("tasks", tasks)
    kernel.launch(
        "ops/reduction/normalize_rows.cl" if result else "ops/reduction/row_moments.cl",
        tasks * items_per_task,
        group_size_for(emitter, length),
        has_independent_items=items_per_task == 1,
        items_per_task=items_per_task,
        held=_held_vectors(emitter.profile, length, width, items_per_task),
        kind=normalize.kind,
        parts=moments.shape[1] if moments else 1,
        kept=_KEPT_VECTORS if keeps_powers else 0,
        epsilon=printing.number(normalize.epsilon, x.dtype),
    )


def can_hold_rows(profile: Profile, length: Extent) -> bool:
    """Whether the registers of a work-group have room for a row."""
    is_whole = is_static(length) and is_multiple(length, profile.vector_width)
    if not is_whole or not profile.has_room_to_cooperate:
        return False
    return _fewest_items(profile, length) <= min(profile.group_size, profile.max_group_size)


def emit_norm_of_sums(
    emitter: Emitter, normalize: NormalizeRows, parts: Operand, sums: Result, result: Result
) -> None:
    """Adds `parts` up along their first axis, finishes that as `sums`, and normalizes it."""
    (splits, rows, length), width = parts.shape, emitter.profile.vector_width
    items_per_task = max(
        cooperating_items(emitter, rows, splits * length // width, neighbours=1),
        _fewest_items(emitter.profile, length),
    )
    kernel, sums = KernelBuilder(emitter), sums.reshaped(rows, length)
    kernel.input("x", parts, width)
    kernel.epilogue("maps", sums, width)
    kernel.destination("sums", sums.destination, width)
    kernel.output(result.reshaped(rows, length), width)
    kernel.extent("length", length)
    kernel.extent("tasks", rows)
    kernel.loop_end("splits", splits)
    kernel.launch(
        "ops/reduction/normalize_sums.cl",
        rows * items_per_task,
        items_per_task=items_per_task,
        held=ceil_div(simplified(length), width * items_per_task),
        kind=normalize.kind,
        epsilon=printing.number(normalize.epsilon, FLOAT32),
    )


def _fewest_items(profile: Profile, length: Extent) -> int:
    """That hold a row, and leave most of their registers for loading it."""
    items = ceil_div(simplified(length), profile.registers // 4)
    return 1 << (items - 1).bit_length()


def _held_vectors(profile: Profile, length: Extent, width: int, items: int) -> int:
    """How many of a row each work-item keeps in registers, or 0 if each pass reads them again."""
    if not (profile.has_tensor_cores and is_static(length) and is_multiple(length, width)):
        return 0
    vectors = ceil_div(simplified(length), width * items)
    return vectors if vectors * width <= _MOST_HELD_ELEMENTS else 0
