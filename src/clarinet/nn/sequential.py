"""Layers whose results depend on the order of the elements."""

import math
from typing import Literal

from clarinet.errors import ModelError
from clarinet.ir.primitives import Best, CumulativeSum, Scatter
from clarinet.ir.tensor import Tensor, apply, broadcast
from clarinet.ir.types import FLOAT32, normalize_axis
from clarinet.nn.movement import pad, take_along_axis


def cumsum(x: Tensor, axis: int, *, exclusive: bool = False, reverse: bool = False) -> Tensor:
    axis = normalize_axis(axis, x.ndim)
    direction = slice(None, None, -1 if reverse else 1)
    lines = x.reshape(math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :]))
    sums = apply(CumulativeSum(), lines[:, direction])
    if exclusive:
        sums = pad(sums, (0, (1, 0), 0))[:, :-1]
    return sums[:, direction].reshape(x.shape)


def scatter_rows(
    base: Tensor,
    rows: Tensor,
    updates: Tensor,
    combine: Literal["replace", "add", "multiply", "maximum", "minimum"],
) -> Tensor:
    """`base` with each slice of `updates` combined into the row that `rows` names, if any."""
    width = math.prod(base.shape[1:])
    slices = broadcast(updates, (*rows.shape, *base.shape[1:])).reshape(rows.size, width)
    matrix = apply(
        Scatter(combine), base.reshape(len(base), width), rows.reshape(rows.size), slices
    )
    return matrix.reshape(base.shape)


def top_k(x: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The k largest along the last axis and their positions; equal ones go by position."""
    if not 0 <= k <= x.shape[-1]:
        raise ModelError(f"an axis of {x.shape[-1]} does not have {k} largest elements")
    rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
    positions = apply(Best(k), rows).reshape(*x.shape[:-1], k)
    return take_along_axis(x, positions), positions


def suppress_overlaps(scores: Tensor, boxes: Tensor, count: int, overlap: float) -> Tensor:
    """Greedy non-maximum suppression of each row of `scores`: positions, and -1 for none left."""
    return apply(Best(count, overlap), scores, broadcast(boxes.astype(FLOAT32), (*scores.shape, 4)))
