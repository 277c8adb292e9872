"""Operators that sample images where another input says: on a grid, in boxes, or at offsets."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.onnx.operators.interpolation import (
    Taps,
    cubic_taps,
    interpolate,
    linear_taps,
    nearest_taps,
    rounded_to,
)
from clarinet.frontends.onnx.operators.windows import Placement, window_of
from clarinet.frontends.onnx.parameters import (
    AttributesOf,
    Floats,
    Integers,
    Matrix,
    Positive,
    Rank4,
    Spatial,
    Vector,
    one_of,
)
from clarinet.frontends.onnx.registry import operator
from clarinet.frontends.positions import along, coordinates, extent_of
from clarinet.frontends.tracing import extents, numbers
from clarinet.ir import limits
from clarinet.ir.halves import narrowed
from clarinet.ir.tensor import Tensor, as_tensor, iota, varying
from clarinet.ir.types import INT32, ceil_div, compute_type
from clarinet.symbolic import Extent, maximum, typical

_FILTERS: dict[str, Callable[[Tensor], Taps]] = {
    "nearest": nearest_taps,
    "linear": linear_taps,
    "bilinear": linear_taps,
    "cubic": cubic_taps,
    "bicubic": cubic_taps,
}
# Boxes are pooled in batches that store at most about this many elements on the way.
_LARGEST_INTERMEDIATE = 2**25
# A bin's samples are more than half a pixel apart, so a run of this many covers a pixel's reach.
_SAMPLES_NEAR_A_PIXEL = 6


@operator("AffineGrid")
def affine_grid(theta: Tensor, size: Integers, *, align_corners: int = 0) -> Tensor:
    """ONNX's own body for it loses the axis of a batch of one."""
    if size.numel < 3:
        raise ModelError(f"a size of {numbers(size)} has no spatial axes")
    batch, _, *spatial = extents(size)
    rank = len(spatial)
    if theta.extents != (batch, rank, rank + 1):
        raise ModelError(f"matrices of shape {theta.extents} do not fit a size of {numbers(size)}")
    limits.check_shape(shape := (batch, *spatial, rank))
    rows = nn.expand_dims(theta.astype(compute_type(theta.dtype)), range(1, rank + 1))
    grid = rows[..., rank]
    for axis, extent in enumerate(spatial, 1):
        to_go = 2 * iota(extent, rows.dtype)[::-1]  # So a lone corner is the far one.
        steps = varying(maximum(extent - 1, 1) if align_corners else extent, rows.dtype)
        unit = 1 - (to_go / steps if align_corners else (to_go + 1) / steps)
        # The grid lists the last axis first.
        grid = grid + rows[..., rank - axis] * along(unit, axis, len(shape))
    return narrowed(grid, theta.dtype)


@operator("GridSample")
def grid_sample(
    x: Spatial,
    grid: Floats,
    *,
    align_corners: int = 0,
    mode: Annotated[str, one_of(list(_FILTERS))] = "linear",
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
) -> Tensor:
    if grid.ndim != x.ndim or (grid.extents[0], grid.extents[-1]) != (x.extents[0], x.ndim - 2):
        raise ModelError(f"a grid of shape {grid.extents} does not fit an input of {x.extents}")
    taps = {}
    for axis in range(1, x.ndim - 1):
        extent = extent_of(x, axis + 1)
        # The grid lists the last axis first.
        unit = grid[..., -axis, None].astype(compute_type(grid.dtype)) + 1
        found = _FILTERS[mode](
            unit / 2 * (extent - 1) if align_corners else (unit * extent - 1) / 2
        )
        taps[axis] = {
            "zeros": found.zero_outside(extent),
            "border": found.clamped(extent),
            "reflection": found.mirrored(extent, repeat_edge=not align_corners),
        }[padding_mode]
    samples = interpolate(nn.moveaxis(x, 1, -1), taps, (*grid.extents[:-1], x.extents[1]))
    return nn.moveaxis(rounded_to(samples, x.dtype), -1, 1)


