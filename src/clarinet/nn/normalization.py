"""Normalization layers and softmax."""

import math

from clarinet import symbolic
from clarinet.errors import ModelError
from clarinet.ir.halves import narrowed
from clarinet.ir.primitives import NormalizeRows
from clarinet.ir.tensor import Tensor, TensorLike, apply, as_tensor
from clarinet.ir.types import compute_type, normalize_axis
from clarinet.nn import reductions
from clarinet.nn.arguments import (
    Ints,
    Layout,
    as_axes,
    as_float,
    check_choice,
    from_channels_last,
    to_channels_last,
)
from clarinet.nn.elementwise import maximum, rsqrt
from clarinet.nn.movement import flatten, moveaxis
from clarinet.nn.pooling import avg_pool


def softmax(x: TensorLike, axis: int = -1, *, beta: float = 1.0) -> Tensor:
    """``exp(beta * x)``, scaled to sum to one along `axis`."""
    return _along(NormalizeRows("softmax"), x, axis, beta)


def log_softmax(x: TensorLike, axis: int = -1, *, beta: float = 1.0) -> Tensor:
    """The logarithm of `softmax`, without its underflow."""
    return _along(NormalizeRows("log_softmax"), x, axis, beta)


def _along(primitive: NormalizeRows, x: TensorLike, axis: int, beta: float) -> Tensor:
    x = as_float(x) if beta == 1 else as_float(x) * beta
    return moveaxis(apply(primitive, moveaxis(x, axis, -1)), -1, axis)


def batch_norm(
    x: TensorLike,
    mean: TensorLike,
    variance: TensorLike,
    scale: TensorLike | None = None,
    bias: TensorLike | None = None,
    *,
    epsilon: float = 1e-5,
    layout: Layout = "channels_first",
) -> Tensor:
    """Normalize each channel by stored statistics. After a convolution, this is free."""
    x = to_channels_last(as_float(x), layout)
    wide = compute_type(x.dtype)
    factor = _affine(rsqrt(as_tensor(variance, wide) + epsilon), scale, None)
    shift = _affine(-as_tensor(mean, wide), factor, bias)
    return from_channels_last(narrowed(_affine(x.astype(wide), factor, shift), x.dtype), layout)


def layer_norm(
    x: TensorLike,
    scale: TensorLike | None = None,
    bias: TensorLike | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
) -> Tensor:
    """Standardize over the axes from `axis` on."""
    x = as_float(x)
    rows = flatten(x, normalize_axis(axis, x.ndim))
    return _affine(
        apply(NormalizeRows("standardize", epsilon), rows).reshape(x.extents), scale, bias
    )


def group_norm(
    x: TensorLike,
    groups: int,
    scale: TensorLike | None = None,
    bias: TensorLike | None = None,
    *,
    epsilon: float = 1e-5,
    layout: Layout = "channels_first",
) -> Tensor:
    """Standardize each group of channels of each item; `scale` and `bias` are per channel."""
    x = to_channels_last(as_float(x), layout)
    if groups < 1 or x.extents[-1] % groups:
        raise ModelError(f"{x.extents[-1]} channels cannot be split into {groups} groups")
    grouped = x.reshape(*x.extents[:-1], groups, x.extents[-1] // groups).astype(
        compute_type(x.dtype)
    )

    def group_mean(values: Tensor) -> Tensor:
        # Pixels first, so that the large reduction reads whole vectors of channels.
        per_channel = reductions.mean(values, range(1, x.ndim - 1), keepdims=True)
        return reductions.mean(per_channel, -1 if groups < x.extents[-1] else (), keepdims=True)

    centered = grouped - group_mean(grouped)
    standard = centered * rsqrt(group_mean(centered**2) + epsilon)
    result = _affine(standard.reshape(x.extents), scale, bias)
    return from_channels_last(narrowed(result, x.dtype), layout)


def instance_norm(
    x: TensorLike,
    scale: TensorLike | None = None,
    bias: TensorLike | None = None,
    *,
    epsilon: float = 1e-5,
    layout: Layout = "channels_first",
) -> Tensor:
    """Standardize each channel of each item."""
    channels = to_channels_last(as_tensor(x), layout).extents[-1]
    return group_norm(x, symbolic.maximum(channels, 1), scale, bias, epsilon=epsilon, layout=layout)


def l2_normalize(x: TensorLike, axis: Ints = -1, *, epsilon: float = 1e-12) -> Tensor:
    """``x / sqrt(maximum(sum(x ** 2), epsilon))``."""
    x = as_float(x)
    wide = x.astype(compute_type(x.dtype))
    squares = reductions.sum(wide**2, axis, keepdims=True)
    return (wide * rsqrt(maximum(squares, epsilon))).astype(x.dtype)


def local_response_norm(
    x: TensorLike,
    size: int,
    *,
    alpha: float = 1e-4,
    beta: float = 0.75,
    bias: float = 1.0,
    axes: Ints | None = None,
    layout: Layout = "channels_first",
) -> Tensor:
    """``x / (bias + alpha * mean(x ** 2)) ** beta``, the mean over `size` neighbouring channels.

    With `axes`, the neighbours lie along each of those instead. Beyond an edge there are zeros.
    """
    x = as_float(x)
    check_choice("layout", layout, Layout)
    channel = 1 if layout == "channels_first" else -1
    along = as_axes(channel if axes is None else axes, x.ndim)
    if symbolic.surely_equal(x.numel, 0):
        return x
    means = x.astype(compute_type(x.dtype)) ** 2
    for axis in along:
        lines = math.prod(x.extents[:axis]), x.extents[axis], math.prod(x.extents[axis + 1 :])
        means = avg_pool(
            means.reshape(lines),
            size,
            stride=1,
            padding="same",
            count_padding=True,
            layout="channels_last",
        )
    return narrowed(x / (bias + alpha * means.reshape(x.extents)) ** beta, x.dtype)


def _affine(x: Tensor, scale: TensorLike | None, bias: TensorLike | None) -> Tensor:
    x = x if scale is None else x * as_tensor(scale, x.dtype)
    return x if bias is None else x + as_tensor(bias, x.dtype)
