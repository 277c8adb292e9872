"""NumPy's rules for reshaping, broadcasting, indexing and mixing types."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from clarinet.errors import ModelError, UnsupportedError
from clarinet.ir import limits
from clarinet.ir.index_map import Span
from clarinet.ir.types import FLOAT32, DType, Shape, as_extent, ceil_div, normalize_axis
from clarinet.symbolic import (
    Extent,
    Symbolic,
    depends_on_data,
    exact_quotient,
    is_static,
    maximum,
    minimum,
    simplified,
    surely_equal,
)


def resolve_reshape(source: Shape, wanted: Sequence[Extent]) -> Shape:
    """`wanted`, with its one -1 worked out."""
    limits.check(len(wanted), limits.MOST_AXES, "axes")
    # A number that was read from the shape becomes its formula again, which keeps kernels general.
    pinned = {int(n): n for n in source if isinstance(n, Symbolic) and n.is_pinned and n != 1}
    wanted = tuple(pinned.get(n, n) if is_static(n) else n for n in map(as_extent, wanted))
    shape, size = list(wanted), math.prod(source)
    if unknown := [axis for axis, n in enumerate(wanted) if n < 0 and n == -1]:
        others = [n for n in wanted if n >= 0]
        if (quotient := exact_quotient(size, math.prod(others))) is None:
            # With an empty batch on both sides, the other extents still decide the -1.
            whole = math.prod(n for n in source if n) if 0 in others else size
            quotient = whole // math.prod(n for n in others if n)
        shape[unknown[0]] = quotient
    if any(n < 0 for n in shape) or math.prod(shape) != size:
        raise ModelError(f"a tensor of shape {source} cannot be reshaped to {wanted}")
    return tuple(shape)


def resolve_permutation(order: Sequence[int], rank: int) -> Shape:
    axes = tuple(normalize_axis(axis, rank) for axis in order)
    if sorted(axes) != list(range(rank)):
        raise ModelError(f"{tuple(order)} is not an order of {rank} axes")
    return axes


def invert_permutation(order: Sequence[int]) -> Shape:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def broadcast_shapes(*shapes: Shape) -> Shape:
    limits.check(rank := max(map(len, shapes), default=0), limits.MOST_AXES, "axes")
    result = [1] * rank
    for shape in shapes:
        for axis, n in enumerate(shape, start=rank - len(shape)):
            so_far = result[axis]
            # What needs no guard comes first, and then the guard that holds for the most sizes.
            if surely_equal(n, 1):
                continue
            if n < 0:
                raise ModelError(f"the shape {tuple(shape)} is impossible")
            if surely_equal(so_far, 1) or (so_far != n and so_far == 1):
                result[axis] = as_extent(n)
            elif so_far != n and n != 1:
                listed = " and ".join(map(str, shapes))
                raise ModelError(f"shapes {listed} cannot be broadcast together")
    return tuple(map(simplified, result))


def resolve_index(source: Shape, index: Any) -> tuple[list[Span], Shape]:
    """What `array[index]` takes along each axis, and its shape."""
    items = list(index) if isinstance(index, tuple) else [index]
    skipped = len(source) - sum(item is not None and item is not ... for item in items)
    ellipses = [i for i, item in enumerate(items) if item is ...] or [len(items)]
    if skipped < 0 or len(ellipses) > 1:
        raise ModelError(f"too many indices for a tensor of shape {source}")
    items[ellipses[0] : ellipses[0] + 1] = [slice(None)] * skipped

    spans: list[Span] = []
    shape = []
    for item in items:
        if item is None:
            shape.append(1)
            continue
        extent = source[len(spans)]
        if isinstance(item, slice):
            spans.append(_resolve_slice(extent, item))
            shape.append(spans[-1].extent)
        elif not isinstance(item, int | np.integer | Symbolic) or isinstance(item, bool):
            raise UnsupportedError("index with integers, slices, None, ..., arrays and lists")
        elif -extent <= (item := as_extent(item)) < extent:
            spans.append(Span(1, item + extent if item < 0 else item))
        else:
            raise ModelError(f"index {item} is out of range for an axis of {extent}")
    return spans, tuple(shape)


def _resolve_slice(extent: Extent, part: slice) -> Span:
    """As `slice.indices`, which would pin its numbers."""
    step = 1 if part.step is None else operator.index(part.step)
    if step == 0:
        raise ModelError("the step of a slice cannot be zero")
    first, last = (0, extent) if step > 0 else (-1, extent - 1)
    # Guards leave simpler formulas, but no count may cause another trace.
    is_counted = depends_on_data(extent, part.start, part.stop)
    larger: Callable[[Extent, Extent], Extent] = maximum if is_counted else max
    smaller: Callable[[Extent, Extent], Extent] = minimum if is_counted else min

    def position(given: Any, default: Extent) -> Extent:
        if given is None:
            return default
        n = as_extent(given)
        if n < 0:
            return first if _is_endless(n) else larger(n + extent, first)
        return last if _is_endless(n) else smaller(n, last)

    start = position(part.start, first if step > 0 else last)
    stop = position(part.stop, last if step > 0 else first)
    distance = stop - start if step > 0 else start - stop
    if not is_counted and distance < 0:
        return Span(0)
    return Span(ceil_div(larger(distance, 0), abs(step)), start, step)


def _is_endless(position: Extent) -> bool:
    """Whether it lies beyond any axis, as the end of a slice does that exporters leave open."""
    return is_static(position) and abs(position) > limits.MOST_ELEMENTS


def promote(strong: Sequence[DType], weak: Sequence[DType]) -> DType:
    """The type in which to combine tensors (strong) with numbers and arrays (weak).

    Unlike in NumPy, float64 appears only if a tensor has it: most devices do not.
    """
    floats = [dtype for dtype in strong if dtype.kind == "f"]
    if floats:
        return np.result_type(*floats)
    if any(dtype.kind == "f" for dtype in weak):
        return FLOAT32
    integers = [dtype for dtype in strong if dtype.kind != "b"]
    return np.result_type(*(integers or [*strong, *weak]))
