"""Which pixels of an axis each resized pixel is made of, and with what weights.

Where whole numbers give them, the tables are computed on the device, and serve every size. Where
it takes the rounding of float64, the host makes them, and the trace holds for that size alone.
"""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from clarinet import nn
from clarinet.ir.index_map import IndexMap
from clarinet.ir.tensor import Tensor, elementwise, iota, varying, view
from clarinet.ir.types import FLOAT32, INT32, INT64, Array, DType, ceil_div
from clarinet.nn.coordinates import resizing
from clarinet.nn.resizing import filter_taps
from clarinet.symbolic import Extent, indicator, maximum

Sampling: TypeAlias = Literal["center", "top_left"]

_OPENCV_CUBIC, _PILLOW_CUBIC = -0.75, -0.5


class Taps(NamedTuple):
    """Tables with a row for each output."""

    positions: Tensor
    weights: Tensor
    overhang: Extent = 0
    """How far outside the image the positions lie whose weights count."""


def nearest(old: Extent, new: Extent, by_centers: bool) -> Tensor:
    """A column of the inputs that the outputs copy."""
    if by_centers:
        return _quotient((2 * _outputs(old, new) + 1) * _number(old), 2 * new).astype(INT32)
    return _from_host(_as_opencv_picks(int(old), int(new)), (new, 1), INT32)


def linear(old: Extent, new: Extent, dtype: DType, sampling: Sampling, antialias: bool) -> Taps:
    unit = 2 * new  # Lengths are in so many parts of an input.
    start = old - new if sampling == "center" else 0
    radius = 2 * maximum(old, new) if antialias else unit
    reach = ceil_div(radius, unit) if antialias else 1
    # One input further on, where no center is negative.
    centers = _outputs(old, new) * _number(2 * old) + _number(start + unit)
    centers = nn.broadcast_to(centers, (new, 2 * reach))
    positions = _quotient(centers, unit) + iota(2 * reach) - _number(reach)
    weights = nn.maximum(_number(radius) - abs((positions + 1) * _number(unit) - centers), 0)
    if antialias:
        weights = nn.where((positions >= 0) & (positions < _number(old)), weights, 0)
        total = nn.sum(weights, 1, keepdims=True)
        return Taps(positions, weights.astype(dtype) / total.astype(dtype))
    last_center = (new - 1) * 2 * old + start
    overhang = indicator(last_center - (old - 1) * unit + 1)
    return Taps(positions, weights.astype(dtype) / varying(unit, dtype), overhang)


def cubic(old: Extent, new: Extent, dtype: DType, sampling: Sampling, antialias: bool) -> Taps:
    along = resizing(int(old), int(new), "half_pixel" if sampling == "center" else "asymmetric")
    if not antialias:
        taps = filter_taps(along.positions("exact"), "cubic", 1, _OPENCV_CUBIC)
        return _normalized(*taps, (new, 4), dtype, _overhang(taps[0], int(old)))
    stretch = max(old / new, 1)
    positions, weights = filter_taps(along.positions("exact"), "cubic", stretch, _PILLOW_CUBIC)
    weights = weights * ((positions >= 0) & (positions < int(old)))
    return _normalized(positions, weights, (new, 2 * ceil_div(2 * maximum(old, new), new)), dtype)


def areas(old: Extent, new: Extent, dtype: DType) -> Taps:
    """How much of each input an output covers."""
    count = ceil_div(old, new) + indicator(old % new)
    starts = _outputs(old, new) * _number(old)  # In `new`ths of an input.
    starts = nn.broadcast_to(starts, (new, count))
    positions = _quotient(starts, new) + iota(count)
    edges = positions * _number(new)
    covered = nn.minimum(edges + _number(new), starts + _number(old)) - nn.maximum(edges, starts)
    return Taps(positions, nn.maximum(covered, 0).astype(dtype) / varying(old, dtype))


def steps(old: Extent, new: Extent, dtype: DType) -> Taps:
    """OpenCV's areas if either side grows: the first input's weight, and the rest from the next."""
    first = _as_opencv_picks(int(old), int(new))
    rest = np.maximum(np.arange(new) + 1 - (first + 1) * (new / old), 0).astype(FLOAT32) % 1
    positions, weights = np.stack([first, first + 1], 1), np.stack([1 - rest, rest], 1)
    return _normalized(positions, weights, (new, 2), dtype, _overhang(positions, int(old)))


def _outputs(old: Extent, new: Extent) -> Tensor:
    """A column of their numbers, in a type that holds the products of positions."""
    return iota(new, INT32 if maximum(old, new) < 2**14 else INT64)[:, None]


def _number(n: Extent) -> Tensor:
    return varying(n, INT32)


def _quotient(x: Tensor, divisor: Extent) -> Tensor:
    return elementwise("divide", x, _number(divisor))


def _as_opencv_picks(old: int, new: int) -> Array:
    return resizing(old, new, "asymmetric").nearest("floor", "opencv")


def _overhang(positions: Array, old: int) -> int:
    return int(max(-positions.min(), positions.max() + 1 - old, 0))


def _normalized(
    positions: Array, weights: Array, shape: tuple[Extent, Extent], dtype: DType, overhang: int = 0
) -> Taps:
    weights = weights / weights.sum(1, keepdims=True)
    return Taps(_from_host(positions, shape, INT32), _from_host(weights, shape, dtype), overhang)


def _from_host(table: Array, shape: tuple[Extent, Extent], dtype: DType) -> Tensor:
    """Its extents stay formulas, so that the table of another size comes to the same kernel."""
    return view(varying(table.ravel(), dtype), IndexMap.dense(shape))
