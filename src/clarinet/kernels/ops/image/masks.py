"""Kernels on the sparse masks of feature detectors. Atomics on integers keep results repeatable."""

from collections.abc import Sequence

from clarinet.ir.formulas import expression_of
from clarinet.ir.index_map import Span
from clarinet.ir.limits import MOST_ELEMENTS
from clarinet.ir.primitives import Connect, Locate, Pad, Thin
from clarinet.ir.primitives.features import STRONG, WEAK
from clarinet.ir.types import INT32, UINT8, ceil_div
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.elementwise.map import emit_map
from clarinet.kernels.ops.movement.copies import padded_copy
from clarinet.kernels.ops.reduction.cooperative import cooperating_items
from clarinet.symbolic import Extent, minimum

_WIDEST_VECTOR = 16


def emit_connect(emitter: Emitter, _: Connect, inputs: Sequence[Operand], result: Result) -> None:
    if emitter.profile.has_persistent_kernel:
        _emit_flood_fill(emitter, inputs[0], result)
        return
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


def _emit_flood_fill(emitter: Emitter, x: Operand, result: Result) -> None:
    """A few threads may each follow an edge for as long as it goes, which a GPU's must not."""
    height, width = x.shape
    # A rim spares the tests for the image's edges, and for the end of a row.
    kinds = padded_copy(emitter, x, Pad(((1, 1), (_WIDEST_VECTOR, _WIDEST_VECTOR))), UINT8)
    kernel = KernelBuilder(emitter)
    kernel.scratch("kinds", kinds)
    kernel.scratch("links", Operand.fresh(kinds.shape, INT32))
    kernel.extent("pitch", kinds.shape[1])
    kernel.launch(
        "ops/image/flood_fill.cl",
        kernel.cover(x.shape, _WIDEST_VECTOR),
        lanes=_WIDEST_VECTOR,
        weak=WEAK,
        strong=STRONG,
    )
    filled = kinds.sliced([Span(height, 1), Span(width, _WIDEST_VECTOR)])
    mask = expression_of(lambda kind: kind >> 1, UINT8).then(result.epilogue, 1)
    emit_map(emitter, Result(result.destination, mask, (filled, *result.operands)))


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
