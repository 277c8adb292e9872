"""Writing rows at positions that come from data, into a copy or in place."""

import math
from collections.abc import Sequence

from clarinet.ir.primitives import Update
from clarinet.kernels.codegen import layout, printing
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.symbolic import Extent


def emit_update(
    emitter: Emitter, update: Update, inputs: Sequence[Operand], result: Result
) -> None:
    base, rows = (_in_rows(x, update.axis) for x in inputs[:2])
    result = result.rearranged(lambda x: _in_rows(x, update.axis))
    kernel, width = KernelBuilder(emitter), emitter.vector_width(rows.shape[-1])
    kernel.input("base", rows if base.index_map.is_empty else base, width)
    kernel.input("rows", rows, width)
    kernel.input("starts", inputs[2])
    kernel.output(result, width)
    kernel.extent("kept", base.shape[2])
    kernel.extent("count", rows.shape[2])
    kernel.launch(
        "ops/movement/update.cl",
        _grid(kernel, result.destination, width),
        truncates=update.truncates,
        zero=printing.splat(0, rows.dtype, width),
    )


def emit_update_in_place(
    emitter: Emitter, update: Update, inputs: Sequence[Operand], header: Operand, saved: Operand
) -> None:
    """The first input is the result's place. `saved` has the shape of the new rows."""
    cache, rows, saved = (_in_rows(x, update.axis) for x in (*inputs[:2], saved))
    kernel, width = KernelBuilder(emitter), emitter.vector_width(rows.shape[-1])
    kernel.destination("cache", cache, width)
    kernel.destination("saved", saved, width)
    kernel.scratch("header", header)
    kernel.input("rows", rows, width)
    kernel.input("starts", inputs[2])
    kernel.extent("length", cache.shape[2])
    kernel.extent("count", rows.shape[2])
    kernel.launch(
        "ops/movement/update_in_place.cl",
        _grid(kernel, rows, width),
        truncates=update.truncates,
        zero=printing.splat(0, rows.dtype, width),
        permit=layout.PERMIT,
        start=layout.START,
        updates=layout.UPDATES,
        copied=layout.COPIED,
    )


def _in_rows(x: Operand, axis: int) -> Operand:
    """As (item, head, row, column)."""
    shape = x.shape
    return x.reshaped(shape[0], math.prod(shape[1:axis]), shape[axis], math.prod(shape[axis + 1 :]))


def _grid(kernel: KernelBuilder, x: Operand, width: int) -> Extent:
    names = "item", "head", "row", "column"
    return kernel.grid(*zip(names, x.shape, (1, 1, 1, width), strict=True))