@operator("DeformConv")
def deform_conv(
    x: Spatial,
    weight: Spatial,
    offset: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    group: int = 1,
    offset_group: Positive = 1,
    **placement: Placement,
) -> Tensor:
    """Samples what each tap of each window sees, and convolves those lists."""
    batch, channels, *spatial = x.extents
    window = window_of(tuple(spatial), weight.extents[2:], **placement)
    outputs, rank = window.output_extents(tuple(spatial)), len(spatial)
    pixels, window_taps = math.prod(outputs), math.prod(window.size)
    if offset.extents != (batch, offset_group * window_taps * rank, *outputs):
        raise ModelError(f"offsets of shape {offset.extents} do not fit an output of {outputs}")
    points = batch, pixels * window_taps, *[1] * (rank - 1), offset_group

    def by_point(values: Tensor) -> Tensor:
        ordered = values.reshape(batch, offset_group, window_taps, pixels).transpose(0, 3, 2, 1)
        return ordered.reshape(*points, 1)

    offsets = offset.reshape(batch, offset_group, window_taps, rank, pixels).astype(
        compute_type(x.dtype)
    )
    limits.check_table(rank, window_taps, pixels)
    taps = {}
    for i in range(rank):
        extent = extent_of(x, i + 2)
        places = nn.broadcast_to(coordinates(outputs, i), outputs).reshape(pixels)
        corner = places * window.stride[i] - window.padding[i][0]
        regular = corner + np.indices(window.size)[i].reshape(window_taps, 1) * window.dilation[i]
        taps[i + 1] = linear_taps(by_point(offsets[:, :, :, i] + regular)).zero_outside(extent)
    shared = channels // offset_group
    grouped = nn.moveaxis(x, 1, -1).reshape(batch, *spatial, offset_group, shared)
    samples = interpolate(grouped, taps, (*points, shared))
    if mask is not None:
        samples = samples * by_point(mask)
    lists = narrowed(samples, x.dtype).reshape(batch, pixels, window_taps, channels)
    filters = nn.moveaxis(nn.flatten(weight, 2), 1, -1)[:, None]
    sums = nn.conv(lists, filters, bias, groups=group, layout="channels_last")
    return nn.moveaxis(sums.reshape(batch, *outputs, weight.extents[0]), -1, 1)


