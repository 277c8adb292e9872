"""Normalizations and softmax."""

from collections.abc import Sequence
from typing import Annotated, Literal

from clarinet import nn
from clarinet.frontends.onnx.parameters import NonScalar, Positive, Vector, least_rank
from clarinet.frontends.onnx.registry import operator
from clarinet.ir.halves import narrowed
from clarinet.ir.tensor import Tensor, iota
from clarinet.ir.types import compute_type
from clarinet.symbolic import maximum


@operator("Softmax")
def softmax_of_flattened(x: Tensor, *, axis: int = 1) -> Tensor:
    return nn.softmax(nn.flatten(x, axis)).reshape(x.extents)


@operator("Softmax", since=13)
def softmax(x: Tensor, *, axis: int = -1) -> Tensor:
    return nn.softmax(x, axis)


@operator("LogSoftmax")
def log_softmax_of_flattened(x: Tensor, *, axis: int = 1) -> Tensor:
    return nn.log_softmax(nn.flatten(x, axis)).reshape(x.extents)


@operator("LogSoftmax", since=13)
def log_softmax(x: Tensor, *, axis: int = -1) -> Tensor:
    return nn.log_softmax(x, axis)


@operator("Hardmax")
def hardmax_of_flattened(x: Tensor, *, axis: int = 1) -> Tensor:
    return hardmax(nn.flatten(x, axis)).reshape(x.extents)


@operator("Hardmax", since=13)
def hardmax(x: Tensor, *, axis: int = -1) -> Tensor:
    rows = nn.moveaxis(x, axis, -1)
    if not rows.extents[-1]:
        return x
    is_first_peak = nn.equal(nn.argmax(rows, -1, keepdims=True), iota(rows.extents[-1]))
    return nn.moveaxis(is_first_peak.astype(x.dtype), -1, axis)


def _moments(x: Tensor, axes: Sequence[int]) -> tuple[Tensor, Tensor]:
    mean = nn.mean(x, axes, keepdims=True)
    return mean, nn.mean((x - mean) ** 2, axes, keepdims=True)


@operator("BatchNormalization")
def batch_normalization(
    x: NonScalar,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
) -> Tensor | list[Tensor]:
    if training_mode:
        own = _moments(x.astype(compute_type(x.dtype)), [0, *range(2, x.ndim)])
        own_mean, own_variance = map(nn.flatten, own)
        running = [
            narrowed(old * momentum + new * (1 - momentum), old.dtype)
            for old, new in ((mean, own_mean), (variance, own_variance))
        ]
        return [nn.batch_norm(x, own_mean, own_variance, scale, bias, epsilon=epsilon), *running]
    statistics = [mean, variance, scale, bias]
    if spatial and x.ndim > 1:
        return nn.batch_norm(x, *statistics, epsilon=epsilon)
    # Each element of an item has statistics of its own.
    flat = nn.batch_norm(
        x.reshape(x.extents[0], mean.numel), *map(nn.flatten, statistics), epsilon=epsilon
    )
    return flat.reshape(x.extents)


@operator("InstanceNormalization")
def instance_normalization(
    x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5
) -> Tensor:
    return nn.instance_norm(x, scale, bias, epsilon=epsilon)


@operator("GroupNormalization", since=18)
def group_normalization(
    x: Annotated[Tensor, least_rank(2)],
    scale: Vector,
    bias: Vector,
    *,
    num_groups: Positive,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Tensor:
    def per_channel(values: Tensor) -> Tensor:  # Before opset 21 there is one for each group.
        return nn.flatten(
            nn.tile(values[:, None], (1, x.extents[1] // maximum(values.extents[0], 1)))
        )

    return nn.group_norm(x, num_groups, per_channel(scale), per_channel(bias), epsilon=epsilon)


@operator("LayerNormalization")
def layer_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> tuple[Tensor, Tensor, Tensor]:
    mean, variance = _moments(x.astype("float32"), range(x.ndim)[axis:])
    result = nn.layer_norm(x, scale, bias, axis=axis, epsilon=epsilon)
    return result, mean, nn.rsqrt(variance + epsilon)


@operator("SimplifiedLayerNormalization")
def simplified_layer_normalization(
    x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> tuple[Tensor, Tensor]:
    """ONNX Runtime's name for RMS normalization, which it puts in ONNX's own domain."""
    wide = x.astype(compute_type(x.dtype))
    factor = nn.rsqrt(nn.mean(wide**2, range(x.ndim)[axis:], keepdims=True) + epsilon)
    return narrowed(wide * factor * scale, scale.dtype), factor


@operator("LpNormalization")
def lp_normalization(x: Tensor, *, axis: int = -1, p: Literal[1, 2] = 2) -> Tensor:
    total = nn.sum(abs(x.astype(compute_type(x.dtype))) ** p, axis, keepdims=True)
    norm = total if p == 1 else nn.sqrt(total)
    return nn.where(nn.equal(total, 0), 0, x / norm).astype(x.dtype)


@operator("LRN")
def lrn(
    x: Tensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Tensor:
    return nn.local_response_norm(x, size, alpha=alpha, beta=beta, bias=bias)
