"""Writing rows at positions that come from data, into a copy or in place."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from clarinet.ir.primitives import Update
from clarinet.kernels.codegen import layout, printing
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.symbolic import Extent, surely_equal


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


class InPlaceUpdate(NamedTuple):
    update: Update
    cache: Operand
    rows: Operand
    starts: Operand
    header: Operand
    saved: Operand
    """The undo log, which has the shape of `rows`."""

    def can_join(self, other: "InPlaceUpdate") -> bool:
        """Whether one launch serves both, as it does a layer's keys and values."""
        mine, others = (
            (x.update.axis, x.update.truncates, x.starts, x.cache.dtype) for x in (self, other)
        )
        shapes = ((*x.cache.shape, *x.rows.shape) for x in (self, other))
        return mine == others and surely_equal(*shapes)


def emit_updates_in_place(emitter: Emitter, updates: Sequence[InPlaceUpdate]) -> None:
    kernel, caches = KernelBuilder(emitter), []
    for i, (update, cache, rows, _, header, saved) in enumerate(updates):
        cache, rows, saved = (_in_rows(x, update.axis) for x in (cache, rows, saved))
        width = emitter.vector_width(rows.shape[-1])
        caches.append(
            (
                kernel.destination(f"cache{i}", cache, width),
                kernel.input(f"rows{i}", rows, width),
                kernel.destination(f"header{i}", header, 1),
                kernel.destination(f"saved{i}", saved, width),
            )
        )
    kernel.input("starts", updates[0].starts)
    kernel.extent("length", cache.shape[2])
    kernel.extent("count", rows.shape[2])
    kernel.launch(
        "ops/movement/update_in_place.cl",
        _grid(kernel, rows, width),
        caches=tuple(caches),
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
