"""Sorting, and selecting the top k."""

from collections.abc import Sequence
from dataclasses import replace

from clarinet.ir.primitives import Sort
from clarinet.ir.primitives.reduction import neutral_element
from clarinet.ir.types import INT32, ceil_div
from clarinet.kernels.codegen import printing
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result

# How many sorted runs a pass merges into one. In the first, each is a single element.
_FIRST_FAN_IN, _FAN_IN = 16, 4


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
            "ops/selection/merge_sort.cl",
            kernel.grid(("row", rows, 1), ("own", ceil_div(length, run), 1), ("place", kept, 1)),
            fan_in=fan_in,
            is_first=positions is None,
            lowest=printing.number(neutral_element("max", x.dtype), x.dtype),
        )
        run, positions = run * fan_in, target.destination
