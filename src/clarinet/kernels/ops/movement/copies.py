"""Copies, for kernels that cannot read an operand where it lies."""

from clarinet.ir.expression import Expression
from clarinet.ir.index_map import IndexMap
from clarinet.ir.primitives import Map, Pad
from clarinet.ir.tensor import apply
from clarinet.ir.types import FLOAT16, FLOAT32, DType, TensorType
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result, Storage
from clarinet.kernels.ops.elementwise.map import emit_map
from clarinet.kernels.ops.movement.pad import emit_pad


def emit_copy(emitter: Emitter, source: Operand, destination: Operand) -> None:
    if not source.index_map.is_empty:
        emit_map(emitter, Result(destination, Expression.identity(source.dtype), (source,)))


def with_contiguous_rows(emitter: Emitter, x: Operand) -> Operand:
    """`x`, or a copy of it if its last axis is not contiguous."""
    if x.index_map.is_contiguous(-1):
        return x
    copy = Operand.fresh(x.shape, x.dtype)
    emit_copy(emitter, x, copy)
    return copy


def padded_copy(emitter: Emitter, x: Operand, pad: Pad, dtype: DType) -> Operand:
    """`x`, padded and converted, in row-major order. A constant's is made once, on loading."""
    conversion = Expression.conversion(x.dtype, dtype)
    if (x.dtype, dtype) == (FLOAT32, FLOAT16):
        conversion = Expression.identity(FLOAT32).stored_in_half()
    if pad.is_static and (constant := x.as_constant()) is not None:
        content = apply(pad, apply(Map(conversion), constant))
        return Operand(Storage(content.numel, dtype, content), IndexMap.dense(content.extents))
    (padded,) = pad.infer([TensorType(x.shape, dtype)])
    copy = Operand.fresh(padded.shape, dtype)
    emit_pad(emitter, pad, [x], Result(copy, conversion))
    return copy
