"""Operators that move elements by indices which may come from the data."""

import math
from functools import partial
from operator import gt
from typing import Annotated, Literal

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.positions import coordinates, reverse_sequences
from clarinet.frontends.tflite import quantized as q
from clarinet.frontends.tflite.operands import (
    Integer,
    Integers,
    IntegerVector,
    Matrices,
    Numbers,
    Operand,
    Scalar,
    Vectors,
)
from clarinet.frontends.tflite.registry import Call, operator
from clarinet.frontends.tflite.tensors import Blocks, Declared
from clarinet.frontends.tracing import extents
from clarinet.ir import limits
from clarinet.ir.tensor import Tensor, as_tensor, raw
from clarinet.ir.types import FLOAT32, normalize_axis, with_extent
from clarinet.nn.movement import gather
from clarinet.nn.packed import packed_rows
from clarinet.nn.sequential import scatter_rows
from clarinet.symbolic import Extent, surely_equal


@operator("GATHER_ND", only_moves=True)
def gather_nd(x: Tensor, indices: Integers) -> Tensor:
    return nn.gather_nd(x, indices)


@operator("GATHER", only_moves=True)
def gather_(x: Tensor, indices: Integers, *, axis: int = 0, batch_dims: int = 0) -> Tensor:
    axis = normalize_axis(axis, x.ndim)
    shared = batch_dims + indices.ndim if batch_dims < 0 else batch_dims
    if not 0 <= shared <= min(axis, indices.ndim):
        raise ModelError(f"{batch_dims} batch axes do not go with axis {axis} of {indices}")
    listed = indices.extents[shared:]
    aligned = with_extent(
        (*indices.extents[:shared], *[1] * (x.ndim - shared)), axis, math.prod(listed)
    )
    taken = gather(x, {axis: indices.reshape(aligned)}, with_extent(x.extents, axis, aligned[axis]))
    return taken.reshape(*x.extents[:axis], *listed, *x.extents[axis + 1 :])


@operator("EMBEDDING_LOOKUP")
def embedding_lookup(
    indices: Integers,
    table: Annotated[Tensor, Operand(least_rank=1, any_quantization=True)],
    *,
    out: Declared,
    call: Call,
) -> Tensor:
    """Where rows have scales of their own, these are looked up too, so the table stays narrow."""
    _, declared = filter(None, call.inputs)
    if out.dtype.kind == "f":
        table = q.as_signed(table)
        if (found := packed_rows(q.real(table, declared), nn.flatten(indices))) is not None:
            return q.from_real(found, out).reshape(*indices.extents, table.extents[1])
    rows = nn.take(raw(table), nn.flatten(indices))
    blocks, quantization = declared.blocks, declared.quantization
    if quantization and quantization.axis == 0 and len(quantization.scale) == table.extents[0]:
        blocks = Blocks(*(as_tensor(x, FLOAT32) for x in quantization.parameters(table.ndim)))

    def of_rows(values: Tensor) -> Tensor:
        return nn.take(values, nn.flatten(indices))

    if blocks and blocks.scales.extents[:1] == table.extents[:1]:
        zeros = None if blocks.zero_points is None else of_rows(blocks.zero_points)
        rows = q.from_real(q.dequantize_blocks(rows, Blocks(of_rows(blocks.scales), zeros)), out)
    elif blocks:
        rows = q.from_real(of_rows(q.real(table, declared)), out)
    elif out.dtype != table.dtype or (quantization and quantization.axis is not None):
        rows = q.from_real(q.real(rows, declared), out)
    return rows.reshape(*indices.extents, *table.extents[1:])


@operator("ONE_HOT", only_moves=True)
def one_hot(indices: Integers, depth: Integer, on: Scalar, off: Scalar, *, axis: int = 0) -> Tensor:
    spread = nn.expand_dims(indices, axis)
    axis = normalize_axis(axis, spread.ndim)
    limits.check_shape(shape := with_extent(spread.extents, axis, *extents(depth)))
    return nn.where(nn.equal(spread, coordinates(shape, axis)), on.reshape(), off.reshape())


