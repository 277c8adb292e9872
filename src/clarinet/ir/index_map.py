"""Index maps: where each element of a tensor lies in a flat array.

One structure describes every view (reshape, transpose, slice, broadcast) and every placement of a
tensor in device memory, so that the two compose and a kernel can read through any of them.

Nothing here records a guard. What cannot be proved of symbolic extents gets a more general map.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from clarinet.ir.types import Array, Shape, as_extent
from clarinet.symbolic import (
    Extent,
    Symbolic,
    divide,
    exact_quotient,
    formula_of,
    is_static,
    mapped_extents,
    remembered,
    rough_size,
    simplified,
    surely_at_most,
    surely_equal,
)


class Digit(NamedTuple):
    extent: Extent
    stride: Extent


class Span(NamedTuple):
    """What a slice takes along one axis."""

    extent: Extent
    start: Extent = 0
    step: int = 1


Axis: TypeAlias = tuple[Digit, ...]


@dataclass(frozen=True, eq=False)
class IndexMap:
    """Strides, generalized so that composing two maps always gives a map.

    A coordinate is read as a mixed-radix number whose digits, most significant first, each have a
    stride. Most axes have one digit; flattening a transposed tensor gives an axis several. The few
    compositions that digits cannot express go on through `base`, a map of one axis.

    Two are equal if their formulas are.
    """

    axes: tuple[Axis, ...]
    offset: Extent = 0
    base: IndexMap | None = None

    @staticmethod
    def strided(shape: Sequence[Extent], strides: Sequence[Extent], offset: Extent = 0) -> IndexMap:
        digits = map(Digit, shape, strides)
        return IndexMap(tuple(_coalesce([digit]) for digit in digits), offset)

    @staticmethod
    def dense(shape: Sequence[Extent]) -> IndexMap:
        """The row-major order of `shape`."""
        shape = tuple(map(as_extent, shape))
        if is_static(*shape):
            return _dense(shape)
        return remembered(("dense", *map(formula_of, shape)), lambda: _dense.__wrapped__(shape))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IndexMap) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> Hashable:
        if self.is_static:
            return self.axes, self.offset, self.base
        return tuple(map(_formulas, self.axes)), formula_of(self.offset), self.base

    @cached_property
    def is_static(self) -> bool:
        numbers = (self.offset, *(n for digit in self.digits for n in digit))
        is_plain = not any(isinstance(n, Symbolic) for n in numbers)
        return is_plain and (self.base is None or self.base.is_static)

    @cached_property
    def shape(self) -> Shape:
        return tuple(math.prod(digit.extent for digit in axis) for axis in self.axes)

    @cached_property
    def size(self) -> Extent:
        return math.prod(self.shape)

    @cached_property
    def digits(self) -> Axis:
        return tuple(digit for axis in self.axes for digit in axis)

    @property
    def is_empty(self) -> bool:
        """Whether it surely is."""
        return surely_equal(self.size, 0)

    @cached_property
    def is_dense(self) -> bool:
        return self.mapped_extents(simplified) == IndexMap.dense(self.shape)

    @cached_property
    def reach(self) -> range:
        """From the lowest to the highest position that it may take an element from."""
        if self.base is not None:
            return self.base.reach
        spans = [(extent - 1) * stride for extent, stride in self.digits]
        back, forth = sum(n for n in spans if n < 0), sum(n for n in spans if n > 0)
        return range(self.offset + back, self.offset + forth + 1) if self.size else range(0)

    def mapped_extents(self, change: Callable[[Symbolic], Extent]) -> IndexMap:
        """With other extents in place of the symbolic ones, which may make it simpler."""
        if self.is_static:
            return self
        axes = tuple(map(_coalesce, mapped_extents(self.axes, change)))
        outer = IndexMap(axes, mapped_extents(self.offset, change))
        if outer.is_empty:
            return IndexMap.dense(outer.shape)
        return outer.of(self.base.mapped_extents(change)) if self.base else outer

    def stride(self, axis: int) -> Extent | None:
        """The distance between neighbours along `axis`, if it is the same everywhere."""
        digits = self.axes[axis]
        if not digits:
            return 1
        return digits[0].stride if len(digits) == 1 and self.base is None else None

    def is_contiguous(self, axis: int) -> bool:
        """Whether neighbours along `axis` are surely neighbours in memory."""
        stride = self.stride(axis)
        return stride is not None and surely_equal(stride, 1)

    def is_broadcast(self, axis: int) -> bool:
        """Whether the coordinate along `axis` makes no difference."""
        return all(surely_equal(digit.stride, 0) for digit in self.axes[axis])

    def transposed(self, order: Sequence[int]) -> IndexMap:
        return IndexMap(tuple(self.axes[axis] for axis in order), self.offset, self.base)

    def reshaped(self, shape: Sequence[Extent]) -> IndexMap:
        return IndexMap.dense(shape).of(self)

    def broadcast(self, shape: Sequence[Extent]) -> IndexMap:
        """Each axis whose extent is surely 1, and each new one, is repeated."""
        padded = ((),) * (len(shape) - len(self.axes)) + self.axes
        axes = (
            _coalesce(axis) or _coalesce([Digit(as_extent(n), 0)])
            for axis, n in zip(padded, shape, strict=True)
        )
        return IndexMap(tuple(axes), self.offset, self.base)

    def sliced(self, spans: Sequence[Span]) -> IndexMap:
        places = list(zip(spans, _place_values(self.shape), strict=True))
        strides = [span.step * place for span, place in places]
        offset = sum(span.start * place for span, place in places)
        return IndexMap.strided([span.extent for span in spans], strides, offset).of(self)

    def of(self, inner: IndexMap) -> IndexMap:
        """This view of a tensor whose own elements lie where `inner` says."""
        return remembered(("of", self._key(), inner._key()), lambda: self._of(inner))

    def _of(self, inner: IndexMap) -> IndexMap:
        if self.is_empty or inner.is_empty:
            return IndexMap.dense(self.shape)
        if self.base is not None:
            return replace(self, base=self.base.of(inner))
        flat = replace(inner, axes=(_coalesce(inner.digits),))
        return _merge(self, flat) or replace(self, base=flat)

    def inverse(self, source: Shape) -> IndexMap | None:
        """The view that undoes this one, if it shows each element of `source` exactly once."""
        key = "inverse", self._key(), *map(formula_of, source)
        return remembered(key, lambda: self._inverse(source))

    def _inverse(self, source: Shape) -> IndexMap | None:
        places = _place_values([digit.extent for digit in self.digits])
        pairs = zip(self.digits, places, strict=True)
        ranked = sorted(pairs, key=lambda pair: -rough_size(pair[0].stride))
        in_memory_order = replace(self, axes=(_coalesce(digit for digit, _ in ranked),))
        if self.is_empty or in_memory_order != IndexMap.dense([math.prod(source)]):
            return None
        undone = _coalesce(Digit(digit.extent, place) for digit, place in ranked)
        return IndexMap((undone,)).reshaped(source)

    def permutation_of(self, source: Shape) -> Shape | None:
        """The order of `source`'s axes in this view, if it is a plain transpose."""
        axes = list(map(_formulas, self.axes))
        unmatched = dict(enumerate(map(_formulas, IndexMap.dense(source).axes)))
        is_shifted = self.base or not surely_equal(self.offset, 0)
        if is_shifted or sorted(axes) != sorted(unmatched.values()):
            return None
        order = []
        for axis in axes:
            order.append(next(i for i, candidate in unmatched.items() if candidate == axis))
            del unmatched[order[-1]]
        return tuple(order)

    def memory_order(self) -> Shape:
        """The axes from outermost to innermost in memory; those with no say keep their place."""
        moving = [axis for axis in range(len(self.axes)) if not self.is_broadcast(axis)]
        ranked = iter(sorted(moving, key=lambda axis: -abs(rough_size(self.axes[axis][-1].stride))))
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


