"""Kernels that go through their input in order: scans, scatters and selections."""

from collections.abc import Sequence

from clarinet.ir.primitives import Best, CumulativeSum, Scatter
from clarinet.ir.primitives.reduction import neutral_element
from clarinet.ir.types import FLOAT32, INT32
from clarinet.kernels import printing
from clarinet.kernels.builder import Emitter, KernelBuilder
from clarinet.kernels.operands import Operand, Result
from clarinet.kernels.reduction import team_size


def emit_cumulative_sum(
    emitter: Emitter, _: CumulativeSum, inputs: Sequence[Operand], result: Result
) -> None:
    rows, length, columns = result.shape
    width = emitter.vector_width(columns)
    kernel = KernelBuilder(emitter)
    kernel.input("x", inputs[0], width)
    kernel.output(result, width)
    kernel.extent("length", length)
    kernel.launch("cumulative_sum", kernel.grid(("row", rows, 1), ("column", columns, width)))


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
    kernel.launch("scatter", items, combine=scatter.combine)


def emit_best(emitter: Emitter, best: Best, inputs: Sequence[Operand], result: Result) -> None:
    scores, *boxes = inputs
    rows, length = scores.shape
    team = team_size(emitter, rows, length, neighbours=1)
    kernel = KernelBuilder(emitter)
    kernel.input("x", scores)
    if boxes:
        kernel.input("boxes", boxes[0], 4)
    kernel.output(result)
    kernel.extent("tasks", rows)
    kernel.extent("length", length)
    kernel.launch(
        "best",
        rows * team,
        team_size=team,
        count=best.count,
        int32=INT32,
        overlap=best.overlap is not None and printing.number(best.overlap, FLOAT32),
        lowest=printing.number(neutral_element("max", scores.dtype), scores.dtype),
    )
