"""Kernels for feature detectors. They use atomics, but on integers, so their results repeat."""

from collections.abc import Sequence

from clarinet.ir.limits import MOST_ELEMENTS
from clarinet.ir.primitives import Connect, Count, Locate, Reduce, Thin
from clarinet.ir.primitives.features import STRONG, WEAK
from clarinet.ir.types import INT32, ceil_div, round_up
from clarinet.kernels.builder import Emitter, KernelBuilder
from clarinet.kernels.operands import Operand, Result
from clarinet.kernels.reduction import emit_reduce, team_size

_TALLIES_FOR_A_UNIT = 4
# A CPU would wait for each increment of a bin that the last element has just gone into.
_COPIES_OF_A_TALLY = 4
_WIDEST_VECTOR = 16


def emit_count(emitter: Emitter, count: Count, inputs: Sequence[Operand], result: Result) -> None:
    """Each stretch of the input gets a tally of its own, and those are summed."""
    (x,), profile = inputs, emitter.profile
    is_shared = not profile.runs_items_in_turn and 8 * count.bins <= profile.local_memory
    group = min(profile.group_size, profile.max_group_size) if is_shared else 1
    stretches = profile.compute_units * _TALLIES_FOR_A_UNIT
    copies = 1 if is_shared else _COPIES_OF_A_TALLY
    tallies = Operand.fresh((stretches * copies, count.bins), INT32)
    width = profile.vector_width if is_shared else copies

    kernel = KernelBuilder(emitter)
    kernel.input("x", x, width, INT32)
    kernel.scratch("tallies", tallies)
    kernel.extent("length", x.shape[0])
    kernel.extent("stretch", round_up(ceil_div(x.shape[0], stretches), width))
    kernel.launch("count", stretches * group, group, bins=count.bins, is_shared=is_shared)
    emit_reduce(emitter, Reduce("sum", (0,)), [tallies], result.reshaped(1, count.bins))


def emit_connect(emitter: Emitter, _: Connect, inputs: Sequence[Operand], result: Result) -> None:
    parents = Operand.fresh(result.shape, INT32)
    for step in ("start", "join", "finish"):
        kernel, items = _sparse_kernel(emitter, inputs[0], parents, result, step)
        kernel.launch("connect", items, step=step, weak=WEAK, strong=STRONG)


def emit_thin(emitter: Emitter, thin: Thin, inputs: Sequence[Operand], result: Result) -> None:
    mask, scores = inputs
    verdicts = Operand.fresh(result.shape, INT32)
    for step in ("start", "finish"):
        kernel, items = _sparse_kernel(emitter, mask, verdicts, result, step)
        if step == "finish":
            kernel.input("scores", scores)
            kernel.extents("spacing", thin.spacing)
            kernel.extents(
                "reach",
                [
                    min(int(thin.distance // gap), n)
                    for gap, n in zip(thin.spacing, mask.shape, strict=True)
                ],
            )
            kernel.extent("far_enough", min(thin.squared_distance, MOST_ELEMENTS))
        kernel.launch("thin", items, step=step)


def emit_locate(
    emitter: Emitter, locate: Locate, inputs: Sequence[Operand], result: Result
) -> None:
    mask, ends, *values = inputs
    rows, length = mask.shape
    kernel = KernelBuilder(emitter)
    kernel.input("x", mask, width := _mask_width(emitter))
    kernel.input("ends", ends)
    sources = tuple(kernel.input("values", x) for x in values)
    kernel.output(result)
    kernel.extent("tasks", rows)
    kernel.extent("length", length)
    kernel.extent("capacity", locate.capacity)
    team = team_size(emitter, rows, ceil_div(length, width), neighbours=1)
    kernel.launch("locate", rows * team, team_size=team, sources=sources, int32=INT32)


def _sparse_kernel(
    emitter: Emitter, x: Operand, notes: Operand, result: Result, step: str
) -> tuple[KernelBuilder, int]:
    """One that looks through `x` for the few pixels which have an entry in `notes`."""
    kernel, width = KernelBuilder(emitter), _mask_width(emitter)
    kernel.input("x", x, width)
    kernel.scratch("notes", notes)
    if step == "finish":
        kernel.output(result, width)
    kernel.extent("height", x.shape[0])
    kernel.extent("width", x.shape[1])
    return kernel, kernel.cover(x.shape, width)


def _mask_width(emitter: Emitter) -> int:
    return _WIDEST_VECTOR if emitter.profile.runs_items_in_turn else emitter.profile.vector_width
