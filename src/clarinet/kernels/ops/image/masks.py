"""Kernels on the sparse masks of feature detectors. Atomics on integers keep results repeatable."""

from collections.abc import Sequence

from clarinet.ir.limits import MOST_ELEMENTS
from clarinet.ir.primitives import Connect, Locate, Thin
from clarinet.ir.primitives.features import STRONG, WEAK
from clarinet.ir.types import INT32, ceil_div
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.reduction.cooperative import cooperating_items
from clarinet.symbolic import Extent, minimum

_WIDEST_VECTOR = 16


def emit_connect(emitter: Emitter, _: Connect, inputs: Sequence[Operand], result: Result) -> None:
    parents = Operand.fresh(result.shape, INT32)
    for step in ("start", "join", "finish"):
        kernel, items = _sparse_kernel(emitter, inputs[0], parents, result, step)
        kernel.launch(
            "ops/image/connected_components.cl", items, step=step, weak=WEAK, strong=STRONG
        )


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
                    minimum(int(thin.distance // gap), n)
                    for gap, n in zip(thin.spacing, mask.shape, strict=True)
                ],
            )
            kernel.extent("far_enough", min(thin.squared_distance, MOST_ELEMENTS))
        kernel.launch("ops/image/thin.cl", items, step=step)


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
    items_per_task = cooperating_items(emitter, rows, ceil_div(length, width), neighbours=1)
    kernel.launch(
        "ops/image/compaction.cl",
        rows * items_per_task,
        has_independent_items=items_per_task == 1,
        items_per_task=items_per_task,
        sources=sources,
        int32=INT32,
    )


def _sparse_kernel(
    emitter: Emitter, x: Operand, notes: Operand, result: Result, step: str
) -> tuple[KernelBuilder, Extent]:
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
