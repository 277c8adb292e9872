"""Scattering, by rows that are sorted."""

from collections.abc import Sequence

from clarinet.ir.primitives import Scatter
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result


def emit_scatter(
    emitter: Emitter, scatter: Scatter, inputs: Sequence[Operand], result: Result
) -> None:
    base, targets, updates = inputs
    rows, columns = result.shape
    width = emitter.vector_width(columns)
    kernel = KernelBuilder(emitter)
    kernel.input("base", base, width)
    kernel.input("targets", targets)
    kernel.input("updates", updates, width)
    kernel.output(result, width)
    kernel.extent("length", targets.shape[0])
    items = kernel.grid(("row", rows, 1), ("column", columns, width))
    kernel.launch("ops/movement/scatter.cl", items, combine=scatter.combine)
