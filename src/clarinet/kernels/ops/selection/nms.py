"""Non-maximum suppression."""

from collections.abc import Sequence

from clarinet.ir.primitives import Suppress
from clarinet.ir.types import FLOAT32, INT32, ceil_div, round_up
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.reduction.cooperative import cooperating_items
from clarinet.kernels.ops.selection.heap import declare_heaps

_FIELDS_OF_A_PICK = 5  # Its box and its area.


def emit_suppress(
    emitter: Emitter, suppress: Suppress, inputs: Sequence[Operand], result: Result
) -> None:
    scores, boxes, overlap, *classes = inputs
    rows, length = scores.shape
    items_per_task = cooperating_items(emitter, 1, length, neighbours=1)
    kernel = KernelBuilder(emitter)
    kernel.input("x", scores, emitter.vector_width(length) if items_per_task == 1 else 1)
    kernel.input("boxes", boxes, 4)
    kernel.input("overlap", overlap.reshaped(1))
    if classes:
        kernel.input("classes", classes[0])
    kernel.output(result)
    kernel.extent("tasks", rows)
    kernel.extent("length", length)
    kernel.extent("count", suppress.count)
    declare_heaps(kernel, (rows, ceil_div(length, items_per_task), items_per_task), FLOAT32)
    room = round_up(suppress.count, lanes := emitter.profile.vector_width)
    kernel.scratch("picked", Operand.fresh((rows, _FIELDS_OF_A_PICK, room), FLOAT32))
    if classes:
        kernel.scratch("picked_classes", Operand.fresh((rows, room), INT32))
    kernel.launch(
        "ops/selection/nms.cl",
        rows * items_per_task,
        items_per_task,
        has_independent_items=items_per_task == 1,
        items_per_task=items_per_task,
        lanes=lanes,
        int32=INT32,
        by_class=bool(classes),
    )
