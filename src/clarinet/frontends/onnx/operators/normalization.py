"""Normalizations and softmax."""

from clarinet import nn
from clarinet.errors import UnsupportedError
from clarinet.frontends.onnx.registry import operator
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import compute_type


@operator("Softmax")
def softmax_of_flattened(x: Tensor, *, axis: int = 1) -> Tensor:
    return nn.softmax(nn.flatten(x, axis)).reshape(x.shape)


@operator("Softmax", since=13)
def softmax(x: Tensor, *, axis: int = -1) -> Tensor:
    return nn.softmax(x, axis)


@operator("LogSoftmax")
def log_softmax_of_flattened(x: Tensor, *, axis: int = 1) -> Tensor:
    return nn.log_softmax(nn.flatten(x, axis)).reshape(x.shape)


@operator("LogSoftmax", since=13)
def log_softmax(x: Tensor, *, axis: int = -1) -> Tensor:
    return nn.log_softmax(x, axis)


@operator("Hardmax")
def hardmax_of_flattened(x: Tensor, *, axis: int = 1) -> Tensor:
    return hardmax(nn.flatten(x, axis)).reshape(x.shape)


@operator("Hardmax", since=13)
def hardmax(x: Tensor, *, axis: int = -1) -> Tensor:
    rows = nn.moveaxis(x, axis, -1)
    is_first_peak = nn.equal(nn.argmax(rows, -1, keepdims=True), range(rows.shape[-1]))
    return nn.moveaxis(is_first_peak.astype(x.dtype), -1, axis)


@operator("BatchNormalization")
def batch_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
) -> Tensor:
    if training_mode:
        raise UnsupportedError("batch norm in training mode is not supported")
    statistics = [mean, variance, scale, bias]
    if spatial and x.ndim > 1:
        return nn.batch_norm(x, *statistics, epsilon=epsilon)
    # Each element of an item has statistics of its own.
    flat = nn.batch_norm(x.reshape(len(x), -1), *map(nn.flatten, statistics), epsilon=epsilon)
    return flat.reshape(x.shape)


@operator("InstanceNormalization")
def instance_normalization(
    x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5
) -> Tensor:
    return nn.instance_norm(x, scale, bias, epsilon=epsilon)


@operator("GroupNormalization", since=18)
def group_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Tensor:
    def per_channel(values: Tensor) -> Tensor:  # Before opset 21 there is one for each group.
        return nn.flatten(nn.tile(values[:, None], (1, x.shape[1] // len(values))))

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
    axes, wide = range(x.ndim)[axis:], x.astype("float32")
    mean = nn.mean(wide, axes, keepdims=True)
    inverse_deviation = nn.rsqrt(nn.mean((wide - mean) ** 2, axes, keepdims=True) + epsilon)
    return nn.layer_norm(x, scale, bias, axis=axis, epsilon=epsilon), mean, inverse_deviation


@operator("LpNormalization")
def lp_normalization(x: Tensor, *, axis: int = -1, p: int = 2) -> Tensor:
    total = nn.sum(abs(x.astype(compute_type(x.dtype))) ** p, axis, keepdims=True)
    norm = total if p == 1 else nn.sqrt(total)
    return nn.where(nn.equal(total, 0), 0, x / norm).astype(x.dtype)


@operator("LRN")
def lrn(
    x: Tensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Tensor:
    return nn.local_response_norm(x, size, alpha=alpha, beta=beta, bias=bias)
