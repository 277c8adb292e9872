"""Reductions over any set of axes; by default over all."""

import numpy as np

from clarinet.errors import ModelError
from clarinet.ir.primitives import Reduce, ReduceKind
from clarinet.ir.tensor import Tensor, TensorLike, apply, as_tensor, dequantized, iota
from clarinet.ir.types import BOOL, INT32, INT64, normalize_axis, with_extent
from clarinet.nn.arguments import Ints, as_axes, as_float
from clarinet.nn.elementwise import equal, not_equal, where
from clarinet.nn.movement import squeeze


def reduce(kind: ReduceKind, x: TensorLike, axis: Ints | None, keepdims: bool) -> Tensor:
    x = dequantized(as_tensor(x))
    if x.dtype == BOOL:
        counted = reduce(kind, x.astype(INT32), axis, keepdims)
        return counted > 0 if kind in ("max", "min") else counted
    axes = tuple(sorted(as_axes(axis, x.ndim)))
    reduced = apply(Reduce(kind, axes), x) if axes else x
    return reduced if keepdims else squeeze(reduced, axes)


def sum(x: TensorLike, axis: Ints | None = None, *, keepdims: bool = False) -> Tensor:
    """The sum, in the type of `x`; booleans are counted in int32."""
    return reduce("sum", x, axis, keepdims)


def mean(x: TensorLike, axis: Ints | None = None, *, keepdims: bool = False) -> Tensor:
    """The mean, always as floats."""
    return reduce("mean", as_float(x), axis, keepdims)


def prod(x: TensorLike, axis: Ints | None = None, *, keepdims: bool = False) -> Tensor:
    """The product, in the type of `x`."""
    return reduce("prod", x, axis, keepdims)


def max(x: TensorLike, axis: Ints | None = None, *, keepdims: bool = False) -> Tensor:
    """The largest element, or NaN if there is one."""
    return reduce("max", x, axis, keepdims)


def min(x: TensorLike, axis: Ints | None = None, *, keepdims: bool = False) -> Tensor:
    """The smallest element, or NaN if there is one."""
    return reduce("min", x, axis, keepdims)


def any(x: TensorLike, axis: Ints | None = None, *, keepdims: bool = False) -> Tensor:
    """Whether an element is not zero."""
    return max(not_equal(x, 0), axis, keepdims=keepdims)


def all(x: TensorLike, axis: Ints | None = None, *, keepdims: bool = False) -> Tensor:
    """Whether no element is zero."""
    return min(not_equal(x, 0), axis, keepdims=keepdims)


def argmax(x: TensorLike, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """The position of the first largest element along `axis`, or among all, as int64."""
    return _position_of("max", as_tensor(x), axis, keepdims)


def argmin(x: TensorLike, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """The position of the first smallest element along `axis`, or among all, as int64."""
    return _position_of("min", as_tensor(x), axis, keepdims)


def _position_of(kind: ReduceKind, x: Tensor, axis: int | None, keepdims: bool) -> Tensor:
    if axis is None:
        return _position_of(kind, x.reshape(x.numel), 0, False).reshape([1] * x.ndim * keepdims)
    axis = normalize_axis(axis, x.ndim)
    extent = x.extents[axis]
    if extent == 0:
        raise ModelError(f"axis {axis} of shape {x.extents} is empty, so it has no {kind}imum")
    positions = iota(extent).reshape(with_extent((1,) * x.ndim, axis, extent))
    is_extreme = equal(x, reduce(kind, x, axis, keepdims=True))
    if x.dtype.kind == "f":
        is_extreme = is_extreme | not_equal(x, x)
    candidates = where(is_extreme, positions, np.iinfo(INT32).max)
    return reduce("min", candidates, axis, keepdims).astype(INT64)
