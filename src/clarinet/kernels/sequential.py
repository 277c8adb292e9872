"""Kernels that go through their input in order: scans, scatters and selections."""

from collections.abc import Sequence
from dataclasses import replace

from clarinet.ir.primitives import Accumulate, Scatter, Sort, Suppress
from clarinet.ir.primitives.reduction import neutral_element
from clarinet.ir.types import INT32, ceil_div
from clarinet.kernels import printing
from clarinet.kernels.builder import Emitter, KernelBuilder
from clarinet.kernels.operands import Operand, Result
from clarinet.kernels.reduction import ITEMS_PER_LINE, team_size

# How many sorted runs a pass merges into one. In the first, each is a single element.
_FIRST_FAN_IN, _FAN_IN = 16, 4
# A CPU fetches ahead only along a row, so it sums this many columns side by side.
_VECTORS_IN_A_SPAN = 16
_SHORTEST_STRETCH = 4


def emit_accumulate(
    emitter: Emitter, accumulate: Accumulate, inputs: Sequence[Operand], result: Result
) -> None:
    rows, length, columns = result.shape
    width = emitter.vector_width(columns)
    kernel = KernelBuilder(emitter)
    kernel.input("x", inputs[0], width, accumulate.sum_type)
    kernel.output(result, width)
    span = _VECTORS_IN_A_SPAN if emitter.profile.runs_items_in_turn and columns > width else 1
    spans = ceil_div(columns, span * width)
    team = team_size(emitter, rows * spans, length // _SHORTEST_STRETCH, min(spans, ITEMS_PER_LINE))
    for name, n in {
        "length": length,
        "columns": columns,
        "spans": spans,
        # Where members lie side by side, only short stretches make whole cache lines together.
        "stretch": _SHORTEST_STRETCH if spans == 1 else ceil_div(length, team),
        "tasks": rows * spans,
    }.items():
        kernel.extent(name, n)
    kernel.launch(
        "accumulate",
        rows * spans * team,
        emitter.profile.tile_group_size if emitter.profile.runs_items_in_turn else 0,
        combine=accumulate.operation,
        team_size=team,
        members_adjacent=spans == 1,
        span=span,
    )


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


def emit_sort(emitter: Emitter, sort: Sort, inputs: Sequence[Operand], result: Result) -> None:
    """A merge sort of positions, in which a run keeps only as many as are wanted in the end."""
    (x,) = inputs
    rows, length = x.shape
    run, positions = 1, None
    while positions is None or run < length:
        fan_in = _FIRST_FAN_IN if positions is None else _FAN_IN
        kept, merged = min(run, sort.count), min(run * fan_in, sort.count)
        groups = ceil_div(length, run * fan_in)
        target = Result.plain(Operand.fresh((rows, groups * merged), INT32))

        kernel = KernelBuilder(replace(emitter, variable_extents=True))  # One for all passes.
        kernel.input("x", x)
        if positions is not None:
            kernel.input("positions", positions)
        kernel.output(target if groups > 1 else result)
        for name, extent in {"length": length, "run": run, "kept": kept, "merged": merged}.items():
            kernel.extent(name, extent)
        kernel.launch(
            "merge",
            kernel.grid(("row", rows, 1), ("own", ceil_div(length, run), 1), ("place", kept, 1)),
            fan_in=fan_in,
            is_first=positions is None,
            lowest=printing.number(neutral_element("max", x.dtype), x.dtype),
        )
        run, positions = run * fan_in, target.destination


def emit_suppress(
    emitter: Emitter, suppress: Suppress, inputs: Sequence[Operand], result: Result
) -> None:
    scores, boxes, overlap = inputs
    rows, length = scores.shape
    team = team_size(emitter, 1, length, neighbours=1)
    kernel = KernelBuilder(emitter)
    kernel.input("x", scores)
    kernel.input("boxes", boxes, 4, is_padded=True)
    kernel.input("overlap", overlap.reshaped(1))
    kernel.scratch("left", Operand.fresh(scores.shape, scores.dtype))
    kernel.output(result)
    kernel.extent("tasks", rows)
    kernel.extent("length", length)
    kernel.extent("count", suppress.count)
    kernel.launch("suppress", rows * team, team, team_size=team, int32=INT32)
