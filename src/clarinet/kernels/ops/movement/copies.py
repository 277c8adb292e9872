"""Copies, for kernels that cannot read an operand where it lies."""

from collections.abc import Sequence
from dataclasses import replace

from clarinet.ir.expression import Expression
from clarinet.ir.index_map import Digit, IndexMap
from clarinet.ir.primitives import Map, Pad, Reinterpret
from clarinet.ir.tensor import apply
from clarinet.ir.types import FLOAT16, FLOAT32, UINT32, DType, TensorType
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result, Storage
from clarinet.kernels.ops.elementwise.map import emit_map, emit_maps, has_rows_like_pixels
from clarinet.kernels.ops.movement.pad import emit_pad

# Each takes two buffers as arguments.
_COPIES_IN_A_LAUNCH = 6


def emit_copy(emitter: Emitter, source: Operand, destination: Operand) -> None:
    if not emitter.profile.supports(source.dtype):
        source, destination = _in_words(source), _in_words(destination)
    if not source.index_map.is_empty:
        emit_map(emitter, Result(destination, Expression.identity(source.dtype), (source,)))


def emit_copies(emitter: Emitter, pairs: Sequence[tuple[Operand, Operand]]) -> None:
    """From each source to its destination, in any order. On a GPU, several share a launch."""
    together, can_share = [], len(pairs) > 1 and not emitter.profile.runs_items_in_turn
    for source, destination in pairs:
        result = Result(destination, Expression.identity(source.dtype), (source,))
        if can_share and not source.index_map.is_empty and not has_rows_like_pixels(result):
            together.append(result)
        else:
            emit_copy(emitter, source, destination)
    for start in range(0, len(together), _COPIES_IN_A_LAUNCH):
        emit_maps(emitter, together[start : start + _COPIES_IN_A_LAUNCH])


def emit_reinterpret(
    emitter: Emitter, reinterpret: Reinterpret, inputs: Sequence[Operand], result: Result
) -> None:
    emit_copy(emitter, _in_words(inputs[0]), _in_words(result.destination))


def _in_words(x: Operand) -> Operand:
    """All of `x`, whose elements have 32 or 64 bits, as one row of 32-bit words."""
    words = _word_map(x.index_map, x.dtype.itemsize // UINT32.itemsize)
    return replace(x, index_map=words, read_as=UINT32)


def _word_map(index_map: IndexMap, per_element: int) -> IndexMap:
    digits = (Digit(extent, stride * per_element) for extent, stride in index_map.digits)
    words = IndexMap(((*digits, Digit(per_element, 1)),), index_map.offset * per_element)
    flat = words.reshaped((words.size,))
    return flat.of(_word_map(index_map.base, per_element)) if index_map.base else flat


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
