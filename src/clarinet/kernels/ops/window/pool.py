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
    kernel = KernelBuilder(emitter)
    width = emitter.line_width(x.shape[-1])
    kernel.input("x", x, width, pool.sum_type)
    kernel.output(result, width)
    window = declare_window(kernel, pool.window, x.shape[1:-1])
    counted = tuple(
        (kernel.number(f"first_counted{i}", -before), kernel.number(f"counted_after{i}", after))
        for i, (before, after) in enumerate(pool.counted_padding)
    )
    kernel.launch(
        "ops/window/pool.cl",
        kernel.grid(*pixel_axes(result.shape), ("channel", x.shape[-1], width)),
        window=window,
        kind=pool.kind,
        counted=counted,
        lowest=printing.number(neutral_element("max", x.dtype), x.dtype),
    )
