"""NumPy's rules for reshaping, broadcasting, indexing and mixing types."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from clarinet.errors import ModelError, UnsupportedError
from clarinet.ir import limits
from clarinet.ir.types import FLOAT32, DType, Shape, normalize_axis


def resolve_reshape(source: Shape, wanted: Sequence[int]) -> Shape:
    """`wanted`, with its one -1 worked out."""
    wanted = tuple(map(operator.index, wanted))
    limits.check(len(wanted), limits.MOST_AXES, "axes")
    size = math.prod(source)
    # With an empty batch on both sides, the other extents still decide the -1.
    whole = math.prod(n for n in source if n) if 0 in wanted else size
    shape = tuple(whole // math.prod(m for m in wanted if m > 0) if n == -1 else n for n in wanted)
    if wanted.count(-1) > 1 or any(n < 0 for n in shape) or math.prod(shape) != size:
        raise ModelError(f"a tensor of shape {source} cannot be reshaped to {wanted}")
    return shape


def resolve_permutation(order: Sequence[int], rank: int) -> Shape:
    axes = tuple(normalize_axis(axis, rank) for axis in order)
    if sorted(axes) != list(range(rank)):
        raise ModelError(f"{tuple(order)} is not an order of {rank} axes")
    return axes


def invert_permutation(order: Sequence[int]) -> Shape:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


@functools.lru_cache(maxsize=1024)
def broadcast_shapes(*shapes: Shape) -> Shape:
    for shape in shapes:
        limits.check_shape(shape)
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(map(str, shapes))
        raise ModelError(f"shapes {listed} cannot be broadcast together") from None


def resolve_index(source: Shape, index: Any) -> tuple[list[range], Shape]:
    """What `array[index]` takes along each axis, and its shape."""
    items = list(index) if isinstance(index, tuple) else [index]
    skipped = len(source) - sum(item is not None and item is not ... for item in items)
    ellipses = [i for i, item in enumerate(items) if item is ...] or [len(items)]
    if skipped < 0 or len(ellipses) > 1:
        raise ModelError(f"too many indices for a tensor of shape {source}")
    items[ellipses[0] : ellipses[0] + 1] = [slice(None)] * skipped

    ranges: list[range] = []
    shape = []
    for item in items:
        if item is None:
            shape.append(1)
            continue
        whole = range(source[len(ranges)])
        if isinstance(item, slice):
            if item.step == 0:
                raise ModelError("the step of a slice cannot be zero")
            ranges.append(whole[item])
            shape.append(len(ranges[-1]))
        elif not isinstance(item, int | np.integer) or isinstance(item, bool):
            raise UnsupportedError("index with integers, slices, None and ..., or use nn.take")
        elif -len(whole) <= item < len(whole):
            ranges.append(range(whole[item], whole[item] + 1))
        else:
            raise ModelError(f"index {item} is out of range for an axis of {len(whole)}")
    return ranges, tuple(shape)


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
