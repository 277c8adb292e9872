"""Non-maximum suppression."""

from collections.abc import Sequence

from clarinet.ir.primitives import Suppress
from clarinet.ir.types import INT32
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.reduction.cooperative import cooperating_items


def emit_suppress(
    emitter: Emitter, suppress: Suppress, inputs: Sequence[Operand], result: Result
) -> None:
    scores, boxes, overlap, *classes = inputs
    rows, length = scores.shape
    items_per_task = cooperating_items(emitter, 1, length, neighbours=1)
    kernel = KernelBuilder(emitter)
    kernel.input("x", scores)
    kernel.input("boxes", boxes, 4)
    kernel.input("overlap", overlap.reshaped(1))
    if classes:
        kernel.input("classes", classes[0])
    kernel.scratch("left", Operand.fresh(scores.shape, INT32))
    kernel.output(result)
    kernel.extent("tasks", rows)
    kernel.extent("length", length)
    kernel.extent("count", suppress.count)
    kernel.launch(
        "ops/selection/nms.cl",
        rows * items_per_task,
        items_per_task,
        has_independent_items=items_per_task == 1,
        items_per_task=items_per_task,
        int32=INT32,
        by_class=bool(classes),
    )
