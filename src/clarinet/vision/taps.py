"""Which pixels of an axis each resized pixel is made of, and with what weights.

Where whole numbers give them, the tables are computed on the device, and serve every size. Where
it takes the rounding of float64, the host makes them, and the trace holds for that size alone.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from clarinet import nn
from clarinet.ir.formulas import mapped
from clarinet.ir.index_map import IndexMap
from clarinet.ir.tensor import Tensor, elementwise, varying, view
from clarinet.ir.types import FLOAT32, INT32, INT64, Array, DType, ceil_div
from clarinet.nn.coordinates import resizing
from clarinet.nn.resizing import filter_taps
from clarinet.symbolic import Extent, indicator, maximum
from clarinet.vision.positions import LONGEST_USUAL_SIDE, indices

Sampling: TypeAlias = Literal["center", "top_left"]

_OPENCV_CUBIC, _PILLOW_CUBIC = -0.75, -0.5


class Taps(NamedTuple):
    """Tables with a row for each output."""

    positions: Tensor
    weights: Tensor
    rim: Extent = 0
    """The positions are in an image that is padded by so much at either end."""


class Axis(NamedTuple):
    old: Extent
    new: Extent
    dtype: DType
    """That of the weights."""
    repeats_edges: bool
    """If so, what lies outside the image needs no rim."""


def nearest(axis: Axis, by_centers: bool) -> Tensor:
    """A column of the inputs that the outputs copy."""
    if not by_centers:
        return _from_host(_as_opencv_picks(axis), (axis.new, 1), INT32)

    def pick(output: Tensor, _: Tensor, old: Tensor, new: Tensor) -> Tensor:
        return _quotient((2 * output + 1) * old, 2 * new).astype(INT32)

    return _table(axis, 1, pick)


def linear(axis: Axis, sampling: Sampling, antialias: bool) -> Taps:
    """Lengths are whole numbers of ``1 / (2 * new)`` inputs."""
    is_centered = sampling == "center"
    count = 2 * ceil_div(maximum(axis.old, axis.new), axis.new) if antialias else 2
    # Unless the axis shrinks, its outermost taps lie outside.
    rim = 0 if antialias or axis.repeats_edges else indicator(axis.new - axis.old + 1)

    def position(output: Tensor, tap: Tensor, old: Tensor, new: Tensor) -> Tensor:
        reach = _quotient(nn.maximum(old, new) + new - 1, new) if antialias else 1
        return _quotient(center(output, old, new) + 2 * new, 2 * new) + tap - reach

    def center(output: Tensor, old: Tensor, new: Tensor) -> Tensor:
        return 2 * output * old + (old - new if is_centered else 0)

    def weight(output: Tensor, tap: Tensor, old: Tensor, new: Tensor) -> Tensor:
        at = position(output, tap, old, new)
        distance = abs(2 * new * at - center(output, old, new))
        if not antialias:
            return (2 * new - distance).astype(axis.dtype) / (2 * new).astype(axis.dtype)
        height = nn.maximum(2 * nn.maximum(old, new) - distance, 0)
        return nn.where((at >= 0) & (at < old), height, 0)

    weights = _table(axis, count, weight)
    if antialias:
        weights = weights.astype(axis.dtype) / nn.sum(weights, 1, keepdims=True).astype(axis.dtype)
    return Taps(_clamped(_table(axis, count, position), axis, rim), weights, rim)


def cubic(axis: Axis, sampling: Sampling, antialias: bool) -> Taps:
    old, new = axis.old, axis.new
    along = resizing(old, new, "half_pixel" if sampling == "center" else "asymmetric")
    centers = along.positions("exact")
    if not antialias:
        positions, weights = filter_taps(centers, "cubic", 1, _OPENCV_CUBIC)
        return _taps_from_host(axis, 4, positions, weights)
    positions, weights = filter_taps(centers, "cubic", max(old / new, 1), _PILLOW_CUBIC)
    weights = weights * ((positions >= 0) & (positions < int(old)))
    count = 2 * ceil_div(2 * maximum(old, new), new)
    return _taps_from_host(axis._replace(repeats_edges=True), count, positions, weights)


def areas(axis: Axis) -> Taps:
    """How much of each input an output covers. Lengths are whole numbers of ``1 / new`` inputs."""

    def position(output: Tensor, tap: Tensor, old: Tensor, new: Tensor) -> Tensor:
        return _quotient(output * old, new) + tap

    def weight(output: Tensor, tap: Tensor, old: Tensor, new: Tensor) -> Tensor:
        start, edge = output * old, position(output, tap, old, new) * new
        covered = nn.minimum(edge + new, start + old) - nn.maximum(edge, start)
        return nn.maximum(covered, 0).astype(axis.dtype) / old.astype(axis.dtype)

    count = ceil_div(axis.old, axis.new) + indicator(axis.old % axis.new)
    return Taps(_clamped(_table(axis, count, position), axis, 0), _table(axis, count, weight))


def steps(axis: Axis) -> Taps:
    """OpenCV's areas if either side grows: the first input's weight, and the rest from the next."""
    first, scale = _as_opencv_picks(axis), axis.new / axis.old
    rest = np.maximum(np.arange(len(first)) + 1 - (first + 1) * scale, 0).astype(FLOAT32) % 1
    return _taps_from_host(axis, 2, np.stack([first, first + 1], 1), np.stack([1 - rest, rest], 1))


def _table(axis: Axis, count: Extent, formula: Callable[..., Tensor]) -> Tensor:
    """`formula` of the output, of which of `count` taps it is, and of the old and the new size."""
    wide = INT32 if maximum(axis.old, axis.new) <= LONGEST_USUAL_SIDE else INT64
    sizes = varying(axis.old, INT32), varying(axis.new, INT32)
    operands = indices(axis.new)[:, None], indices(count), *sizes
    return mapped(lambda *scalars: formula(*(x.astype(wide) for x in scalars)), *operands)


def _clamped(positions: Tensor, axis: Axis, rim: Extent) -> Tensor:
    last = varying(axis.old + 2 * rim - 1, INT32)
    return nn.clip(positions.astype(INT32) + varying(rim, INT32), 0, last)


def _quotient(a: Tensor, b: Tensor) -> Tensor:
    return elementwise("divide", a, b)


def _as_opencv_picks(axis: Axis) -> Array:
    return resizing(axis.old, axis.new, "asymmetric").nearest("floor", "opencv")


def _taps_from_host(axis: Axis, count: Extent, positions: Array, weights: Array) -> Taps:
    last, shape = int(axis.old) - 1, (axis.new, count)
    rim = 0 if axis.repeats_edges else int(max(-positions.min(), positions.max() - last, 0))
    return Taps(
        _from_host(np.clip(positions + rim, 0, last + 2 * rim), shape, INT32),
        _from_host(weights / weights.sum(1, keepdims=True), shape, axis.dtype),
        rim,
    )


def _from_host(table: Array, shape: tuple[Extent, Extent], dtype: DType) -> Tensor:
    """Its extents stay formulas, so that the table of another size comes to the same kernel."""
    return view(varying(table.ravel(), dtype), IndexMap.dense(shape))
