"""Index maps: where each element of a tensor lies in a flat array.

One structure describes every view (reshape, transpose, slice, broadcast) and every placement of a
tensor in device memory, so that the two compose and a kernel can read through any of them.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from clarinet.ir.types import Array, Shape


class Digit(NamedTuple):
    extent: int
    stride: int


Axis: TypeAlias = tuple[Digit, ...]

# A model's layers repeat, so tracing it for a new shape composes the same few maps over and over.
_remembered = lru_cache(maxsize=4096)


@dataclass(frozen=True)
class IndexMap:
    """Strides, generalized so that composing two maps always gives a map.

    A coordinate is read as a mixed-radix number whose digits, most significant first, each have a
    stride. Most axes have one digit; flattening a transposed tensor gives an axis several. The few
    compositions that digits cannot express go on through `base`, a map of one axis.
    """

    axes: tuple[Axis, ...]
    offset: int = 0
    base: IndexMap | None = None

    @staticmethod
    def strided(shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> IndexMap:
        digits = map(Digit, shape, strides)
        return IndexMap(tuple(_coalesce([digit]) for digit in digits), offset)

    @staticmethod
    def dense(shape: Sequence[int]) -> IndexMap:
        """The row-major order of `shape`."""
        return _dense(tuple(shape))

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.axes, self.offset, self.base))

    @cached_property
    def shape(self) -> Shape:
        return tuple(math.prod(digit.extent for digit in axis) for axis in self.axes)

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def digits(self) -> Axis:
        return tuple(digit for axis in self.axes for digit in axis)

    @cached_property
    def is_dense(self) -> bool:
        return self == IndexMap.dense(self.shape)

    @cached_property
    def reach(self) -> range:
        """From the lowest to the highest position that it may take an element from."""
        if self.base is not None:
            return self.base.reach
        spans = [(extent - 1) * stride for extent, stride in self.digits]
        back, forth = sum(n for n in spans if n < 0), sum(n for n in spans if n > 0)
        return range(self.offset + back, self.offset + forth + 1) if self.size else range(0)

    def stride(self, axis: int) -> int | None:
        """The distance between neighbours along `axis`, if it is the same everywhere."""
        digits = self.axes[axis]
        if not digits:
            return 1
        return digits[0].stride if len(digits) == 1 and self.base is None else None

    def is_broadcast(self, axis: int) -> bool:
        """Whether the coordinate along `axis` makes no difference."""
        return all(digit.stride == 0 for digit in self.axes[axis])

    def transposed(self, order: Sequence[int]) -> IndexMap:
        return _transposed(self, tuple(order))

    def reshaped(self, shape: Sequence[int]) -> IndexMap:
        return IndexMap.dense(shape).of(self)

    def broadcast(self, shape: Sequence[int]) -> IndexMap:
        return _broadcast(self, tuple(shape))

    def sliced(self, ranges: Sequence[range]) -> IndexMap:
        return _slice(self.shape, tuple(ranges)).of(self)

    def of(self, inner: IndexMap) -> IndexMap:
        """This view of a tensor whose own elements lie where `inner` says."""
        return _composed(self, inner)

    def inverse(self, source: Shape) -> IndexMap | None:
        """The view that undoes this one, if it shows each element of `source` exactly once."""
        return _inverse(self, source)

    def permutation_of(self, source: Shape) -> Shape | None:
        """The order of `source`'s axes in this view, if it is a plain transpose."""
        if self.offset or self.base or sorted(self.axes) != sorted(IndexMap.dense(source).axes):
            return None
        unmatched = dict(enumerate(IndexMap.dense(source).axes))
        order = []
        for axis in self.axes:
            order.append(next(i for i, candidate in unmatched.items() if candidate == axis))
            del unmatched[order[-1]]
        return tuple(order)

    def memory_order(self) -> Shape:
        """The axes from outermost to innermost in memory; those with no say keep their place."""
        moving = [axis for axis in range(len(self.axes)) if not self.is_broadcast(axis)]
        ranked = iter(sorted(moving, key=lambda axis: -abs(self.axes[axis][-1].stride)))
        return tuple(next(ranked) if axis in moving else axis for axis in range(len(self.axes)))

    def apply(self, array: Array) -> Array:
        """The NumPy view of `array`, or a copy where strides cannot express it."""
        if self.size == 0:
            return np.empty(self.shape, array.dtype)
        flat = np.ascontiguousarray(self.base.apply(array) if self.base else array).reshape(-1)
        extents = [digit.extent for digit in self.digits]
        strides = [digit.stride * flat.itemsize for digit in self.digits]
        # Unlike as_strided, the constructor checks that the view stays inside the buffer.
        split = np.ndarray(extents, flat.dtype, flat, self.offset * flat.itemsize, strides)
        return split.reshape(self.shape)


