"""Summed-area tables."""

from collections.abc import Sequence

from clarinet.ir.primitives import Accumulate, Integrate
from clarinet.ir.types import ceil_div, round_up
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.reduction.scan import emit_accumulate
from clarinet.symbolic import is_static, simplified

# Each band adds up the sums of all those above it.
_BANDS_FOR_A_UNIT, _MOST_BANDS = 4, 32


def emit_integrate(
    emitter: Emitter, integrate: Integrate, inputs: Sequence[Operand], result: Result
) -> None:
    """A CPU writes the table once, in bands of rows. A GPU needs the many items of two scans."""
    (height, width, channels), profile = result.shape, emitter.profile
    x, lanes, line = inputs[0], profile.vector_width, width * channels
    if not (profile.runs_items_in_turn and is_static(channels) and channels <= lanes):
        columns = Operand.fresh((1, height, line), integrate.sum_type)
        down = Accumulate("add", integrate.sum_type)
        emit_accumulate(emitter, down, [x.reshaped(1, height, line)], Result.plain(columns))
        emit_accumulate(emitter, Accumulate("add"), [columns.reshaped(*result.shape)], result)
        return

    bands = min(profile.compute_units * _BANDS_FOR_A_UNIT, _MOST_BANDS)
    of_bands, running = (
        Operand.fresh((bands, round_up(line, lanes)), integrate.sum_type) for _ in range(2)
    )
    for step, items in ("sum", bands - 1), ("scan", bands):
        kernel = KernelBuilder(emitter)
        kernel.input("x", x.reshaped(height, line), lanes, integrate.sum_type)
        kernel.scratch("columns", of_bands if step == "sum" else running)
        if step == "scan":
            kernel.input("of_bands", of_bands, lanes)
            kernel.output(result.reshaped(height, line), lanes)
        kernel.extent("height", height)
        kernel.extent("line", line)
        kernel.extent("band_height", ceil_div(height, bands))
        kernel.launch(
            "ops/image/integral.cl",
            items,
            1,
            has_independent_items=True,
            step=step,
            channels=simplified(channels),
        )
