"""Pooling."""

from collections.abc import Sequence

from clarinet.ir.primitives import Pool
from clarinet.ir.primitives.reduction import neutral_element
from clarinet.kernels.codegen import printing
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.window.sliding import declare_window, pixel_axes


def emit_pool(emitter: Emitter, pool: Pool, inputs: Sequence[Operand], result: Result) -> None:
    (x,) = inputs
    kernel = KernelBuilder(emitter, rows_are_fixed=True)
    width = emitter.line_width(x.shape[-1])
    kernel.input("x", x, width, pool.sum_type)
    kernel.output(result, width)
    declare_window(kernel, pool.window, x.shape[1:-1])
    kernel.launch(
        "ops/window/pool.cl",
        kernel.grid(*pixel_axes(result.shape), ("channel", x.shape[-1], width)),
        window=pool.window,
        kind=pool.kind,
        counted=pool.counted_padding,
        lowest=printing.number(neutral_element("max", x.dtype), x.dtype),
    )
