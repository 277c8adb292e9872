"""Attention: two products and the softmax between them, whose scores are never stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeAlias, TypeVar

import numpy as np

from clarinet.ir.expression import Expression
from clarinet.ir.primitives.base import Primitive
from clarinet.ir.types import Array, TensorType, compute_type

T = TypeVar("T")

Zeroed: TypeAlias = Literal["none", "masked", "undefined"]
"""Which rows of probabilities are zeros and not NaN: those whose scores are all minus infinity, or
also those with a score that is NaN or infinite."""


@dataclass(frozen=True)
class AttentionInputs(Generic[T]):
    queries: T
    """(batch, heads, queries, depth)"""
    keys: T
    """(batch, key heads, keys, depth). A run of heads of queries shares each head."""
    values: T
    """(batch, key heads, keys, width)"""
    starts: T | None
    """(batch, queries) of int32: the first key that each query sees."""
    ends: T | None
    """Likewise the first that it no longer sees. Keys that none has reached may hold anything."""
    sinks: T | None
    """(heads,): one more score in each row, whose probability goes to no value."""
    operands: Sequence[T]
    """Those of the scoring, which broadcast to (batch, heads, queries, keys)."""


@dataclass(frozen=True)
class Attention(Primitive):
    """``softmax(scoring(queries @ keys.T, *operands)) @ values``: (batch, queries, heads, width).

    The scoring holds the scale, and any cap, bias or mask.
    """

    scoring: Expression
    has_starts: bool = False
    has_ends: bool = False
    has_sinks: bool = False
    zeroed: Zeroed = "masked"

    def named(self, inputs: Sequence[T]) -> AttentionInputs[T]:
        rest = iter(inputs[3:])
        are_given = self.has_starts, self.has_ends, self.has_sinks
        starts, ends, sinks = (next(rest) if is_given else None for is_given in are_given)
        return AttentionInputs(inputs[0], inputs[1], inputs[2], starts, ends, sinks, list(rest))

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        queries, _, values = inputs[:3]
        batch, heads, count, _ = queries.shape
        return [TensorType((batch, count, heads, values.shape[-1]), queries.dtype)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        x, dtype = self.named(inputs), compute_type(inputs[0].dtype)
        sharing = x.queries.shape[1] // max(x.keys.shape[1], 1)
        keys, values = (y.astype(dtype).repeat(sharing, 1) for y in (x.keys, x.values))
        products = np.matmul(x.queries, keys.swapaxes(2, 3), dtype=dtype)
        scores = self.scoring.evaluate(np.broadcast_arrays(products, *x.operands))

        positions = np.arange(keys.shape[2])
        is_seen = np.ones((len(keys), 1, *scores.shape[2:]), bool)
        if x.starts is not None:
            is_seen &= positions >= x.starts[:, None, :, None]
        if x.ends is not None:
            is_seen &= positions < x.ends[:, None, :, None]
        scores = np.where(is_seen, scores, -np.inf).astype(dtype)
        values = np.where(np.expand_dims(is_seen.any(2), -1), values, 0)

        peak = scores.max(-1, keepdims=True, initial=-np.inf)
        shift = np.where(peak == -np.inf, 0, peak)
        powers = np.exp(scores - shift)
        total = powers.sum(-1, keepdims=True)
        if x.sinks is not None:
            total += np.exp(x.sinks.astype(dtype)[:, None, None] - shift)
        is_zero = {"none": False, "masked": total == 0, "undefined": ~(total > 0)}[self.zeroed]
        return [(np.where(is_zero, 0, powers / total) @ values).swapaxes(1, 2)]
