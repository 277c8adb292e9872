"""Sorting, and selecting the top k."""

from collections.abc import Sequence

from clarinet.ir.index_map import IndexMap
from clarinet.ir.limits import MOST_ELEMENTS
from clarinet.ir.primitives import Sort
from clarinet.ir.primitives.reduction import neutral_element
from clarinet.ir.types import INT32, ceil_div
from clarinet.kernels.codegen import printing
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result, Storage
from clarinet.symbolic import Extent, indicator, is_static, minimum, surely_at_most

# How many sorted runs a pass merges into one. In the first, each is a single element.
_FIRST_FAN_IN, _FAN_IN = 16, 4


def emit_sort(emitter: Emitter, sort: Sort, inputs: Sequence[Operand], result: Result) -> None:
    """A merge sort of positions, in which a run keeps only as many as are wanted in the end."""
    (x,) = inputs
    rows, length = x.shape
    if not is_static(length):
        _sort_any_length(emitter, x, sort.count, result)
        return
    run, positions = 1, None
    while positions is None or run < length:
        longer = run * _fan_in(positions)
        groups = ceil_div(length, longer)
        target = Operand.fresh((rows, groups * minimum(longer, sort.count)), INT32)
        _merge(
            emitter, x, sort.count, positions, run, Result.plain(target) if groups > 1 else result
        )
        run, positions = longer, target


def _sort_any_length(emitter: Emitter, x: Operand, count: Extent, result: Result) -> None:
    """There are passes for the greatest length, and formulas switch off those that it can spare.

    They go back and forth between the halves of one storage.
    """
    length, size = x.shape[1], x.index_map.size
    both = Storage(2 * size, INT32)

    def half(number: Extent) -> Operand:
        return Operand(both, IndexMap.strided(x.shape, (length, 1), number % 2 * size))

    _merge(emitter, x, count, None, 1, Result.plain(half(0)))
    passes = passes_run = 0
    run = last_run = _FIRST_FAN_IN
    while (longer := run * _FAN_IN) < MOST_ELEMENTS and not surely_at_most(length, longer):
        is_needed = indicator(length - longer)
        _merge(emitter, x, count, half(passes), run, Result.plain(half(passes + 1)), is_needed)
        passes_run, last_run = passes_run + is_needed, last_run + is_needed * (longer - run)
        passes, run = passes + 1, longer
    _merge(emitter, x, count, half(passes_run), last_run, result)


def _merge(
    emitter: Emitter,
    x: Operand,
    count: Extent,
    positions: Operand | None,
    run: Extent,
    target: Result,
    is_needed: Extent = 1,
) -> None:
    """One pass, over sorted runs that each stand for `run` elements."""
    (rows, length), fan_in = x.shape, _fan_in(positions)
    kept, merged = minimum(run, count), minimum(run * fan_in, count)
    kernel = KernelBuilder(emitter, is_generic=True)  # One for all passes.
    kernel.input("x", x)
    if positions is not None:
        kernel.input("positions", positions)
    kernel.output(target)
    for name, extent in {"length": length, "run": run, "kept": kept, "merged": merged}.items():
        kernel.extent(name, extent)
    kernel.extent("runs", runs := ceil_div(length, run))
    items = kernel.grid(("row", rows, 1), ("own", runs, 1), ("place", kept, 1))
    kernel.launch(
        "ops/selection/merge_sort.cl",
        items * is_needed,
        fan_in=fan_in,
        is_first=positions is None,
        lowest=printing.number(neutral_element("max", x.dtype), x.dtype),
    )


def _fan_in(positions: Operand | None) -> int:
    return _FIRST_FAN_IN if positions is None else _FAN_IN
