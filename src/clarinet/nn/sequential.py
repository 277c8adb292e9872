"""Layers whose results depend on the order of the elements."""

import math
from typing import Literal

from clarinet.errors import ModelError
from clarinet.ir import limits
from clarinet.ir.halves import narrowed
from clarinet.ir.primitives import Accumulate, Combination, Scatter, Sort, Suppress
from clarinet.ir.tensor import Tensor, TensorLike, apply, as_tensor, broadcast, elementwise, varying
from clarinet.ir.types import BOOL, FLOAT32, INT32, UINT8, ceil_div, compute_type, normalize_axis
from clarinet.nn import reductions
from clarinet.nn.elementwise import not_equal
from clarinet.nn.movement import concatenate, pad, take, take_along_axis

# A work-item walks a whole line, so a longer one is cut into blocks.
_LONGEST_LINE, _BLOCK = 1024, 256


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
    if length <= _LONGEST_LINE:
        totals = apply(Accumulate(operation), lines)
    else:
        count = ceil_div(length, _BLOCK)
        whole = pad(lines.astype(compute_type(x.dtype)), (0, (0, -length % _BLOCK), 0))
        within = accumulate(operation, whole.reshape(outer, count, _BLOCK, inner), 2)
        before = accumulate(operation, within[:, :, -1:], 1, exclusive=True)
        joined = narrowed(elementwise(operation, before, within), x.dtype)
        totals = joined.reshape(whole.extents)[:, :length]
    if exclusive:
        totals = pad(totals, (0, (1, 0), 0), value=neutral)[:, :-1]
    return totals[:, direction].reshape(x.extents)


def argsort(x: Tensor, count: int | None = None, *, descending: bool = False) -> Tensor:
    """The first `count` positions, as int32, of a stable sort along the last axis. NaN is last."""
    *outer, length = x.extents
    count = length if count is None else count
    if not 0 <= count <= length:
        raise ModelError(f"{count} elements cannot be taken from an axis of {length}")
    keys = x.astype(UINT8 if x.dtype == BOOL else x.dtype)
    if not descending:
        keys = -keys if x.dtype.kind == "f" else ~keys
    return apply(Sort(count), keys.reshape(math.prod(outer), length)).reshape(*outer, count)


def top_k(x: Tensor, k: int, *, largest: bool = True) -> tuple[Tensor, Tensor]:
    """The k largest along the last axis and their positions; equal ones go by position."""
    positions = argsort(x, k, descending=largest)
    return take_along_axis(x, positions), positions


def scatter_rows(base: Tensor, rows: Tensor, updates: Tensor, combine: Combination) -> Tensor:
    """`base` with each slice of `updates` combined into the row that `rows` names, if any."""
    width = math.prod(base.extents[1:])
    slices = broadcast(updates.astype(base.dtype), (*rows.extents, *base.extents[1:]))
    slices = slices.reshape(rows.numel, width)
    order = argsort(rows := rows.reshape(rows.numel))
    matrix = base.reshape(len(base), width)
    return apply(Scatter(combine), matrix, take(rows, order), take(slices, order)).reshape(
        base.extents
    )


def flat_nonzero(x: Tensor) -> Tensor:
    """The positions, as int32, of the elements that are not zero. Tracing reads their number."""
    flags = pad(x.astype(BOOL).astype(INT32).reshape(x.numel), [(1, 0)])
    seen = cumsum(flags, 0)
    blank = broadcast(as_tensor(0, INT32), (int(seen[-1].fold()), 1))
    # The n-th is the last position with no more than n before it.
    positions = varying(limits.counting(x.numel)[:, None], INT32)
    return apply(Scatter("replace"), blank, seen[:-1], positions)[:, 0]


def nonzero(x: Tensor) -> Tensor:
    """The same as coordinates, a row for each element. A scalar counts as a vector."""
    shape = x.extents or (1,)
    places = [max(math.prod(shape[axis + 1 :]), 1) for axis in range(len(shape))]
    steps = elementwise("divide", flat_nonzero(x)[:, None], varying(places, INT32))
    return elementwise("fmod", steps, varying(shape, INT32))


def unique(x: Tensor, *, in_order_found: bool = False) -> tuple[Tensor, Tensor, Tensor]:
    """Where each distinct slice of `x` first is, which of them each slice is, and their counts."""
    rows = x.reshape(len(x), math.prod(x.extents[1:]))
    order = varying(limits.counting(len(x)), INT32)
    for column in reversed(
        limits.unrolled(rows.extents[1], "columns to sort by")
    ):  # Stable sorts, the weakest key first.
        order = take(order, argsort(take(rows[:, column], order)))
    ranked = take(rows, order)
    differs = reductions.max(not_equal(ranked[1:], ranked[:-1]), 1)
    is_new = pad(differs, [(1, 0)], value=True)[: len(x)]
    starts = flat_nonzero(is_new)
    firsts, counts = (
        take(order, starts),
        concatenate([starts, varying([len(x)], INT32)])[1:] - starts,
    )
    inverse = take(cumsum(is_new.astype(INT32), 0) - 1, argsort(order))
    if not in_order_found:
        return firsts, inverse, counts
    found = argsort(firsts)
    return take(firsts, found), take(argsort(found), inverse), take(counts, found)


def suppress_overlaps(scores: Tensor, boxes: Tensor, count: int, overlap: TensorLike) -> Tensor:
    """Greedy non-maximum suppression of each row of `scores`: positions, and -1 for none left."""
    *outer, length = scores.extents
    rows = scores.astype(FLOAT32).reshape(math.prod(outer), length)
    corners = broadcast(boxes.astype(FLOAT32), (*scores.extents, 4)).reshape(*rows.extents, 4)
    picks = apply(Suppress(count), rows, corners, as_tensor(overlap, FLOAT32).reshape())
    return picks.reshape(*outer, count)
