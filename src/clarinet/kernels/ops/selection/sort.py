"""Sorting, and selecting the top k: which algorithm takes which rows."""

from collections.abc import Sequence

from clarinet.ir.primitives import Sort
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.selection.entries import Entries
from clarinet.kernels.ops.selection.heap import emit_heap_select
from clarinet.kernels.ops.selection.radix import (
    emit_radix_select,
    emit_radix_sort,
    items_per_block,
)
from clarinet.symbolic import Extent, indicator, is_static, surely_at_most, surely_equal, typical

# A rank sort takes quadratic time, but only one launch, which a GPU spreads over all its lanes.
_LONGEST_RANKED_IN_TURN, _LONGEST_RANKED = 128, 512
# Selecting pays if it leaves at most one element in so many.
_LEAST_THINNING = 8
# No more than these are taken for a few, of a row whose length only a run will tell.
_FEW = 1024


def emit_sort(emitter: Emitter, sort: Sort, inputs: Sequence[Operand], result: Result) -> None:
    (x,) = inputs
    length, count = x.shape[1], sort.count
    wants_few = typical(count) * _LEAST_THINNING <= typical(length) or (
        not is_static(length) and surely_at_most(count, _FEW)
    )
    if not wants_few or surely_at_most(length, _longest_ranked(emitter)):
        emit_full_sort(emitter, Entries(x), result)
    elif items_per_block(emitter.profile) == 1:
        emit_heap_select(emitter, x, result)
    else:
        emit_full_sort(emitter, emit_radix_select(emitter, Entries(x), count), result)


def emit_full_sort(emitter: Emitter, source: Entries, result: Result, digits: int = 0) -> None:
    """If the length is symbolic, both sorts are emitted, and a formula switches one off.

    The keys differ only in their lowest `digits` bytes, if those are given.
    """
    is_long = indicator(source.values.shape[1] - _longest_ranked(emitter))
    if not surely_equal(is_long, 1):
        _emit_rank_sort(emitter, source, result, 1 - is_long)
    if not surely_equal(is_long, 0):
        emit_radix_sort(emitter, source, result, is_long, digits)


def _longest_ranked(emitter: Emitter) -> int:
    return _LONGEST_RANKED_IN_TURN if emitter.profile.runs_items_in_turn else _LONGEST_RANKED


def _emit_rank_sort(emitter: Emitter, source: Entries, result: Result, is_needed: Extent) -> None:
    rows, length = source.values.shape
    width = emitter.line_width(length) if emitter.profile.runs_items_in_turn else 1
    kernel = KernelBuilder(emitter)
    source.read_by(kernel, width)
    kernel.output(result)
    kernel.extent("count", result.shape[1])
    items = kernel.grid(("row", rows, 1), ("first", length, width))
    kernel.launch("ops/selection/rank_sort.cl", items * is_needed)
