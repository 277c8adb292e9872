"""Operators that write to places which their inputs name. A place outside the data is skipped."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal, TypeAlias

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends.onnx.operators.windows import Placement, window_of
from clarinet.frontends.onnx.parameters import Integers, Rank3, least_rank, one_of
from clarinet.frontends.onnx.registry import operator
from clarinet.frontends.positions import coordinates, extent_of
from clarinet.frontends.tracing import extents, numbers
from clarinet.ir import limits
from clarinet.ir.tensor import Tensor, as_tensor
from clarinet.ir.types import BOOL, INT32, INT64, compute_type, normalize_axis
from clarinet.nn.sequential import scatter_rows

_COMBINATIONS: dict[str, Literal["replace", "add", "multiply", "maximum", "minimum"]] = {
    "none": "replace",
    "add": "add",
    "mul": "multiply",
    "max": "maximum",
    "min": "minimum",
}
_Reduction: TypeAlias = Annotated[str, one_of([*_COMBINATIONS, "mean"])]


def _zeros(shape: Sequence[int], like: Tensor) -> Tensor:
    return nn.broadcast_to(as_tensor(0, like.dtype), shape)


def _flat_places(indices: Sequence[Tensor], x: Tensor) -> Tensor:
    """Row-major positions among the first axes of `x`, and -1 where an index is outside its own."""
    place, is_inside = as_tensor(0, INT32), as_tensor(True)
    for axis, index in enumerate(indices):
        extent = extent_of(x, axis)
        is_inside = is_inside & (index >= -extent) & (index < extent)
        place = place * extent + nn.where(index < 0, index + extent, index).astype(INT32)
    return nn.where(is_inside, place, -1)


def _scatter(rows: Tensor, places: Tensor, updates: Tensor, reduction: str) -> Tensor:
    if rows.dtype == BOOL:
        return _scatter(rows.astype(INT32), places, updates.astype(INT32), reduction) > 0
    if reduction != "mean":
        return scatter_rows(rows, places, updates, _COMBINATIONS[reduction])
    is_float = rows.dtype.kind == "f"
    wide = compute_type(rows.dtype) if is_float or rows.dtype.itemsize == 8 else INT64
    sums = scatter_rows(rows.astype(wide), places, updates.astype(wide), "add")
    one = as_tensor(1, INT32)
    ones = nn.broadcast_to(one, (rows.extents[0], *[1] * (rows.ndim - 1)))
    counts = scatter_rows(ones, places, one, "add").astype(wide)
    return (sums / counts if is_float else nn.floor_divide(sums, counts)).astype(rows.dtype)


@operator("ScatterND")
def scatter_nd(
    x: Tensor,
    indices: Annotated[Integers, least_rank(1)],
    updates: Tensor,
    *,
    reduction: _Reduction = "none",
) -> Tensor:
    *listed, depth = indices.extents
    indexed, rest = x.extents[:depth], x.extents[depth:]
    if depth > x.ndim or updates.extents != (*listed, *rest):
        raise ModelError(f"{indices} and {updates} do not fit data of shape {x.extents}")
    places = nn.broadcast_to(_flat_places([indices[..., i] for i in range(depth)], x), listed)
    rows = x.reshape(math.prod(indexed), *rest)
    return _scatter(rows, places, updates, reduction).reshape(x.extents)


@operator("Scatter")
@operator("ScatterElements")
def scatter_elements(
    x: Tensor, indices: Integers, updates: Tensor, *, axis: int = 0, reduction: _Reduction = "none"
) -> Tensor:
    if indices.extents != updates.extents or indices.ndim != x.ndim:
        raise ModelError(f"{indices} and {updates} do not fit data of shape {x.extents}")
    index = [coordinates(indices.extents, i) for i in range(x.ndim)]
    index[normalize_axis(axis, x.ndim)] = indices
    places = _flat_places(index, x)
    return _scatter(x.reshape(x.numel), places, updates, reduction).reshape(x.extents)


@operator("MaxUnpool")
def max_unpool(
    x: Tensor, indices: Integers, output_shape: Integers | None = None, **placement: Placement
) -> Tensor:
    window = window_of(x.extents[2:], **placement)
    steps = zip(x.extents[2:], window.stride, window.size, window.padding, strict=True)
    spatial = [(n - 1) * stride + size - sum(sides) for n, stride, size, sides in steps]
    shape = extents(output_shape) or [*x.extents[:2], *spatial]
    return scatter_rows(_zeros([math.prod(shape)], x), indices, x, "replace").reshape(shape)


@operator("Col2Im")
def col2im(
    x: Rank3, image_shape: Integers, block_shape: Integers, **placement: Placement
) -> Tensor:
    image = tuple(numbers(image_shape))
    window = window_of(image, numbers(block_shape), **placement)
    limits.check_shape(image)
    limits.check_table(*window.size, *window.output_extents(image))
    pixels = limits.counting(math.prod(image), INT32).reshape(1, *image, 1)
    places = np.stack([tap.ravel() for tap in window.taps(pixels, -1)])
    batch, channels = x.extents[0], x.extents[1] // len(places)
    if x.extents[1:] != (channels * len(places), places.shape[1]):
        raise ModelError(f"{x} does not hold {places.shape[1]} blocks of {window.size}")
    blocks = nn.moveaxis(x.reshape(batch * channels, *places.shape), 0, -1)
    sums = _scatter(_zeros([pixels.size, batch * channels], x), as_tensor(places), blocks, "add")
    return sums.transpose().reshape(batch, channels, *image)
