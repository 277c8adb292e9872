"""Layers whose results depend on the order of the elements."""

import math
from typing import Literal

import numpy as np

from clarinet.errors import ModelError
from clarinet.ir import limits
from clarinet.ir.halves import narrowed
from clarinet.ir.primitives import Accumulate, Combination, Locate, Reduce, Scatter, Sort, Suppress
from clarinet.ir.reads import once_per_tensor, read_count
from clarinet.ir.tensor import (
    Tensor,
    TensorLike,
    apply,
    as_tensor,
    broadcast,
    elementwise,
    iota,
    varying,
)
from clarinet.ir.types import (
    BOOL,
    FLOAT32,
    INT32,
    INT64,
    UINT8,
    Shape,
    ceil_div,
    compute_type,
    normalize_axis,
)
from clarinet.nn import reductions
from clarinet.nn.elementwise import not_equal, where
from clarinet.nn.movement import concatenate, pad, stack, take, take_along_axis
from clarinet.symbolic import Extent, surely_equal, typical

# A work-item walks a whole line, so a longer one is cut into blocks.
_LONGEST_LINE, _BLOCK = 1024, 256
# Counting needs no blocks to be exact, so they have to be worth their launches.
_MOST_FLAGS_IN_A_LINE, _FLAGS_IN_A_BLOCK = 2**17, 4096


def cumsum(x: Tensor, axis: int, *, exclusive: bool = False, reverse: bool = False) -> Tensor:
    return accumulate("add", x, axis, exclusive=exclusive, reverse=reverse)


def accumulate(
    operation: Literal["add", "multiply"],
    x: Tensor,
    axis: int,
    *,
    exclusive: bool = False,
    reverse: bool = False,
) -> Tensor:
    """The running sum or product. If it is `exclusive`, an element is not part of its own."""
    if x.dtype == BOOL:
        raise ModelError(f"{operation} is not defined for {x.dtype}")
    axis = normalize_axis(axis, x.ndim)
    outer, length, inner = (
        math.prod(x.extents[:axis]),
        x.extents[axis],
        math.prod(x.extents[axis + 1 :]),
    )
    direction, neutral = slice(None, None, -1 if reverse else 1), int(operation == "multiply")
    lines = x.reshape(outer, length, inner)[:, direction]
    if typical(length) <= _LONGEST_LINE:
        totals = apply(Accumulate(operation), lines)
    else:
        count = ceil_div(length, _BLOCK)
        whole = pad(lines.astype(compute_type(x.dtype)), (0, (0, count * _BLOCK - length), 0))
        within = accumulate(operation, whole.reshape(outer, count, _BLOCK, inner), 2)
        before = accumulate(operation, within[:, :, -1:], 1, exclusive=True)
        joined = narrowed(elementwise(operation, before, within), x.dtype)
        totals = joined.reshape(whole.extents)[:, :length]
    if exclusive:
        totals = pad(totals, (0, (1, 0), 0), value=neutral)[:, :-1]
    return totals[:, direction].reshape(x.extents)


def argsort(x: Tensor, count: Extent | None = None, *, descending: bool = False) -> Tensor:
    """The first `count` positions, as int32, of a stable sort along the last axis. NaN is last."""
    *outer, length = x.extents
    count = length if count is None else count
    if not 0 <= count <= length:
        raise ModelError(f"{count} elements cannot be taken from an axis of {length}")
    keys = x.astype(UINT8 if x.dtype == BOOL else x.dtype)
    if not descending:
        keys = -keys if x.dtype.kind == "f" else ~keys
    return apply(Sort(count), keys.reshape(math.prod(outer), length)).reshape(*outer, count)


def top_k(x: Tensor, k: Extent, *, largest: bool = True) -> tuple[Tensor, Tensor]:
    """The k largest along the last axis and their positions; equal ones go by position."""
    positions = argsort(x, k, descending=largest)
    return take_along_axis(x, positions), positions


def scatter_rows(base: Tensor, rows: Tensor, updates: Tensor, combine: Combination) -> Tensor:
    """`base` with each slice of `updates` combined into the row that `rows` names, if any."""
    width = math.prod(base.extents[1:])
    slices = broadcast(updates.astype(base.dtype), (*rows.extents, *base.extents[1:]))
    slices = slices.reshape(rows.numel, width)
    rows = rows.astype(INT32 if np.can_cast(rows.dtype, INT32) else INT64)
    matrix = base.reshape(base.extents[0], width)
    return apply(Scatter(combine), matrix, rows.reshape(rows.numel), slices).reshape(base.extents)


