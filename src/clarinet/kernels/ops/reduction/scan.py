"""Prefix sums and products."""

from collections.abc import Sequence

from clarinet.ir.primitives import Accumulate
from clarinet.ir.types import ceil_div
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.reduction.cooperative import cooperating_items
from clarinet.symbolic import surely_at_most, surely_equal

# A CPU fetches ahead only along a row, so it sums this many columns side by side.
_VECTORS_IN_A_SPAN = 16
_SHORTEST_CHUNK = 4


def emit_accumulate(
    emitter: Emitter, accumulate: Accumulate, inputs: Sequence[Operand], result: Result
) -> None:
    rows, length, columns = result.shape
    width = emitter.vector_width(columns)
    kernel = KernelBuilder(emitter)
    kernel.input("x", inputs[0], width, accumulate.sum_type)
    kernel.output(result, width)
    is_wide = not surely_at_most(columns, width)
    span = _VECTORS_IN_A_SPAN if emitter.profile.runs_items_in_turn and is_wide else 1
    spans = ceil_div(columns, span * width)
    items_per_task = cooperating_items(emitter, rows * spans, length // _SHORTEST_CHUNK, spans)
    ranks_adjacent = surely_equal(spans, 1)
    for name, n in {
        "length": length,
        "columns": columns,
        "spans": spans,
        # Where ranks lie side by side, only short chunks make whole cache lines together.
        "chunk": _SHORTEST_CHUNK if ranks_adjacent else ceil_div(length, items_per_task),
        "tasks": rows * spans,
    }.items():
        kernel.extent(name, n)
    kernel.launch(
        "ops/reduction/scan.cl",
        rows * spans * items_per_task,
        emitter.profile.tile_group_size if emitter.profile.runs_items_in_turn else 0,
        combine=accumulate.operation,
        has_independent_items=items_per_task == 1,
        items_per_task=items_per_task,
        ranks_adjacent=ranks_adjacent,
        span=span,
    )
