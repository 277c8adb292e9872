"""Pooling over regions of interest, whose places come from the data."""

import itertools
from functools import reduce
from typing import Literal, TypeAlias

from clarinet.errors import ModelError
from clarinet.ir import limits
from clarinet.ir.tensor import Tensor, TensorLike, annotate, as_tensor, elementwise, raw, varying
from clarinet.ir.types import FLOAT32, INT32, with_extent
from clarinet.nn.arguments import (
    Ints,
    Layout,
    check_choice,
    from_channels_last,
    per_axis,
    to_channels_last,
)
from clarinet.nn.elementwise import ceil, clip, floor, maximum, round_half_away, where
from clarinet.nn.movement import concatenate, gather, stored_as
from clarinet.nn.pooling import max_pool

BoxFormat: TypeAlias = Literal["xyxy", "xywh"]


def roi_pool(
    x: TensorLike,
    boxes: TensorLike,
    size: Ints,
    *,
    scale: float = 1.0,
    box_format: BoxFormat = "xyxy",
    ceil_mode: bool = True,
    layout: Layout = "channels_first",
) -> Tensor:
    """Cut each box into (rows, columns) bins, and take the largest pixel of each, or 0 if none.

    A row of `boxes` is an item of the batch, left, top, and then the last column and row ("xyxy")
    or the width and height ("xywh"). These four are multiplied by `scale` and rounded, and a box
    has at least one pixel. A bin's start is rounded down, and its end up if `ceil_mode` is set.
    """
    check_choice("box_format", box_format, BoxFormat)
    x, boxes = to_channels_last(as_tensor(x), layout), as_tensor(boxes, FLOAT32)
    if x.ndim != 4 or (0 in x.extents[:-1] and boxes.numel):
        raise ModelError(f"regions are taken from a batch of 2-D images, not from {x}")
    if boxes.extents[1:] != (5,):
        raise ModelError(f"boxes need the shape (count, 5), not {boxes.extents}")
    bins = per_axis("size", size, 2)
    limits.check_shape(shape := (boxes.extents[0], *bins, x.extents[-1]))
    origins, others = (round_half_away(boxes[:, i : i + 2] * scale) for i in (1, 3))
    lengths = maximum(others - origins + 1 if box_format == "xyxy" else others, 1)

    # A bin's length is not known while tracing. But two runs of the largest power of two that
    # fits, one from each end, cover it, and the maxima of all such runs are soon tabulated.
    table, layer = (
        raw(x),
        clip(boxes[:, 0].astype(INT32), 0, varying(x.extents[0] - 1, INT32))[:, None, None, None],
    )
    runs, is_empty = [], as_tensor(False)
    for axis, column in (1, 1), (2, 0):
        count, extent = bins[axis - 1], x.extents[axis]
        start, end = (
            clip(edge + origins[:, column, None], 0, varying(extent, FLOAT32))
            .astype(INT32)
            .reshape(with_extent((boxes.extents[0], 1, 1, 1), axis, count))
            for edge in _bin_edges(lengths[:, column, None], count, ceil_mode)
        )
        level = 31 - elementwise("leading_zeros", maximum(end - start, 1))
        layer, is_empty = (
            layer + level * varying(table.extents[0], INT32),
            is_empty | (end <= start),
        )
        runs.append((start, end - (as_tensor(1, INT32) << level)))
        table = _maxima_of_runs(table, axis)

    corners = [gather(table, {0: layer, 1: i, 2: j}, shape) for i, j in itertools.product(*runs)]
    pooled = where(is_empty, stored_as(0, x), reduce(maximum, corners))
    return from_channels_last(annotate(pooled, x.quantization), layout)


def _bin_edges(length: Tensor, count: int, ceil_mode: bool) -> tuple[Tensor, Tensor]:
    """Where each of `count` bins starts and ends, from the start of its box."""
    if ceil_mode:  # In float32 as other engines compute it, so that near ties go the same way.
        edges = length / count * limits.counting(count + 1)
        return floor(edges[:, :-1]), ceil(edges[:, 1:])
    edges = elementwise("divide", length.astype(INT32) * limits.counting(count + 1), count)
    return edges[:, :-1], edges[:, 1:]


def _maxima_of_runs(x: Tensor, axis: int) -> Tensor:
    """The maxima of the 1, 2, 4 ... pixels from each one on along `axis`, batch after batch."""
    levels = [x]
    for level in itertools.takewhile(lambda n: 2 << n <= x.extents[axis], itertools.count()):
        size, gaps = (with_extent((1, 1), axis - 1, n) for n in (2, 2**level))
        padding = [(0, (n - 1) * gap) for n, gap in zip(size, gaps, strict=True)]
        levels.append(
            max_pool(
                levels[-1], size, stride=1, padding=padding, dilation=gaps, layout="channels_last"
            )
        )
    return concatenate(levels)