@once_per_tensor
def flat_nonzero(x: Tensor) -> Tensor:
    """The positions, as int32, of the elements that are not zero. A run reads their number."""
    flags = x.astype(BOOL).astype(UINT8).reshape(x.numel)
    if typical(x.numel) <= _MOST_FLAGS_IN_A_LINE:
        ends = apply(Reduce("sum", (0,), INT32), flags)
        return apply(Locate(read_count(ends[0])), flags[None], ends)[:, 0]
    rows = x.numel // _FLAGS_IN_A_BLOCK + 1
    blocks = pad(flags, [(0, rows * _FLAGS_IN_A_BLOCK - x.numel)]).reshape(rows, _FLAGS_IN_A_BLOCK)
    ends = cumsum(apply(Reduce("sum", (1,), INT32), blocks)[:, 0], 0)
    found = apply(Locate(read_count(ends[-1])), blocks, ends)
    return found[:, 1] * _FLAGS_IN_A_BLOCK + found[:, 0]


@once_per_tensor
def nonzero(x: Tensor) -> Tensor:
    """The same as coordinates, a row for each element. A scalar counts as a vector."""
    return stack(_coordinates(flat_nonzero(x), x.extents or (1,)), 1)


def _coordinates(positions: Tensor, shape: Shape) -> list[Tensor]:
    inner: list[Tensor] = []
    for extent in reversed(shape[1:]):
        divisor = varying(extent, INT32)
        quotients = elementwise("divide", positions, divisor)
        positions, inner = quotients, [positions - quotients * divisor, *inner]
    return [positions, *inner]


def unique(x: Tensor, *, in_order_found: bool = False) -> tuple[Tensor, Tensor, Tensor]:
    """Where each distinct slice of `x` first is, which of them each slice is, and their counts."""
    rows = x.reshape(x.extents[0], math.prod(x.extents[1:]))
    order = iota(x.extents[0])
    # Stable sorts, the weakest key first.
    for column in reversed(limits.unrolled(rows.extents[1], "columns to sort by")):
        order = take(order, argsort(take(rows[:, column], order)))
    ranked = take(rows, order)
    differs = reductions.max(not_equal(ranked[1:], ranked[:-1]), 1)
    is_new = pad(differs, [(1, 0)], value=True)[: x.extents[0]]
    starts = flat_nonzero(is_new)
    firsts, counts = (
        take(order, starts),
        concatenate([starts, varying([x.extents[0]], INT32)])[1:] - starts,
    )
    inverse = take(cumsum(is_new.astype(INT32), 0) - 1, argsort(order))
    if not in_order_found:
        return firsts, inverse, counts
    found = argsort(firsts)
    return take(firsts, found), take(argsort(found), inverse), take(counts, found)


def suppress_overlaps(
    scores: Tensor, boxes: Tensor, count: Extent, overlap: TensorLike, classes: Tensor | None = None
) -> Tensor:
    """Greedy non-maximum suppression of each row of `scores`: positions, and -1 for none left."""
    *outer, length = scores.extents
    rows = scores.astype(FLOAT32).reshape(math.prod(outer), length)
    corners = broadcast(boxes.astype(FLOAT32), (*scores.extents, 4)).reshape(*rows.extents, 4)
    kinds = [] if classes is None else [classes.astype(INT32).reshape(rows.extents)]
    picks = apply(Suppress(count), rows, corners, as_tensor(overlap, FLOAT32).reshape(), *kinds)
    return picks.reshape(*outer, count)


def listed_picks(picks: Tensor) -> Tensor:
    """Of what `suppress_overlaps` gives, a row for each pick: its row's coordinates, and itself."""
    is_pick = np.arange(picks.ndim) == picks.ndim - 1
    flat = picks.reshape(picks.numel)
    if surely_equal(math.prod(picks.extents[:-1]), 1):  # One row's picks lie together already.
        return where(is_pick, flat[: read_count(reductions.sum(flat >= 0)), None], 0)
    found = flat_nonzero(flat >= 0)
    return stack([*_coordinates(found, picks.extents)[:-1], take(flat, found)], 1)
