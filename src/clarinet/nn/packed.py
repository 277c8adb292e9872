"""Products and gathers that read a constant matrix as it is stored, without making floats of it."""

from dataclasses import replace
from typing import NamedTuple

from clarinet.ir.expression import Expression
from clarinet.ir.packing import Packing
from clarinet.ir.primitives import (
    Dequantize,
    Map,
    Pack,
    QuantizedGather,
    QuantizedMatMul,
    Reinterpret,
)
from clarinet.ir.tensor import Tensor, apply, broadcast, unview, view
from clarinet.ir.types import FLOAT16, FLOAT32, UINT8

# With fewer elements, a matrix of whole bytes saves too little to make up for expanding it.
_FEWEST_IN_WHOLE_BYTES = 1 << 18
_CONVERSIONS = (
    Map(Expression.conversion(FLOAT16, FLOAT32)),
    Map(Expression.conversion(FLOAT32, FLOAT16)),
)


class _Stored(NamedTuple):
    packing: Packing
    parts: tuple[Tensor, ...]


def packed_product(x: Tensor, weights: Tensor, *, rounds_input: bool = False) -> Tensor | None:
    """``x @ weights``, if the columns of `weights` are the rows of a packed matrix."""
    if not x.ndim or weights.ndim != 2 or x.dtype not in (FLOAT16, FLOAT32):
        return None
    stored = _stored(weights.T) if weights.is_constant else None
    return stored and apply(QuantizedMatMul(stored.packing, rounds_input), x, *stored.parts)


def packed_rows(table: Tensor, indices: Tensor) -> Tensor | None:
    """The rows that a vector of integers names, if `table` is a packed matrix."""
    stored = _stored(table) if table.ndim == 2 and table.is_constant else None
    return stored and apply(QuantizedGather(stored.packing, table.dtype), indices, *stored.parts)


def _stored(matrix: Tensor) -> _Stored | None:
    if matrix.dtype not in (FLOAT16, FLOAT32) or not matrix.is_static or not matrix.size:
        return None
    source, index_map = unview(matrix)
    while source.node and source.node.primitive in _CONVERSIONS:
        (before,) = source.node.inputs
        if source.dtype == FLOAT16 and not _is_dequantized(unview(before)[0]):
            break  # It is where the numbers become halves.
        source, index_map = unview(view(before, index_map))
    stored = None
    if _is_dequantized(source):
        order = index_map.permutation_of(source.extents)
        stored = _oriented(source, order == (1, 0)) if order else None
    elif source.dtype == FLOAT16 != matrix.dtype:
        rows, depth = matrix.shape
        halves = apply(Reinterpret(UINT8), view(source, index_map).reshape(-1))
        stored = _Stored(Packing(16, depth, depth, "float16"), (halves.reshape(rows, -1),))
    if stored is None or not stored.packing.has_whole_steps:
        return None
    return stored if stored.packing.bits < 8 or matrix.size >= _FEWEST_IN_WHOLE_BYTES else None


def _is_dequantized(x: Tensor) -> bool:
    return x.node is not None and isinstance(x.node.primitive, Dequantize)


def _oriented(matrix: Tensor, is_transposed: bool) -> _Stored | None:
    """A transpose can be packed too, unless it would take scales across its blocks."""
    assert matrix.node is not None and isinstance(matrix.node.primitive, Dequantize)
    packing, (content, *parameters) = matrix.node.primitive.packing, matrix.node.inputs
    if not is_transposed:
        return _Stored(packing, matrix.node.inputs)
    depth, rows = matrix.shape
    packing = replace(packing, depth=depth, block_size=depth)
    if packing.element != "integer":
        return _Stored(
            packing, (content.reshape(depth, rows, 2).transpose(1, 0, 2).reshape(rows, -1),)
        )
    is_uniform = all(unview(x)[0].size == 1 for x in parameters)
    if not is_uniform or content.node is None or not isinstance(content.node.primitive, Pack):
        return None
    repacked = apply(content.node.primitive, content.node.inputs[0].T)
    return _Stored(packing, (repacked, *(broadcast(x[:1, :1], (rows, 1)) for x in parameters)))