@dataclass(frozen=True)
class _Bins:
    """How boxes are cut up along one axis of an image, which has so many `pixels`."""

    starts: Tensor
    """(boxes, bins)."""
    size: Tensor
    """(boxes, 1)."""
    pixels: Extent

    @property
    def extent(self) -> Tensor:
        return varying(self.pixels, INT32)

    def _onto_image(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        """A sample up to a pixel outside the image moves onto its edge; others count as zero."""
        is_near = (positions >= -1) & (positions <= self.extent)
        return nn.clip(positions, 0, self.extent - 1), is_near

    def taps(self, count: int, shape: tuple[int, ...]) -> Taps:
        """The taps of all `count` samples in each bin, with the bins laid out in `shape`."""
        middles = limits.counting(count)[:, None, None] + 0.5
        positions, is_near = self._onto_image(self.starts + middles * self.size / count)
        taps = linear_taps(positions)
        weights = nn.where(is_near, taps.weights, 0)
        return Taps(*(x.reshape(2 * count, *shape) for x in (taps.indices, weights)))

    def pixel_weights(self) -> Tensor:
        """Each pixel's weight in each bin's mean, with about one sample to a pixel.

        The number of samples depends on the data, but the number that can reach one pixel does not.
        """
        starts, size = self.starts[..., None], self.size[..., None]
        count = nn.ceil(size)
        divisor, pixels = nn.maximum(count, 1), iota(self.pixels)
        first = nn.relu(nn.floor((pixels - 1 - starts) * divisor / nn.maximum(size, 1) - 0.5))
        total = as_tensor(0, size.dtype)
        for step in range(_SAMPLES_NEAR_A_PIXEL):
            sample = first + step
            positions, is_near = self._onto_image(starts + (sample + 0.5) * size / divisor)
            weight = nn.relu(1 - abs(positions - pixels))
            total = total + nn.where(is_near & (sample < count), weight, 0)
        return total / divisor


@operator("RoiAlign", since=16)
def roi_align(
    x: Rank4,
    boxes: Matrix,
    batch_indices: Vector,
    *,
    coordinate_transformation_mode: Literal["half_pixel", "output_half_pixel"] = "half_pixel",
    mode: Literal["avg", "max"] = "avg",
    output_height: Positive = 1,
    output_width: Positive = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> Tensor:
    limits.check_shape(shape := (boxes.extents[0], output_height, output_width, x.extents[1]))
    limits.check((2 * max(sampling_ratio, 0)) ** 2, limits.MOST_UNROLLED, "taps in a bin")
    shift = {"half_pixel": 0.5, "output_half_pixel": 0}[coordinate_transformation_mode]
    corners = boxes.astype(compute_type(x.dtype)) * spatial_scale - shift

    def bins(first: int, count: int, axis: int) -> _Bins:
        start, end = corners[:, first, None], corners[:, first + 2, None]
        size = (end - start if shift else nn.maximum(end - start, 1)) / count
        return _Bins(start + limits.counting(count) * size, size, x.extents[axis])

    rows, columns = bins(1, output_height, 2), bins(0, output_width, 3)
    images = nn.moveaxis(x, 1, -1)
    if sampling_ratio > 0:
        one = as_tensor([1], corners.dtype)
        taps = {
            0: Taps(batch_indices.reshape(1, boxes.extents[0], 1, 1, 1), one),
            1: rows.taps(sampling_ratio, (boxes.extents[0], output_height, 1, 1)),
            2: columns.taps(sampling_ratio, (boxes.extents[0], 1, output_width, 1)),
        }
        # The maximum is that of the weighted taps, not of the samples: so ONNX's cases have it.
        pooled = interpolate(images, taps, shape, {"avg": nn.add, "max": nn.maximum}[mode])
        pooled = pooled / sampling_ratio**2 if mode == "avg" else pooled
    elif mode == "avg":
        pooled = _weighted_sums(
            images, batch_indices, rows.pixel_weights(), columns.pixel_weights()
        )
    else:
        raise UnsupportedError(f"mode {mode!r} is supported only with a sampling_ratio")
    return nn.moveaxis(pooled.astype(x.dtype), -1, 1)


def _weighted_sums(images: Tensor, owners: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """For each box, ``rows @ image @ columns.T``, with all images stacked into one tall one."""
    batch, height, width, channels = images.extents
    count, bins, _ = rows.extents
    is_owner = nn.equal(owners[:, None, None, None], iota(batch)[:, None])
    tall_rows = nn.where(is_owner, rows[:, :, None], 0).reshape(count, bins, batch * height)
    tall_image = images.reshape(batch * height, width * channels)
    most = max(_LARGEST_INTERMEDIATE // max(typical(bins * width * channels), 1), 1)
    batches = max(ceil_div(typical(count), most), 1)
    bounds = [count * i // batches for i in range(batches + 1)]
    parts = []
    for start, stop in itertools.pairwise(bounds):
        strips = nn.matmul(tall_rows[start:stop], tall_image)
        strips = strips.reshape(strips.extents[0], bins, width, channels)
        parts.append(nn.matmul(columns[start:stop, None], strips))
    return nn.concatenate(parts)


@operator("RoiAlign")
def roi_align_without_shift(
    x: Rank4,
    boxes: Matrix,
    batch_indices: Vector,
    **options: Annotated[Any, AttributesOf(roi_align)],
) -> Tensor:
    options = {"coordinate_transformation_mode": "output_half_pixel", **options}
    return roi_align(x, boxes, batch_indices, **options)
