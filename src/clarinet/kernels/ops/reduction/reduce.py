"""Sums, means, products and extremes."""

import math
from collections.abc import Sequence
from dataclasses import replace

from clarinet.ir.primitives import Reduce
from clarinet.ir.primitives.reduction import COMBINING_OPERATION, neutral_element
from clarinet.ir.types import ceil_div, compute_type
from clarinet.kernels.codegen import printing
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.part import Part
from clarinet.kernels.ops.prologue import as_prologue, choose_prologue
from clarinet.kernels.ops.reduction.cooperative import (
    choose_parts,
    cooperating_items,
    group_size_for,
)
from clarinet.symbolic import is_multiple, is_static, surely_at_most, surely_equal


def try_reduce_with_prologue(emitter: Emitter, first: Part, second: Part) -> bool:
    found = as_prologue(first.result, second.inputs[0].index_map)
    if not found or not choose_prologue(emitter, found[1], repeats=1):
        return False
    emit_reduce(emitter, second.primitive, found[:1], second.result, found[1])
    return True


def emit_reduce(
    emitter: Emitter,
    reduce: Reduce,
    inputs: Sequence[Operand],
    result: Result,
    prologue: Result | None = None,
) -> None:
    """Only one that keeps the last axis takes a `prologue`."""
    (x,) = inputs
    last = max(reduce.axes)
    kept = [axis for axis in range(last) if axis not in reduce.axes]
    rows = math.prod(x.shape[axis] for axis in kept)
    length = math.prod(x.shape[axis] for axis in reduce.axes)
    columns = math.prod(x.shape[last + 1 :])
    order = *kept, *sorted(reduce.axes), *range(last + 1, len(x.shape))
    x = x.transposed(*order)
    prologue = prologue and prologue.rearranged(lambda y: y.transposed(*order))

    along_rows = surely_equal(columns, 1)
    width = emitter.vector_width(length if along_rows else columns)
    if along_rows and emitter.profile.runs_items_in_turn and not is_static(length):
        width = printing.BYTES_IN_A_VECTOR if x.dtype.itemsize == 1 else width
    vectors = 1 if along_rows else ceil_div(columns, width)
    steps = ceil_div(length, width) if along_rows else length
    items_per_task = cooperating_items(emitter, rows * vectors, steps, vectors)
    # Integers are divided only once, as a whole sum.
    may_split = x.dtype.kind == "f" and (not along_rows or is_multiple(length, width))
    if may_split and (parts := choose_parts(emitter, rows * vectors, steps, items_per_task)) > 1:
        shape = rows * parts, length // parts, columns
        partials = Operand.fresh((rows, parts, columns), compute_type(x.dtype))
        over_the_middle = replace(reduce, axes=(1,))
        prologue = prologue and prologue.reshaped(*shape)
        emit_reduce(
            emitter, over_the_middle, [x.reshaped(*shape)], Result.plain(partials), prologue
        )
        emit_reduce(emitter, over_the_middle, [partials], result)
        return

    kernel = KernelBuilder(emitter)
    if along_rows:
        kernel.input("x", x.reshaped(rows, length), width, reduce.sum_type)
        kernel.output(result.reshaped(rows, 1))
    else:
        kernel.input("x", x.reshaped(rows, length, columns), width, reduce.sum_type)
        kernel.output(result.reshaped(rows, columns), width)
    kernel.extent("length", length)
    kernel.extent("vectors", vectors)
    kernel.extent("tasks", rows * vectors)
    kernel.launch(
        "ops/reduction/reduce.cl",
        rows * vectors * items_per_task,
        group_size_for(emitter, length),
        has_independent_items=items_per_task == 1,
        items_per_task=items_per_task,
        along_rows=along_rows,
        prologue=prologue
        and kernel.epilogue("prior", prologue.reshaped(rows, length, columns), width),
        combine=COMBINING_OPERATION[reduce.kind],
        neutral=printing.number(neutral_element(reduce.kind, x.dtype), x.dtype),
        is_mean=reduce.kind == "mean",
        may_trap=x.dtype.kind != "f" and not surely_at_most(1, length),
    )
