"""Attention and rotary embeddings. Heads are laid out (batch, head, position, feature)."""

from collections.abc import Sequence
from typing import Annotated, Any

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.onnx.operators.attention import merge_heads, rotated, split_heads
from clarinet.frontends.onnx.operators.microsoft.quantized import matmul_integer_to_float
from clarinet.frontends.onnx.operators.normalization import simplified_layer_normalization
from clarinet.frontends.onnx.parameters import (
    AttributesOf,
    Integer,
    Integers,
    Matrix,
    Positive,
    Rank4,
    rank,
)
from clarinet.frontends.onnx.registry import operator
from clarinet.frontends.positions import extent_of, updated
from clarinet.frontends.tracing import extents
from clarinet.ir.tensor import Tensor, as_tensor, iota, varying
from clarinet.ir.types import INT32
from clarinet.nn.attending import attend
from clarinet.symbolic import indicator, maximum, surely_at_most, surely_equal

# What a padding mask adds to the scores that it hides, unless the node says otherwise.
_MASK_FILTER = -10000.0


def _refuse(**options: object) -> None:
    for name, value in options.items():
        if isinstance(value, Tensor) or value:
            raise UnsupportedError(f"{name} is not supported")


def _unmasked(mask: Tensor, key: Tensor) -> Tensor:
    """Where a padding mask, in any of its forms, lets a query see a key."""
    batch, keys = key.extents[0], iota(key.extents[2])
    if mask.ndim in (2, 3):
        return nn.expand_dims(mask > 0, range(1, 5 - mask.ndim))
    if mask.extents not in ((batch,), (2 * batch,)):
        raise UnsupportedError(f"a mask of shape {mask.extents} is not supported")
    end, *start = mask.reshape(1 if mask.numel == batch else 2, batch, 1, 1, 1)
    return (keys < end) & (keys >= start[0]) if start else keys < end


def _attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    past: Sequence[Tensor],
    mask: Tensor | None,
    bias: Tensor | None,
    /,
    *,
    mask_filter_value: float = _MASK_FILTER,
    scale: float = 0,
    unidirectional: int = 0,
    **others: object,
) -> list[Tensor]:
    """The result, and the keys and the values with those of the `past` before them."""
    _refuse(**others)
    if len(past) not in (0, 2) or any(x.ndim != 4 for x in (query, key, value, *past)):
        raise ModelError("its queries, keys and values, past ones too, do not come in heads")
    earlier = past[0].extents[2] if past else 0
    if past:
        key, value = (nn.concatenate(pair, 2) for pair in zip(past, (key, value), strict=True))
    masks, ends = [] if bias is None else [bias], None
    if mask is not None:
        masks.append(nn.where(_unmasked(mask, key), 0, mask_filter_value))
    if unidirectional and not surely_at_most(query.extents[2], 1):
        # A lone query sees all the keys.
        ahead = varying(earlier + (1 - indicator(query.extents[2] - 1)) * key.extents[2], INT32)
        ends = iota(query.extents[2]) + (ahead + 1)
    result = attend(query, key, value, masks, ends=ends, scale=scale or None)
    return [merge_heads(result), key, value]


def _self_attention(
    projected: Tensor,
    mask: Tensor | None,
    past: Tensor | None,
    bias: Tensor | None,
    /,
    *,
    num_heads: int,
    qkv_hidden_sizes: Sequence[int] = (),
    outputs: int,
    **options: Annotated[Any, AttributesOf(_attend)],
) -> list[Tensor]:
    if len(qkv_hidden_sizes) not in (0, 3):
        raise ModelError(f"qkv_hidden_sizes needs 3 numbers, not {qkv_hidden_sizes}")
    parts = nn.split(projected, qkv_hidden_sizes or 3, -1)
    query, key, value = (split_heads(x, num_heads) for x in parts)
    earlier = [] if past is None else list(past)
    result, *present = _attend(query, key, value, earlier, mask, bias, **options)
    return [result, nn.stack(present)] if outputs > 1 else [result]


