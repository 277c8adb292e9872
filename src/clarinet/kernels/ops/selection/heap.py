"""Selecting the top k by a heap, where one work-item has a row to itself."""

from clarinet.ir.types import INT32, DType, Shape, compute_type
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.selection.entries import Entries
from clarinet.symbolic import indicator


def declare_heaps(kernel: KernelBuilder, shape: Shape, dtype: DType) -> None:
    """What the macros of heap.cl use: for (tasks, slots, ranks)."""
    kernel.scratch("heap_values", Operand.fresh(shape, compute_type(dtype)))
    kernel.scratch("heap_positions", Operand.fresh(shape, INT32))


def emit_heap_select(emitter: Emitter, x: Operand, result: Result) -> None:
    rows, count = result.shape
    kernel = KernelBuilder(emitter)
    Entries(x).read_by(kernel, emitter.vector_width(x.shape[1]))
    declare_heaps(kernel, (rows, count, 1), x.dtype)
    kernel.output(result)
    kernel.extent("tasks", tasks := rows * indicator(count))
    kernel.extent("count", count)
    kernel.launch("ops/selection/heap_select.cl", tasks, 1, has_independent_items=True)
