"""Normalizations, with the sums that come before them in a transformer."""

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends.onnx.operators.normalization import (
    layer_normalization,
    simplified_layer_normalization,
)
from clarinet.frontends.onnx.parameters import Matrix
from clarinet.frontends.onnx.registry import operator
from clarinet.ir.halves import narrowed
from clarinet.ir.tensor import Tensor, as_tensor
from clarinet.ir.types import INT32
from clarinet.nn.arguments import Layout


def _residual(x: Tensor, skip: Tensor, bias: Tensor | None) -> Tensor:
    return (x if bias is None else x + bias.astype(x.dtype)) + skip


@operator("com.microsoft.SkipLayerNormalization")
def skip_layer_normalization(
    x: Tensor,
    skip: Tensor,
    gamma: Tensor,
    beta: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    epsilon: float = 1e-12,
) -> list[Tensor]:
    total = _residual(x, skip, bias)
    return [*layer_normalization(total, gamma, beta, epsilon=epsilon), total]


@operator("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_simplified_layer_normalization(
    x: Tensor, skip: Tensor, gamma: Tensor, bias: Tensor | None = None, *, epsilon: float = 1e-12
) -> list[Tensor]:
    total = _residual(x, skip, bias)
    result, factor = simplified_layer_normalization(total, gamma, epsilon=epsilon)
    no_mean = nn.broadcast_to(as_tensor(0, factor.dtype), factor.extents)
    return [narrowed(result, x.dtype), no_mean, factor, total]


@operator("com.microsoft.EmbedLayerNormalization")
def embed_layer_normalization(
    ids: Matrix,
    segment_ids: Tensor | None = None,
    words: Tensor | None = None,
    positions: Tensor | None = None,
    segments: Tensor | None = None,
    gamma: Tensor | None = None,
    beta: Tensor | None = None,
    mask: Tensor | None = None,
    position_ids: Tensor | None = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 1,
) -> list[Tensor]:
    """The type of the mask's index only guides shape inference."""
    if words is None or positions is None:
        raise ModelError("it needs embeddings of words and of positions")
    batch, length = ids.extents
    places = positions[:length] if position_ids is None else nn.take(positions, position_ids)
    total = nn.take(words, ids) + places
    if segments is not None and segment_ids is not None:
        total = total + nn.take(segments, segment_ids)
    zeros = nn.broadcast_to(as_tensor(0, INT32), (batch,))
    lengths = zeros if mask is None else nn.sum(nn.equal(mask, 1), 1)
    return [nn.layer_norm(total, gamma, beta, epsilon=epsilon), lengths, total]


@operator("com.microsoft.GroupNorm")
def group_norm(
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    *,
    activation: int,
    groups: int,
    channels_last: int = 1,
    epsilon: float = 1e-5,
) -> Tensor:
    layout: Layout = "channels_last" if channels_last else "channels_first"
    result = nn.group_norm(x, groups, gamma, beta, epsilon=epsilon, layout=layout)
    return nn.silu(result) if activation else result
