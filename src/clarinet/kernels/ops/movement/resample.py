"""Resampling, by tables of positions and weights."""

from collections.abc import Sequence

from clarinet.ir.primitives import Resample
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.symbolic import is_static

# More taps than this come from a scale, and so differ from one input shape to the next.
_MOST_FIXED_TAPS = 4


def emit_resample(
    emitter: Emitter, resample: Resample, inputs: Sequence[Operand], result: Result
) -> None:
    x, *tables = inputs
    rank = len(x.shape)
    width = 1 if rank - 1 in resample.axes else emitter.vector_width(x.shape[-1])
    kernel = KernelBuilder(emitter)
    is_exact = x.dtype.kind != "f"
    kernel.input("x", x, width, tables[-1].dtype if is_exact else None)
    filters = {
        axis: (
            taps
            if is_static(taps := positions.shape[1]) and taps <= _MOST_FIXED_TAPS
            else kernel.extent(f"taps{axis}", taps),
            kernel.input(f"positions{axis}", positions),
            kernel.input(f"weights{axis}", weights),
        )
        for axis, positions, weights in zip(resample.axes, tables[::2], tables[1::2], strict=True)
    }
    kernel.launch(
        "ops/movement/resample.cl",
        kernel.cover_output(result, width),
        rank=rank,
        by_axis=tuple(filters.items()),
        is_exact=is_exact,
    )
