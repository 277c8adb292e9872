"""Pooling."""

import math
from collections.abc import Sequence

from clarinet.ir.primitives import Pool
from clarinet.ir.primitives.reduction import neutral_element
from clarinet.kernels.codegen import printing
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.part import Part
from clarinet.kernels.ops.prologue import as_prologue, choose_prologue
from clarinet.kernels.ops.window.sliding import declare_window, pixel_axes
from clarinet.symbolic import is_static, typical

_PIXELS_IN_A_RUN = 8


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
    kernel = KernelBuilder(emitter)
    width = emitter.line_width(x.shape[-1])
    kernel.input("x", x, width, pool.sum_type)
    kernel.output(result, width)
    window = declare_window(kernel, pool.window, x.shape[1:-1])
    counted = tuple(
        (kernel.number(f"first_counted{i}", -before), kernel.number(f"counted_after{i}", after))
        for i, (before, after) in enumerate(pool.counted_padding)
    )
    *axes, (last, length, _) = pixel_axes(result.shape)
    # Dividing by arguments, to find a pixel's coordinates, would take a CPU as long as pooling.
    in_runs = emitter.profile.runs_items_in_turn and not is_static(*result.shape[1:])
    axes.append(("first", length, _PIXELS_IN_A_RUN) if in_runs else (last, length, 1))
    kernel.launch(
        "ops/window/pool.cl",
        kernel.grid(*axes, ("channel", x.shape[-1], width)),
        run=_PIXELS_IN_A_RUN if in_runs else 1,
        row_length=kernel.number("row_length", length) if in_runs else None,
        window=window,
        prologue=prologue and kernel.epilogue("prior", prologue, width),
        kind=pool.kind,
        counted=counted,
        lowest=printing.number(neutral_element("max", x.dtype), x.dtype),
    )
