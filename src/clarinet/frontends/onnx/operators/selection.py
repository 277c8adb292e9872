"""Operators that sort, accumulate, or select as many elements as the data says."""

import math
from functools import partial, reduce
from typing import Literal

from clarinet import nn
from clarinet.frontends.onnx.parameters import Integer, Integers, NonScalar, Rank3
from clarinet.frontends.onnx.registry import operator
from clarinet.frontends.tracing import extents, numbers
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import INT64, normalize_axis
from clarinet.nn import sequential
from clarinet.symbolic import maximum, minimum


def _accumulate(
    operation: Literal["add", "multiply"],
    x: Tensor,
    axis: Integer,
    *,
    exclusive: bool = False,
    reverse: bool = False,
) -> Tensor:
    return sequential.accumulate(operation, x, *numbers(axis), exclusive=exclusive, reverse=reverse)


operator("CumSum")(partial(_accumulate, "add"))
operator("CumProd")(partial(_accumulate, "multiply"))


@operator("TopK")
def top_k(
    x: Tensor, k: Integer | int, *, axis: int = -1, largest: bool = True, sorted: bool = True
) -> list[Tensor]:
    (count,) = [k] if isinstance(k, int) else extents(k)
    values, positions = sequential.top_k(nn.moveaxis(x, axis, -1), count, largest=largest)
    return [nn.moveaxis(y, -1, axis) for y in (values, positions.astype(INT64))]


@operator("NonZero")
def non_zero(x: Tensor) -> Tensor:
    return sequential.nonzero(x).astype(INT64).transpose()


@operator("Compress")
def compress(x: Tensor, condition: NonScalar, *, axis: int | None = None) -> Tensor:
    x, axis = (nn.flatten(x), 0) if axis is None else (x, axis)
    return nn.take(
        x, sequential.flat_nonzero(condition[: x.extents[normalize_axis(axis, x.ndim)]]), axis
    )


@operator("Unique")
def unique(x: Tensor, *, axis: int | None = None, sorted: bool = True) -> list[Tensor]:
    x, axis = (nn.flatten(x), 0) if axis is None else (x, axis)
    firsts, inverse, counts = sequential.unique(nn.moveaxis(x, axis, 0), in_order_found=not sorted)
    return [nn.take(x, firsts, axis), *(y.astype(INT64) for y in (firsts, inverse, counts))]


@operator("NonMaxSuppression")
def non_max_suppression(
    boxes: Rank3,
    scores: Rank3,
    most: Integers | None = None,
    overlap: Tensor | None = None,
    threshold: Tensor | None = None,
    *,
    center_point_box: int = 0,
) -> Tensor:
    """A row of (item, class, box) for each pick."""
    # Each pair stands for both corners, so that these take one launch.
    pairs = nn.tile(boxes[:, None, :, None], (1, 1, 1, 2, 1))
    first, second = pairs[..., :2], pairs[..., 2:]
    if center_point_box:
        corners = first + second * [[-0.5], [0.5]]
    else:
        corners = nn.where([[True], [False]], nn.minimum(first, second), nn.maximum(first, second))
    if threshold is not None:
        scores = nn.where(scores > threshold.reshape(), scores, -math.inf)
    count = minimum(reduce(maximum, extents(most), 0), scores.extents[-1])
    picks = sequential.suppress_overlaps(
        scores, nn.flatten(corners, -2), count, 0 if overlap is None else overlap
    )
    return sequential.listed_picks(picks).astype(INT64)
