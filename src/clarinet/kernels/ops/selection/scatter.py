"""Scattering in linear time. Each row takes its updates in order, so results repeat."""

from collections.abc import Sequence
from dataclasses import replace

from clarinet.ir.expression import Expression
from clarinet.ir.primitives import Scatter, Sort
from clarinet.ir.tensor import apply, as_tensor
from clarinet.ir.types import INT32, ceil_div, compute_type, round_up
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.elementwise.map import emit_map
from clarinet.kernels.ops.movement.copies import emit_copy
from clarinet.kernels.ops.selection.entries import Entries
from clarinet.kernels.ops.selection.sort import emit_full_sort
from clarinet.symbolic import Extent, is_static, simplified, surely_at_most, surely_equal

# Looking through so many for each row costs less than further launches do.
_FEW_UPDATES = 8


def emit_scatter(
    emitter: Emitter, scatter: Scatter, inputs: Sequence[Operand], result: Result
) -> None:
    emit = _emit_in_turn if emitter.profile.runs_items_in_turn else _emit_as_gather
    emit(emitter, scatter, inputs, result)


def _emit_in_turn(
    emitter: Emitter, scatter: Scatter, inputs: Sequence[Operand], result: Result
) -> None:
    base, targets, updates = inputs
    (rows, columns), dtype = result.shape, compute_type(base.dtype)
    is_final = result.epilogue == Expression.identity(dtype)
    matrix = result.destination if is_final else Operand.fresh(result.shape, dtype)

    # The vectors in which a single column is copied run along it.
    is_column = surely_equal(columns, 1)
    shape = (rows,) if is_column else (rows, columns)
    kernel, width = KernelBuilder(emitter), emitter.vector_width(shape[-1])
    kernel.input("base", base.reshaped(*shape), width)
    kernel.input("targets", targets, emitter.vector_width(targets.shape[0]))
    kernel.input("updates", updates, 1 if is_column else width)
    kernel.destination("out", matrix.reshaped(*shape), width)
    cores = emitter.profile.compute_units
    kernel.extent("length", targets.shape[0])
    kernel.extent("rows", rows)
    kernel.extent("columns", columns)
    kernel.extent("share", round_up(ceil_div(rows, cores), width if is_column else 1))
    kernel.launch(
        "ops/selection/scatter_in_turn.cl",
        cores,
        1,
        has_independent_items=True,
        combine=scatter.combine,
        is_column=is_column,
    )
    if not is_final:
        emit_map(emitter, replace(result, operands=(matrix, *result.operands)))


def _emit_as_gather(
    emitter: Emitter, scatter: Scatter, inputs: Sequence[Operand], result: Result
) -> None:
    base, targets, updates = inputs
    (rows, columns), (length,) = result.shape, targets.shape
    kernel, width = KernelBuilder(emitter), emitter.vector_width(columns)
    bits = simplified(rows).bit_length() if is_static(rows) else 31
    if not surely_at_most(length, _FEW_UPDATES):
        order = None if scatter.combine == "replace" else _grouped(emitter, targets, bits)
        kernel.input("claims", _claims(emitter, targets, order, rows))
        if order is not None:
            kernel.input("order", order)
    kernel.input("base", base, width)
    kernel.input("targets", targets)
    kernel.input("updates", updates, width)
    kernel.output(result, width)
    kernel.extent("length", length)
    items = kernel.grid(("row", rows, 1), ("column", columns, width))
    kernel.launch(
        "ops/selection/scatter.cl", items, combine=scatter.combine, sorted_bits=2**bits - 1
    )


def _grouped(emitter: Emitter, targets: Operand, bits: int) -> Operand:
    """The order of a stable sort of the updates, by at least so many low bits of their targets."""
    (length,) = targets.shape
    if (constant := targets.as_constant()) is not None:
        return Operand.constant(apply(Sort(length), constant[None])[0])
    order, digits = Operand.fresh((1, length), INT32), ceil_div(bits, 8)
    emit_full_sort(emitter, Entries(targets.reshaped(1, length)), Result.plain(order), digits)
    return order.reshaped(length)


def _claims(emitter: Emitter, targets: Operand, order: Operand | None, rows: Extent) -> Operand:
    """For each row, its first place in `order`, or without one its last update; -1 for none."""
    claims = Operand.fresh((rows,), INT32)
    emit_copy(emitter, Operand.constant(as_tensor([-1], INT32)).broadcast((rows,)), claims)
    kernel = KernelBuilder(emitter)
    kernel.input("targets", targets)
    if order is not None:
        kernel.input("order", order)
    kernel.scratch("claims", claims)
    kernel.extent("rows", rows)
    kernel.launch("ops/selection/scatter_claim.cl", kernel.grid(("i", targets.shape[0], 1)))
    return claims