@operator("REVERSE_SEQUENCE", only_moves=True)
def reverse_sequence(
    x: Tensor, lengths: IntegerVector, *, seq_dim: int = 0, batch_dim: int = 0
) -> Tensor:
    axes = (normalize_axis(axis, x.ndim) for axis in (batch_dim, seq_dim))
    return reverse_sequences(x, lengths, *axes)


@operator("DYNAMIC_UPDATE_SLICE", only_moves=True)
def dynamic_update_slice(x: Tensor, update: Tensor, starts: IntegerVector) -> Tensor:
    if not x.ndim == update.ndim == starts.numel or any(map(gt, update.extents, x.extents)):
        raise ModelError(f"{update} at {len(starts)} coordinates does not fit into {x}")
    offsets, is_covered = {}, as_tensor(True)
    for axis, (whole, part) in enumerate(zip(x.extents, update.extents, strict=True)):
        if not surely_equal(part, whole):
            offsets[axis] = coordinates(x.extents, axis) - nn.clip(starts[axis], 0, whole - part)
            is_covered = is_covered & (offsets[axis] >= 0) & (offsets[axis] < part)
    return nn.where(is_covered, gather(update, offsets, x.extents), x) if offsets else update


def _is_diagonal(rows: Extent, columns: Extent) -> Tensor:
    return nn.equal(coordinates((rows, columns), 0), coordinates((rows, columns), 1))


@operator("MATRIX_SET_DIAG", only_moves=True)
def matrix_set_diag(x: Matrices, diagonal: Vectors) -> Tensor:
    spread = diagonal[..., None] if x.extents[-2] <= x.extents[-1] else diagonal[..., None, :]
    return nn.where(_is_diagonal(*x.extents[-2:]), spread, x)


@operator("MATRIX_DIAG", only_moves=True)
def matrix_diag(diagonal: Vectors) -> Tensor:
    return nn.where(_is_diagonal(*diagonal.extents[-1:] * 2), diagonal[..., None], False)


@operator("SCATTER_ND", only_moves=True)
def scatter_nd(points: Integers, updates: Tensor, shape: Integers) -> Tensor:
    zeros = nn.broadcast_to(as_tensor(0, updates.dtype), extents(shape))
    return nn.scatter_nd(zeros, points, updates, reduction="add")


@operator("SPARSE_TO_DENSE", only_moves=True)
def sparse_to_dense(points: Integers, shape: Integers, values: Tensor, default: Scalar) -> Tensor:
    listed = points if points.ndim == 2 else points.reshape(-1, 1)
    return nn.scatter_nd(nn.broadcast_to(default.reshape(), extents(shape)), listed, values)


def _segments(
    combine: Literal["add", "multiply", "maximum", "minimum"],
    x: Numbers,
    ids: Integers,
    count: Integer,
) -> Tensor:
    if x.quantization is not None:
        raise UnsupportedError("it does not take quantized tensors")
    ends = np.finfo(x.dtype) if x.dtype.kind == "f" else np.iinfo(x.dtype)
    empty = {"add": 0, "multiply": 1, "maximum": ends.min, "minimum": ends.max}[combine]
    base = nn.broadcast_to(as_tensor(empty, x.dtype), (*extents(count), *x.extents[ids.ndim :]))
    return scatter_rows(base, ids, x, combine)


operator("UNSORTED_SEGMENT_SUM")(partial(_segments, "add"))
operator("UNSORTED_SEGMENT_PROD")(partial(_segments, "multiply"))
operator("UNSORTED_SEGMENT_MAX")(partial(_segments, "maximum"))
operator("UNSORTED_SEGMENT_MIN")(partial(_segments, "minimum"))


@operator("SEGMENT_SUM")
def segment_sum(x: Numbers, ids: IntegerVector) -> Tensor:
    return _segments("add", x, ids, ids[-1] + 1)
