"""Pooling."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from clarinet.ir.primitives import Pool, Window
from clarinet.ir.primitives.reduction import neutral_element
from clarinet.ir.types import ceil_div
from clarinet.kernels.codegen import printing
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.part import Part
from clarinet.kernels.ops.prologue import as_prologue, choose_prologue
from clarinet.kernels.ops.window.sliding import declare_window, pixel_axes
from clarinet.symbolic import Extent, is_static, simplified, typical

_PIXELS_IN_A_RUN, _PIXELS_IN_A_LINE = 8, 128
# A work-item keeps the inputs for its line, which have to stay in the nearest cache.
_MOST_INPUTS_OF_A_LINE = 2048


def try_pool_with_prologue(emitter: Emitter, first: Part, second: Part) -> bool:
    window = second.primitive.window
    repeats = typical(math.prod(window.size)) / typical(math.prod(window.stride))
    found = as_prologue(first.result, second.inputs[0].index_map)
    if not found or not choose_prologue(emitter, found[1], repeats, len(found[1].operands)):
        return False
    emit_pool(emitter, second.primitive, found[:1], second.result, found[1])
    return True


def emit_pool(
    emitter: Emitter,
    pool: Pool,
    inputs: Sequence[Operand],
    result: Result,
    prologue: Result | None = None,
) -> None:
    (x,) = inputs
    if prologue is None and _is_better_separated(emitter, pool, x):
        rows = Operand.fresh((*x.shape[:2], *result.shape[2:]), x.dtype)
        emit_pool(emitter, _along(pool, 1), [x], Result.plain(rows))
        emit_pool(emitter, _along(pool, 0), [rows], result)
        return
    kernel = KernelBuilder(emitter, may_merge=True)
    counted = tuple(
        (kernel.number(f"first_counted{i}", -before), kernel.number(f"counted_after{i}", after))
        for i, (before, after) in enumerate(pool.counted_padding)
    )
    launch = partial(
        kernel.launch,
        window=declare_window(kernel, pool.window, x.shape[1:-1]),
        kind=pool.kind,
        counted=counted,
        lowest=printing.number(neutral_element("max", x.dtype), x.dtype),
    )
    *axes, (last, length, _) = pixel_axes(result.shape)
    if prologue is None and _goes_along_lines(emitter, pool.window, x, length):
        width, order = emitter.profile.vector_width, (0, len(axes) + 1, *range(1, len(axes) + 1))
        kernel.input("x", x.transposed(*order), width, pool.sum_type)
        kernel.output(result.rearranged(lambda y: y.transposed(*order)), width)
        kernel.extent("row_length", length)
        axes.insert(1, ("channel", x.shape[-1], 1))
        launch(
            "ops/window/pool_lines.cl",
            kernel.grid(*axes, ("first", length, _PIXELS_IN_A_LINE)),
            run=_PIXELS_IN_A_LINE,
            span=simplified(pool.window.span[-1]),
            vectors=ceil_div(_inputs_of_a_line(pool.window), width) + 1,
        )
        return

    width = emitter.line_width(x.shape[-1])
    kernel.input("x", x, width, pool.sum_type)
    kernel.output(result, width)
    # Dividing by arguments, to find a pixel's coordinates, would take a CPU as long as pooling.
    in_runs = emitter.profile.runs_items_in_turn and not is_static(*result.shape[1:])
    axes.append(("first", length, _PIXELS_IN_A_RUN) if in_runs else (last, length, 1))
    launch(
        "ops/window/pool.cl",
        kernel.grid(*axes, ("channel", x.shape[-1], width)),
        run=_PIXELS_IN_A_RUN if in_runs else 1,
        row_length=kernel.number("row_length", length) if in_runs else None,
        prologue=prologue and kernel.epilogue("prior", prologue, width),
    )


def _is_better_separated(emitter: Emitter, pool: Pool, x: Operand) -> bool:
    """Whether a CPU should take the maxima of the window's rows first, which windows share."""
    size, stride = pool.window.size, pool.window.stride
    is_plain = pool.kind == "max" and len(size) == 2 and is_static(*size, *stride)
    if not (emitter.profile.runs_items_in_turn and is_plain and x.index_map.is_contiguous(-1)):
        return False
    return 2 * (stride[0] * size[1] + size[0]) < size[0] * size[1]


def _along(pool: Pool, axis: int) -> Pool:
    def kept(values: Sequence[Any], neutral: object) -> tuple[Any, ...]:
        return tuple(x if i == axis else neutral for i, x in enumerate(values))

    old = pool.window
    size, stride, dilation = (kept(x, 1) for x in (old.size, old.stride, old.dilation))
    return replace(pool, window=Window(size, stride, dilation, kept(old.padding, (0, 0))))


def _goes_along_lines(emitter: Emitter, window: Window, x: Operand, outputs: Extent) -> bool:
    """Whether a CPU's vectors should, since it is a line's pixels that lie side by side."""
    return (
        emitter.profile.runs_items_in_turn
        and x.index_map.is_contiguous(-2)
        and typical(outputs) >= emitter.profile.vector_width
        and is_static(window.size[-1], window.stride[-1], window.dilation[-1])
        and _inputs_of_a_line(window) <= _MOST_INPUTS_OF_A_LINE
    )


def _inputs_of_a_line(window: Window) -> int:
    return simplified((_PIXELS_IN_A_LINE - 1) * window.stride[-1] + window.span[-1])
