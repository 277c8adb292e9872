"""Attention. Heads are laid out (batch, head, position, feature)."""

import math
from collections.abc import Callable, Sequence
from numbers import Integral

from clarinet.errors import ModelError
from clarinet.ir.formulas import expression_of
from clarinet.ir.primitives import Attention
from clarinet.ir.tensor import (
    Tensor,
    TensorLike,
    apply,
    as_tensor,
    broadcast,
    common_type,
    iota,
    varying,
)
from clarinet.ir.types import BOOL, INT32, Shape, compute_type
from clarinet.nn.activations import tanh
from clarinet.nn.arguments import as_real
from clarinet.nn.elementwise import where
from clarinet.symbolic import Extent, Symbolic, surely_equal


def attention(
    query: TensorLike,
    key: TensorLike,
    value: TensorLike,
    mask: TensorLike | None = None,
    *,
    causal: bool = False,
    lengths: TensorLike | None = None,
    window: int | None = None,
    scale: float | None = None,
    softcap: float | None = None,
) -> Tensor:
    """``softmax(scale * query @ key.T + mask) @ value`` for (batch, head, position, feature).

    Keys and values may have fewer heads than the queries, of which a run then shares one. A
    boolean `mask` is true where a query sees a key, and one of floats is added. Only the first
    `lengths` keys count, which is a number for all the batch or one for each item. If `causal`, the
    queries stand at the last of those positions, and each sees its own and the earlier ones, or
    only the last `window` of them. `scale` is one over the root of the features by default, and
    `softcap` bounds the scores by a tanh. A query that sees no key gives zeros.
    """
    dtype = common_type([query, key, value], floating=True)
    query, key, value = (as_tensor(x, dtype) for x in (query, key, value))
    _check_heads(query, key, value)
    if window is not None and not (
        causal and isinstance(window, Integral | Symbolic) and window > 0
    ):
        raise ModelError(f"a window needs causal=True and a positive whole number, not {window!r}")
    count, ends = query.extents[2], None
    if lengths is not None:
        lengths = as_real(lengths)
        if lengths.dtype.kind not in "iu" or lengths.extents not in ((), (1,), query.extents[:1]):
            raise ModelError(f"lengths must be an integer, or one for each item, not {lengths}")
        ends = lengths.astype(INT32).reshape(lengths.numel, 1)
    if causal:
        live = varying(key.extents[2], INT32) if ends is None else ends
        ends = live if surely_equal(count, 1) else live + (iota(count) + varying(1 - count, INT32))
    starts = None if window is None or ends is None else ends - window
    masks = [] if mask is None else [as_real(mask)]
    if any(x.dtype.kind in "iu" for x in masks):  # Added, a tokenizer's 0 and 1 would hide nothing.
        raise ModelError("a mask must be of booleans or floats; for one of 0 and 1, pass mask != 0")
    return attend(query, key, value, masks, starts=starts, ends=ends, scale=scale, softcap=softcap)


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    masks: Sequence[Tensor] = (),
    *,
    starts: Tensor | None = None,
    ends: Tensor | None = None,
    sinks: Tensor | None = None,
    scale: float | None = None,
    softcap: float | None = None,
) -> Tensor:
    """`attention` with the span of keys that each query sees, as for the primitive."""
    _check_heads(query, key, value)
    batch, heads, count, depth = query.extents
    wide = compute_type(query.dtype)
    primitive = Attention(
        expression_of(scoring(depth, scale, softcap), wide, *(x.dtype for x in masks)),
        has_starts=starts is not None,
        has_ends=ends is not None,
        has_sinks=sinks is not None,
    )
    spans = [broadcast(x.astype(INT32), (batch, count)) for x in (starts, ends) if x is not None]
    per_head = [] if sinks is None else [broadcast(sinks.astype(wide), (heads,))]
    operands = [_for_scores(x, (batch, heads, count, key.extents[2])) for x in masks]
    return apply(primitive, query, key, value, *spans, *per_head, *operands).transpose(0, 2, 1, 3)


def _check_heads(query: Tensor, key: Tensor, value: Tensor) -> None:
    if any(x.ndim != 4 or x.dtype.kind != "f" for x in (query, key, value)):
        need = "floats of the shape (batch, head, position, feature)"
    elif query.extents[0] != key.extents[0] or key.extents[:3] != value.extents[:3]:
        need = "one batch, and a value for each key"
    elif query.extents[3] != key.extents[3] or not query.extents[3]:
        need = "the same features in queries and keys, and at least one"
    elif not key.extents[1] or query.extents[1] % key.extents[1]:
        need = "the same number of heads of queries for each head of keys"
    else:
        return
    raise ModelError(f"attention needs {need}, but gets {query}, {key} and {value}")


def scoring(depth: Extent, scale: float | None, softcap: float | None) -> Callable[..., Tensor]:
    """The function from a product and its masks to a score."""
    factor = int(depth) ** -0.5 if scale is None else scale

    def score_of(product: Tensor, *masks: Tensor) -> Tensor:
        score = softcap * tanh(product * (factor / softcap)) if softcap else product * factor
        for x in masks:
            score = where(x, score, -math.inf) if x.dtype == BOOL else score + x.astype(score.dtype)
        return score

    return score_of


def _for_scores(mask: Tensor, shape: Shape) -> Tensor:
    """With four axes. It is not spread out, since the scores may be too many for any tensor."""
    own = (1,) * (4 - mask.ndim) + mask.extents
    if mask.ndim > 4 or any(n != m and n != 1 for n, m in zip(own, shape, strict=True)):
        raise ModelError(f"a mask of shape {mask.extents} does not fit scores of shape {shape}")
    pairs = zip(own, shape, strict=True)
    return broadcast(mask, tuple(1 if surely_equal(n, 1) or n != m else m for n, m in pairs))
