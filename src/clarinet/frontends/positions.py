"""Choosing elements by their positions, as operators of both formats do."""

from collections.abc import Sequence
from typing import Any

from clarinet import nn
from clarinet.frontends.tracing import extents, numbers
from clarinet.ir import limits
from clarinet.ir.primitives import Update
from clarinet.ir.tensor import Tensor, apply, as_tensor, iota, varying
from clarinet.ir.types import INT32, INT64, Shape, ceil_div, normalize_axis, with_extent
from clarinet.symbolic import Extent, is_static, maximum, surely_equal


def along(values: Tensor, axis: int, rank: int) -> Tensor:
    """A vector, shaped to run along `axis` of a tensor of `rank`."""
    return values.reshape(with_extent((1,) * rank, normalize_axis(axis, rank), values.numel))


def coordinates(shape: Shape, axis: int) -> Tensor:
    """Each element's position along `axis`, shaped to broadcast against `shape`."""
    extent = shape[normalize_axis(axis, len(shape))]
    return along(iota(extent), axis, len(shape))


def extent_of(x: Tensor, axis: int) -> Tensor:
    """As a tensor, to compute with."""
    return varying(x.extents[normalize_axis(axis, x.ndim)], INT32)


def reverse_sequences(x: Tensor, lengths: Tensor, batch_axis: int, time_axis: int) -> Tensor:
    """Each item's first `lengths` steps backwards, and its others as they are."""
    time, length = (
        coordinates(x.extents, time_axis),
        along(lengths.astype(INT32), batch_axis, x.ndim),
    )
    return nn.take_along_axis(x, nn.where(time < length, length - 1 - time, time), time_axis)


def updated(
    cache: Tensor,
    rows: Tensor,
    starts: Tensor,
    axis: int,
    length: Extent | None = None,
    *,
    truncates: bool = False,
) -> Tensor:
    """`cache`, with each item's `rows` from its start on. See `Update`."""
    if starts.dtype != INT32:
        starts = nn.clip(starts.astype(INT64), -limits.MOST_ELEMENTS, limits.MOST_ELEMENTS)
    starts = nn.broadcast_to(starts.reshape(starts.numel).astype(INT32), cache.extents[:1])
    update = Update(axis, cache.extents[axis] if length is None else length, truncates)
    return apply(update, cache, rows.astype(cache.dtype), starts)


def padded_with(x: Tensor, padding: Sequence[Sequence[int]], fill: Tensor) -> Tensor:
    """`nn.pad`, for a `fill` that may be known only at run time."""
    fill = fill.reshape()
    if fill.is_constant:
        return nn.pad(x, padding, value=fill.fold().item())
    is_inside = nn.pad(nn.broadcast_to(True, x.extents), padding)
    return nn.where(is_inside, nn.pad(x, padding), fill)


def stepped_range(start: Tensor, limit: Tensor, delta: Tensor) -> Tensor:
    (step,) = numbers(delta)
    first, stop = _bounds(start, limit, step)
    if is_static(first, stop) or not step:
        return varying(limits.stepping(first, stop, step), start.dtype)
    step = int(step)
    count = maximum(ceil_div(stop - first if step > 0 else first - stop, abs(step)), 0)
    limits.check_table(count)
    if step == 1 and surely_equal(first, 0):
        return iota(count, start.dtype)
    return as_tensor(iota(count, INT64) * step + first, start.dtype)


def _bounds(start: Tensor, limit: Tensor, step: float) -> list[Any]:
    """They may be symbolic if the range is of whole numbers."""
    if start.dtype.kind != "f" and limit.dtype.kind != "f" and isinstance(step, int):
        return [*extents(start), *extents(limit)]
    (first,) = numbers(start)
    if limit.is_constant or not all(abs(n) < 2**24 and n == int(n) for n in (first, step)):
        return [first, *numbers(limit)]
    return [int(first), *extents((nn.ceil if step > 0 else nn.floor)(limit).astype(INT64))]
