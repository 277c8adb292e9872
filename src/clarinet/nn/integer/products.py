"""Exact sums of products of integers that have zero points."""

import numpy as np

from clarinet.errors import ModelError
from clarinet.ir.primitives import Convolution, MatMul, Reduce, Window
from clarinet.ir.tensor import Tensor, TensorLike, apply, as_tensor, raw
from clarinet.ir.types import INT8, INT16, INT32, UINT8, DType
from clarinet.nn.matrices import multiply_matrices


def centered(x: Tensor, zero_point: TensorLike) -> Tensor:
    """``x - zero_point``, in the narrowest type that is known to hold it."""
    x, zero = raw(x), as_tensor(zero_point)
    if zero.is_constant and not zero.fold().any():
        return x
    if zero.is_constant and x.dtype == UINT8 and (zero.fold() == 128).all():
        return (x ^ 128).astype(INT8)
    wide = INT16 if x.dtype.itemsize == 1 else INT32
    return x.astype(wide) - zero.astype(wide)


def sum_of(x: Tensor, axes: tuple[int, ...], sum_type: DType = INT32) -> Tensor:
    """The sum over `axes`, which are kept, widened on the way so that `x` stays narrow."""
    return apply(Reduce("sum", axes, sum_type), raw(x)) if axes else x.astype(sum_type)


def matmul_sums(
    a: Tensor,
    zero_point: TensorLike,
    b: Tensor,
    bias: Tensor | None = None,
    sum_type: DType = INT32,
) -> Tensor:
    """``(a - zero_point) @ b + bias``, for a `b` that is already centered."""
    a, zero = _signed_like(raw(a), as_tensor(zero_point), b)
    sums = multiply_matrices(MatMul(sum_type), a, b)
    column_sums = sum_of(b, (max(b.ndim - 2, 0),), sum_type)
    if a.ndim == 1 or b.ndim == 1:
        column_sums = column_sums[..., 0, :] if b.ndim > 1 else column_sums[0]
    return _corrected(sums, zero, column_sums, bias)


def conv_sums(
    x: Tensor,
    zero_point: TensorLike,
    weights: Tensor,
    window: Window,
    groups: int,
    bias: Tensor | None = None,
    sum_type: DType = INT32,
) -> Tensor:
    """The channels-last convolution of ``x - zero_point`` with centered weights, plus `bias`."""
    if x.ndim != weights.ndim:
        raise ModelError(
            f"an input of shape {x.extents} does not go with weights of {weights.extents}"
        )
    zero = as_tensor(zero_point)
    if not zero.is_constant or zero.numel > 1:  # The padding has to be one known value.
        x, zero = centered(x, zero), as_tensor(0)
    x, zero = _signed_like(raw(x), zero, weights)
    sums = apply(Convolution(window, groups, sum_type, zero.fold().item()), x, weights)
    filter_sums = sum_of(weights, tuple(range(1, weights.ndim)), sum_type).reshape(-1)
    return _corrected(sums, zero, filter_sums, bias)


def _signed_like(x: Tensor, zero: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Dot product instructions want both operands signed."""
    if x.dtype == UINT8 and weights.dtype == INT8:
        return centered(x, 128), zero.astype(INT32) - 128
    return x, zero


def _corrected(sums: Tensor, zero: Tensor, weight_sums: Tensor, bias: Tensor | None) -> Tensor:
    """The input's zero point is taken out afterwards, where it mostly folds into the bias."""
    offset = None if bias is None else bias.astype(sums.dtype)
    if not zero.is_constant or np.any(zero.fold()):
        correction = -zero.astype(sums.dtype) * weight_sums
        offset = correction if offset is None else offset + correction
    return sums if offset is None else sums + offset
