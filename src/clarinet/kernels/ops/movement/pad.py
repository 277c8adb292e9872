"""Padding, of a tensor or of a map's result."""

from collections.abc import Sequence

from clarinet.ir.primitives import Pad
from clarinet.ir.types import BOOL
from clarinet.kernels.codegen import printing
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.elementwise.transposing import cover_coalesced
from clarinet.symbolic import surely_equal, typical

_VECTORS_IN_A_SHIFTED_ROW = 4


def emit_pad(emitter: Emitter, pad: Pad, inputs: Sequence[Operand], result: Result) -> None:
    (x,) = inputs
    before, after = pad.padding[-1]
    rows_stay_aligned = surely_equal(before, 0) and (
        surely_equal(after, 0) or pad.mode == "constant"
    )
    # A CPU reads a vector from anywhere, and has only those at a row's ends to piece together.
    is_shifted = (
        not rows_stay_aligned
        and emitter.profile.runs_items_in_turn
        and x.index_map.is_contiguous(-1)
        and x.dtype != BOOL
        and typical(x.shape[-1]) >= _VECTORS_IN_A_SHIFTED_ROW * emitter.profile.vector_width
    )
    width = emitter.vector_width(result.shape[-1]) if rows_stay_aligned or is_shifted else 1
    kernel = KernelBuilder(emitter, may_merge=True)
    kernel.input("x", x, width, is_shifted=is_shifted)
    kernel.extents("extent", x.shape)
    kernel.extents("before", [before for before, _ in pad.padding])
    kernel.output(result, width)
    kernel.launch(
        "ops/movement/pad.cl",
        cover_coalesced(emitter, kernel, result.shape, width, (x, result.destination)),
        rank=len(x.shape),
        padded=tuple(axis for axis, x in enumerate(pad.padding) if not surely_equal(x, (0, 0))),
        mode=pad.mode,
        is_shifted=is_shifted,
        value=printing.number(pad.value, x.dtype),
        filled=printing.splat(pad.value, x.dtype, width),
    )


def emit_padded_map(emitter: Emitter, pad: Pad, source: Result, destination: Operand) -> None:
    """The map `source`, written with a constant padding into `destination` and not its own.

    That has pixels of one vector each.
    """
    kernel, width = KernelBuilder(emitter), int(destination.shape[-1])
    kernel.epilogue("source", source, 1)
    kernel.extents("extent", source.shape)
    kernel.extents("before", [before for before, _ in pad.padding])
    items = kernel.cover_output(Result.plain(destination), width)
    kernel.launch(
        "ops/movement/padded_map.cl",
        items,
        rank=len(source.shape),
        channels=int(source.shape[-1]),
        type=printing.register_type(destination.dtype, width),
        filled=printing.splat(pad.value, destination.dtype, width),
    )
