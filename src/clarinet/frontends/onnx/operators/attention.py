"""Attention and rotary embeddings. Heads are laid out (batch, head, position, feature)."""

import math
from typing import Annotated, Literal, TypeAlias

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends.onnx.parameters import (
    Floats,
    Integers,
    NonNegative,
    Rank4,
    Requirement,
    rank,
)
from clarinet.frontends.onnx.registry import operator
from clarinet.frontends.positions import coordinates
from clarinet.ir.halves import narrowed, widened
from clarinet.ir.tensor import Tensor, iota, varying
from clarinet.ir.types import BOOL, INT32
from clarinet.nn.attending import attend, scoring
from clarinet.symbolic import minimum, surely_equal

_Heads: TypeAlias = Annotated[Floats, rank(3, 4)]
_Reach: TypeAlias = Annotated[int, Requirement("of -1 or more", lambda n: n >= -1)]


def split_heads(x: Tensor, heads: int) -> Tensor:
    if x.ndim != 3 or heads < 1 or x.extents[2] % heads or not x.extents[2]:
        raise ModelError(f"a tensor of shape {x.extents} cannot be split into {heads} heads")
    return x.reshape(*x.extents[:2], heads, x.extents[2] // heads).transpose(0, 2, 1, 3)


def merge_heads(x: Tensor) -> Tensor:
    return nn.flatten(x.transpose(0, 2, 1, 3), 2)


@operator("Attention", since=23)
def attention(
    query: _Heads,
    key: _Heads,
    value: _Heads,
    mask: Annotated[Tensor, rank(1, 2, 3, 4)] | None = None,
    past_key: Rank4 | None = None,
    past_value: Rank4 | None = None,
    lengths: Integers | None = None,
    *,
    is_causal: int = 0,
    kv_num_heads: int = 0,
    left_window_size: _Reach = -1,
    q_num_heads: int = 0,
    qk_matmul_output_mode: Literal[0, 1, 2, 3] = 0,
    right_window_size: _Reach = -1,
    scale: float | None = None,
    softcap: float = 0,
    softmax_precision: int = 0,
    outputs: int,
) -> list[Tensor]:
    """The softmax is never computed in less than float32, whatever `softmax_precision` allows."""
    is_flat, counts = query.ndim == 3, (q_num_heads, kv_num_heads, kv_num_heads)
    if is_flat:
        query, key, value = map(split_heads, (query, key, value), counts)
    if (past_key is None) != (past_value is None):
        raise ModelError("it needs both past_key and past_value, or neither")
    count, earlier = query.extents[2], varying(0, INT32)
    if past_key is not None and past_value is not None:
        earlier = varying(past_key.extents[2], INT32)
        key, value = nn.concatenate([past_key, key], 2), nn.concatenate([past_value, value], 2)
    bounds = []
    if lengths is not None:
        bounds.append(live := lengths.astype(INT32).reshape(lengths.numel, 1))
        earlier = live - varying(count, INT32)
    positions = earlier + iota(count)
    if (ahead := 0 if is_causal else right_window_size) >= 0:
        bounds.append(positions + (ahead + 1))
    starts = positions - left_window_size if left_window_size >= 0 else None
    ends = nn.minimum(*bounds) if bounds[1:] else next(iter(bounds), None)

    # Keys beyond a shorter mask are hidden.
    masks, seen = [], key.extents[2]
    if mask is not None:
        masks, seen = [mask], minimum(mask.extents[-1], seen)
    k, v = (x if surely_equal(seen, x.extents[2]) else x[:, :, :seen] for x in (key, value))
    softcap = max(softcap, 0)
    result = attend(query, k, v, masks, starts=starts, ends=ends, scale=scale, softcap=softcap)
    results = [merge_heads(result) if is_flat else result, key, value]
    if outputs > 3:
        mode = qk_matmul_output_mode
        scores = _scores(query, key, scale, softcap if mode else 0)
        scores = _masked(scores, mask, starts, ends) if mode > 1 else scores
        if mode == 3:
            scores = nn.where(nn.max(scores, -1, keepdims=True) > -math.inf, nn.softmax(scores), 0)
        results.append(narrowed(scores, query.dtype))
    return results


def _scores(query: Tensor, key: Tensor, scale: float | None, softcap: float) -> Tensor:
    """Written out, for the output that shows them."""
    batch, heads, count, depth = query.extents
    stacked = widened(query).reshape(batch, key.extents[1], heads // key.extents[1] * count, depth)
    products = nn.matmul(stacked, key.transpose(0, 1, 3, 2))
    return scoring(depth, scale, softcap)(products.reshape(batch, heads, count, key.extents[2]))


def _masked(
    scores: Tensor, mask: Tensor | None, starts: Tensor | None, ends: Tensor | None
) -> Tensor:
    batch, _, count, length = scores.extents
    if mask is not None:
        bias = nn.where(mask, 0, -math.inf) if mask.dtype == BOOL else mask.astype(scores.dtype)
        padding = [*[(0, 0)] * (mask.ndim - 1), (0, length - mask.extents[-1])]
        scores = scores + nn.pad(bias, padding, value=-math.inf)
    for span, is_inside in (starts, nn.greater_equal), (ends, nn.less):
        if span is not None:
            edge = nn.broadcast_to(span, (batch, count))[:, None, :, None]
            scores = nn.where(is_inside(iota(length), edge), scores, -math.inf)
    return scores


@operator("RotaryEmbedding", since=23)
def rotary_embedding(
    x: _Heads,
    cos: Annotated[Floats, rank(2, 3)],
    sin: Annotated[Floats, rank(2, 3)],
    positions: Annotated[Integers, rank(2)] | None = None,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: NonNegative = 0,
) -> Tensor:
    heads = split_heads(x, num_heads) if x.ndim == 3 else x
    count = (rotary_embedding_dim or heads.extents[3]) // 2
    if {cos.ndim, sin.ndim} != {3 if positions is None else 2}:
        raise ModelError("its tables need two axes if it has position_ids, and otherwise three")
    result = rotated(heads, cos[..., :count], sin[..., :count], positions, interleaved)
    return merge_heads(result) if x.ndim == 3 else result


def rotated(
    x: Tensor, cos: Tensor, sin: Tensor, positions: Tensor | None, interleaved: int
) -> Tensor:
    """Turns pairs of each head's first features, in one map.

    The tables have a row for each of `positions` (batch, position), or without those are the rows.
    """
    count = cos.extents[-1]
    turned, rest = x[..., : 2 * count], x[..., 2 * count :]
    pair_axis = -1 if interleaved else -2
    pairs = turned.reshape(*x.extents[:-1], *((count, 2) if interleaved else (2, count)))
    rows = (table if positions is None else nn.take(table, positions) for table in (cos, sin))
    cos, sin = (nn.expand_dims(row, (1, pair_axis)) for row in rows)
    partners = pairs[..., ::-1] if interleaved else pairs[..., ::-1, :]
    signs = 2 * coordinates(pairs.extents, pair_axis) - 1
    turned = (pairs * cos + partners * sin * signs).reshape(turned.extents)
    return nn.concatenate([narrowed(turned, x.dtype), rest], -1)
