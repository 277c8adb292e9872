"""Operators that move elements by indices which may come from the data."""

import math
from functools import partial
from typing import Literal

import numpy as np

from clarinet import nn
from clarinet.frontends.model import numbers
from clarinet.frontends.positions import coordinates, reverse_sequences
from clarinet.frontends.tflite import quantized as q
from clarinet.frontends.tflite.registry import operator
from clarinet.frontends.tflite.tensors import Declared
from clarinet.ir import limits
from clarinet.ir.tensor import Tensor, as_tensor, raw
from clarinet.ir.types import FLOAT32, normalize_axis, with_extent
from clarinet.nn.movement import gather
from clarinet.nn.sequential import scatter_rows

operator("GATHER_ND", only_moves=True)(nn.gather_nd)


@operator("GATHER", only_moves=True)
def gather_(x: Tensor, indices: Tensor, *, axis: int = 0, batch_dims: int = 0) -> Tensor:
    axis = normalize_axis(axis, x.ndim)
    shared = batch_dims + indices.ndim if batch_dims < 0 else batch_dims
    listed = indices.shape[shared:]
    aligned = with_extent(
        (*indices.shape[:shared], *[1] * (x.ndim - shared)), axis, math.prod(listed)
    )
    taken = gather(x, {axis: indices.reshape(aligned)}, with_extent(x.shape, axis, aligned[axis]))
    return taken.reshape(*x.shape[:axis], *listed, *x.shape[axis + 1 :])


@operator("EMBEDDING_LOOKUP")
def embedding_lookup(indices: Tensor, table: Tensor, *, out: Declared) -> Tensor:
    rows = nn.take(raw(table), indices)
    if out.dtype == table.dtype:
        return rows
    steps = as_tensor(q.scales(table).reshape(-1, *[1] * (table.ndim - 1)), FLOAT32)
    return rows.astype("int8") * (nn.take(steps, indices) if len(steps) > 1 else steps)


@operator("ONE_HOT", only_moves=True)
def one_hot(indices: Tensor, depth: Tensor, on: Tensor, off: Tensor, *, axis: int = 0) -> Tensor:
    spread = nn.expand_dims(indices, axis)
    axis = normalize_axis(axis, spread.ndim)
    limits.check_shape(shape := with_extent(spread.shape, axis, *numbers(depth)))
    return nn.where(nn.equal(spread, coordinates(shape, axis)), on.reshape(), off.reshape())


@operator("REVERSE_SEQUENCE", only_moves=True)
def reverse_sequence(x: Tensor, lengths: Tensor, *, seq_dim: int = 0, batch_dim: int = 0) -> Tensor:
    return reverse_sequences(x, lengths, batch_dim, seq_dim)


@operator("DYNAMIC_UPDATE_SLICE", only_moves=True)
def dynamic_update_slice(x: Tensor, update: Tensor, starts: Tensor) -> Tensor:
    offsets, is_covered = {}, as_tensor(True)
    for axis, (whole, part) in enumerate(zip(x.shape, update.shape, strict=True)):
        if part < whole:
            offsets[axis] = coordinates(x.shape, axis) - nn.clip(starts[axis], 0, whole - part)
            is_covered = is_covered & (offsets[axis] >= 0) & (offsets[axis] < part)
    return nn.where(is_covered, gather(update, offsets, x.shape), x) if offsets else update


def _is_diagonal(rows: int, columns: int) -> Tensor:
    return nn.equal(coordinates((rows, columns), 0), coordinates((rows, columns), 1))


@operator("MATRIX_SET_DIAG", only_moves=True)
def matrix_set_diag(x: Tensor, diagonal: Tensor) -> Tensor:
    spread = diagonal[..., None] if x.shape[-2] <= x.shape[-1] else diagonal[..., None, :]
    return nn.where(_is_diagonal(*x.shape[-2:]), spread, x)


@operator("MATRIX_DIAG", only_moves=True)
def matrix_diag(diagonal: Tensor) -> Tensor:
    return nn.where(_is_diagonal(*diagonal.shape[-1:] * 2), diagonal[..., None], False)


@operator("SCATTER_ND", only_moves=True)
def scatter_nd(points: Tensor, updates: Tensor, shape: Tensor) -> Tensor:
    zeros = nn.broadcast_to(as_tensor(0, updates.dtype), numbers(shape))
    return nn.scatter_nd(zeros, points, updates, reduction="add")


@operator("SPARSE_TO_DENSE", only_moves=True)
def sparse_to_dense(points: Tensor, shape: Tensor, values: Tensor, default: Tensor) -> Tensor:
    listed = points if points.ndim == 2 else points.reshape(-1, 1)
    return nn.scatter_nd(nn.broadcast_to(default.reshape(), numbers(shape)), listed, values)


def _segments(
    combine: Literal["add", "multiply", "maximum", "minimum"], x: Tensor, ids: Tensor, count: Tensor
) -> Tensor:
    ends = np.finfo(x.dtype) if x.dtype.kind == "f" else np.iinfo(x.dtype)
    empty = {"add": 0, "multiply": 1, "maximum": ends.min, "minimum": ends.max}[combine]
    base = nn.broadcast_to(as_tensor(empty, x.dtype), (*numbers(count), *x.shape[ids.ndim :]))
    return scatter_rows(base, ids, x, combine)


operator("UNSORTED_SEGMENT_SUM")(partial(_segments, "add"))
operator("UNSORTED_SEGMENT_PROD")(partial(_segments, "multiply"))
operator("UNSORTED_SEGMENT_MAX")(partial(_segments, "maximum"))
operator("UNSORTED_SEGMENT_MIN")(partial(_segments, "minimum"))


@operator("SEGMENT_SUM")
def segment_sum(x: Tensor, ids: Tensor) -> Tensor:
    return _segments("add", x, ids, ids[-1] + 1)