@operator("com.microsoft.Attention")
def attention(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    past: Annotated[Tensor, rank(5)] | None = None,
    attention_bias: Tensor | None = None,
    past_sequence_length: Tensor | None = None,
    *,
    outputs: int,
    **options: Annotated[Any, AttributesOf(_self_attention)],
) -> list[Tensor]:
    _refuse(past_sequence_length=past_sequence_length)
    projected = nn.linear(x, weights.transpose(), bias)
    return _self_attention(projected, mask, past, attention_bias, outputs=outputs, **options)


@operator("com.microsoft.QAttention")
def quantized_attention(
    x: Integers,
    weights: Integers,
    bias: Tensor,
    x_scale: Tensor,
    weight_scale: Tensor,
    mask: Tensor | None = None,
    x_zero_point: Tensor | None = None,
    weight_zero_point: Tensor | None = None,
    past: Annotated[Tensor, rank(5)] | None = None,
    *,
    outputs: int,
    **options: Annotated[Any, AttributesOf(_self_attention)],
) -> list[Tensor]:
    projected = matmul_integer_to_float(
        x, weights, x_scale, weight_scale, x_zero_point, weight_zero_point, bias
    )
    return _self_attention(projected, mask, past, None, outputs=outputs, **options)


@operator("com.microsoft.MultiHeadAttention")
def multi_head_attention(
    query: Annotated[Tensor, rank(3, 5)],
    key: Tensor | None = None,
    value: Tensor | None = None,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    attention_bias: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    past_sequence_length: Tensor | None = None,
    cache_indirection: Tensor | None = None,
    *,
    num_heads: int,
    **options: Annotated[Any, AttributesOf(_attend)],
) -> list[Tensor]:
    _refuse(past_sequence_length=past_sequence_length, cache_indirection=cache_indirection)
    parts: list[Tensor] = []
    for x in (query, key, value):
        if x is not None:  # Five axes hold several parts: (batch, position, head, part, feature).
            parts += [nn.flatten(part, 2) for part in nn.moveaxis(x, 3, 0)] if x.ndim == 5 else [x]
    if len(parts) != 3:
        raise ModelError("it needs a query, a key and a value, apart or packed")
    if bias is not None:
        # Keys and values that are split into heads come from a cache, and have had their bias.
        hidden = parts[0].extents[-1]
        biases = nn.split(bias, [hidden, hidden, bias.numel - 2 * hidden])
        parts = [x + b if x.ndim == 3 else x for x, b in zip(parts, biases, strict=True)]
    query, key, value = (split_heads(x, num_heads) if x.ndim == 3 else x for x in parts)
    past = [x for x in (past_key, past_value) if x is not None]
    return _attend(query, key, value, past, mask, attention_bias, **options)