@_remembered
def _dense(shape: Shape) -> IndexMap:
    shape = tuple(map(int, shape))
    return IndexMap.strided(shape, _place_values(shape))


@_remembered
def _transposed(x: IndexMap, order: Shape) -> IndexMap:
    return IndexMap(tuple(x.axes[axis] for axis in order), x.offset, x.base)


@_remembered
def _broadcast(x: IndexMap, shape: Shape) -> IndexMap:
    padded = ((),) * (len(shape) - len(x.axes)) + x.axes
    axes = (axis or _coalesce([Digit(int(n), 0)]) for axis, n in zip(padded, shape, strict=True))
    return IndexMap(tuple(axes), x.offset, x.base)


@_remembered
def _slice(shape: Shape, ranges: tuple[range, ...]) -> IndexMap:
    places = list(zip(ranges, _place_values(shape), strict=True))
    strides = [taken.step * place for taken, place in places]
    offset = sum(taken.start * place for taken, place in places)
    return IndexMap.strided([len(taken) for taken in ranges], strides, offset)


@_remembered
def _composed(outer: IndexMap, inner: IndexMap) -> IndexMap:
    if outer.size == 0:
        return IndexMap.dense(outer.shape)
    if outer.base is not None:
        return replace(outer, base=outer.base.of(inner))
    flat = replace(inner, axes=(_coalesce(inner.digits),))
    return _merge(outer, flat) or replace(outer, base=flat)


@_remembered
def _inverse(view: IndexMap, source: Shape) -> IndexMap | None:
    digits = view.digits
    places = _place_values([digit.extent for digit in digits])
    ranked = sorted(zip(digits, places, strict=True), key=lambda pair: -pair[0].stride)
    in_memory_order = replace(view, axes=(_coalesce(digit for digit, _ in ranked),))
    if view.size == 0 or in_memory_order != IndexMap.dense([math.prod(source)]):
        return None
    undone = _coalesce(Digit(digit.extent, place) for digit, place in ranked)
    return IndexMap((undone,)).reshaped(source)


def _place_values(extents: Sequence[int]) -> list[int]:
    return [math.prod(extents[axis + 1 :]) for axis in range(len(extents))]


def _coalesce(digits: Iterable[Digit]) -> Axis:
    """The shortest spelling of an axis, so that equal maps compare equal."""
    merged: list[Digit] = []
    for extent, stride in digits:
        if merged and merged[-1].stride == extent * stride:
            merged[-1] = Digit(merged[-1].extent * extent, stride)
        elif extent != 1:
            merged.append(Digit(extent, stride))
    return tuple(merged)


def _merge(outer: IndexMap, flat: IndexMap) -> IndexMap | None:
    """Express `outer` in the digits of the one-axis map `flat`.

    That works when each outer digit, split if need be, steps along a single inner digit, and no
    sum of such steps carries over into the next.
    """
    (radix,) = flat.axes
    places = _place_values([digit.extent for digit in radix])
    start = [outer.offset // place % d.extent for place, d in zip(places, radix, strict=True)]
    lowest, highest = start.copy(), start.copy()

    def split(extent: int, stride: int) -> list[Digit] | None:
        if stride == 0 or extent == 1:
            return [Digit(extent, 0)]
        j = next(j for j, place in enumerate(places) if place <= abs(stride))
        step, off_grid = divmod(stride, places[j])
        taken = extent
        if (extent - 1) * abs(step) >= radix[j].extent:
            taken, left_over = divmod(radix[j].extent, abs(step))
            off_grid = off_grid or left_over or extent % taken
        if off_grid:
            return None
        (highest if step > 0 else lowest)[j] += (taken - 1) * step
        rest = split(extent // taken, stride * taken)
        return rest and [*rest, Digit(taken, step * radix[j].stride)]

    axes = []
    for axis in outer.axes:
        pieces = [split(*digit) for digit in axis]
        if None in pieces:
            return None
        axes.append(_coalesce(digit for piece in pieces for digit in piece or ()))
    if any(lo < 0 or hi >= d.extent for lo, hi, d in zip(lowest, highest, radix, strict=True)):
        return None
    offset = sum(position * digit.stride for position, digit in zip(start, radix, strict=True))
    return IndexMap(tuple(axes), flat.offset + offset, flat.base)