@lru_cache(maxsize=4096)
def _dense(shape: Shape) -> IndexMap:
    return IndexMap.strided(shape, _place_values(shape))


def _formulas(axis: Axis) -> tuple[tuple[object, object], ...]:
    return tuple((formula_of(extent), formula_of(stride)) for extent, stride in axis)


def _place_values(extents: Sequence[Extent]) -> list[Extent]:
    places = [1] * len(extents)
    for axis in reversed(range(len(extents) - 1)):
        places[axis] = places[axis + 1] * extents[axis + 1]
    return places


def _coalesce(digits: Iterable[Digit]) -> Axis:
    """The shortest spelling of an axis, so that equal maps compare equal."""
    merged: list[Digit] = []
    for extent, stride in digits:
        if merged and surely_equal(merged[-1].stride, extent * stride):
            merged[-1] = Digit(merged[-1].extent * extent, simplified(stride))
        elif not surely_equal(extent, 1):
            merged.append(Digit(simplified(extent), simplified(stride)))
    return tuple(merged)


def _merge(outer: IndexMap, flat: IndexMap) -> IndexMap | None:
    """Express `outer` in the digits of the one-axis map `flat`.

    That works when each outer digit, split if need be, steps along a single inner digit, and no
    sum of such steps carries over into the next.
    """
    (radix,) = flat.axes
    places = _place_values([digit.extent for digit in radix])
    start, rest = [], outer.offset
    for place in places:
        position, rest = divide(rest, place)
        start.append(position)
    lowest, highest = start.copy(), start.copy()

    def split(extent: Extent, stride: Extent) -> list[Digit] | None:
        if surely_equal(stride, 0) or surely_equal(extent, 1) or not radix:
            return [Digit(extent, 0)]
        steps = ((j, exact_quotient(stride, place)) for j, place in enumerate(places))
        j, step = next((j, step) for j, step in steps if step is not None)
        sign = 1 if surely_at_most(0, step) else -1
        if j and not surely_at_most(0, sign * step):
            return None
        taken, turns = extent, 1
        if j and not surely_at_most((extent - 1) * sign * step, radix[j].extent - 1):
            per_turn = exact_quotient(radix[j].extent, sign * step)
            if per_turn is not None and (whole := exact_quotient(extent, per_turn)) is not None:
                taken, turns = per_turn, whole
        (highest if sign > 0 else lowest)[j] += (taken - 1) * step
        slower = split(turns, stride * taken)
        return slower and [*slower, Digit(taken, step * radix[j].stride)]

    axes = []
    for axis in outer.axes:
        pieces = [split(*digit) for digit in axis]
        if any(piece is None for piece in pieces):
            return None
        axes.append(_coalesce(digit for piece in pieces for digit in piece or ()))
    # The slowest digit has nothing to carry over into.
    for low, high, digit in zip(lowest[1:], highest[1:], radix[1:], strict=True):
        if not (surely_at_most(0, low) and surely_at_most(high, digit.extent - 1)):
            return None
    offset = sum(position * digit.stride for position, digit in zip(start, radix, strict=True))
    return IndexMap(tuple(axes), flat.offset + offset, flat.base)