@operator("com.microsoft.RotaryEmbedding")
def rotary_embedding(
    x: Annotated[Tensor, rank(3, 4)],
    positions: Tensor,
    cos: Matrix,
    sin: Matrix,
    *,
    interleaved: int = 0,
    is_packed_batching: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
) -> Tensor:
    _refuse(is_packed_batching=is_packed_batching, scale=scale != 1)
    heads = x
    if x.ndim == 3:
        heads = split_heads(x, num_heads or x.extents[2] // max(2 * cos.extents[1], 1))
    if positions.ndim < 2:  # Only the first position is given.
        positions = positions.reshape(1, 1) + iota(heads.extents[2], positions.dtype)
    count = (rotary_embedding_dim or heads.extents[3]) // 2
    result = rotated(heads, cos[:, :count], sin[:, :count], positions, interleaved)
    return merge_heads(result) if x.ndim == 3 else result


def _appended(past: Tensor | None, new: Tensor, starts: Tensor, capacity: int) -> Tensor:
    """A cache that holds each item's past up to its start, then `new`, and then zeros."""
    past = new[:, :, :0] if past is None else past
    return updated(past, new, starts, 2, maximum(capacity, past.extents[2]), truncates=True)


@operator("com.microsoft.GroupQueryAttention")
def group_query_attention(
    query: Tensor,
    key: Tensor | None = None,
    value: Tensor | None = None,
    past_key: Rank4 | None = None,
    past_value: Rank4 | None = None,
    last_positions: Integers | None = None,
    total_sequence_length: Integer | None = None,
    cos: Matrix | None = None,
    sin: Matrix | None = None,
    position_ids: Tensor | None = None,
    attention_bias: Tensor | None = None,
    head_sink: Tensor | None = None,
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
    q_norm_weight: Tensor | None = None,
    k_norm_weight: Tensor | None = None,
    query_seqlens: Tensor | None = None,
    *,
    num_heads: Positive,
    kv_num_heads: Positive,
    causal: int = 1,
    do_rotary: int = 0,
    k_norm_epsilon: float = 0,
    k_quant_type: str = "NONE",
    local_window_size: int = -1,
    q_norm_epsilon: float = 0,
    qk_norm_epsilon: float = 1e-6,
    rotary_interleaved: int = 0,
    scale: float = 0,
    smooth_softmax: int = -1,
    softcap: float = 0,
    v_quant_type: str = "NONE",
    **others: object,
) -> list[Tensor]:
    _refuse(k_quant_type=k_quant_type != "NONE", v_quant_type=v_quant_type != "NONE")
    _refuse(k_scale=k_scale, v_scale=v_scale, query_seqlens=query_seqlens, **others)
    if last_positions is None or total_sequence_length is None:
        raise ModelError("it needs seqlens_k and total_sequence_length")
    counts, packed = (num_heads, kv_num_heads, kv_num_heads), None
    if key is None or value is None:
        packed = split_heads(query, sum(counts))
        query, key, value = nn.split(packed, counts, 1)
    else:
        query, key, value = map(split_heads, (query, key, value), counts)
    length, (total,) = query.extents[2], extents(total_sequence_length)
    if key.extents[2] != length:
        raise UnsupportedError("new keys that are not as many as the queries are not supported")

    # A first prompt is padded at its end. Later, every new token is a real one.
    ends = last_positions.reshape(query.extents[0]) + 1
    if surely_equal(length, total):
        starts = nn.broadcast_to(as_tensor(0, INT32), ends.extents)
    else:
        starts = (ends - extent_of(query, 2)) * indicator(abs(total - length))
    positions = starts[:, None] + iota(length)

    def embedded(x: Tensor, norm_weight: Tensor | None, epsilon: float) -> Tensor:
        if norm_weight is not None:
            x, _ = simplified_layer_normalization(
                x, norm_weight, epsilon=epsilon or qk_norm_epsilon
            )
        if not do_rotary:
            return x
        if cos is None or sin is None:
            raise ModelError("do_rotary needs cos_cache and sin_cache")
        angles = positions if position_ids is None else position_ids
        return rotated(x, cos, sin, angles, rotary_interleaved)

    if packed is not None and q_norm_weight is None and k_norm_weight is None:
        # One launch turns both.
        query, key = nn.split(embedded(packed[:, :-kv_num_heads], None, 0), counts[:2], 1)
    else:
        query = embedded(query, q_norm_weight, q_norm_epsilon)
        key = embedded(key, k_norm_weight, k_norm_epsilon)
    key = _appended(past_key, key, starts, total)
    value = _appended(past_value, value, starts, total)

    seen = nn.minimum(positions + 1, ends[:, None]) if causal else ends[:, None]
    if head_sink is None and smooth_softmax == 1:
        head_sink = as_tensor([0.0])
    result = attend(
        query,
        key[:, :, :total],
        value[:, :, :total],
        [] if attention_bias is None else [attention_bias[..., :total]],
        starts=seen - local_window_size if local_window_size >= 0 else None,
        ends=seen,
        sinks=head_sink,
        scale=scale or None,
        softcap=softcap,
    )
    return [merge_heads(result), key, value]
