"""Resizing, and the way back for coordinates."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.ir.tensor import Tensor, as_tensor, varying
from clarinet.ir.types import FLOAT32, INT32, UINT8
from clarinet.nn.arguments import Ints, check_choice
from clarinet.nn.movement import gather
from clarinet.nn.resizing import resample
from clarinet.symbolic import Extent, maximum, minimum
from clarinet.vision import taps
from clarinet.vision.arguments import (
    BorderMode,
    Rounding,
    as_border,
    as_image,
    as_image_size,
    truncates,
)
from clarinet.vision.arithmetic import as_floats, divided, narrowed
from clarinet.vision.calls import on_any_array
from clarinet.vision.filters import pad
from clarinet.vision.taps import Sampling

Interpolation: TypeAlias = Literal["nearest", "bilinear", "bicubic", "area"]


@on_any_array
def resize(
    image: Tensor,
    size: Ints,
    interpolation: Interpolation = "bilinear",
    *,
    antialias: bool = False,
    sampling: Sampling = "center",
    border: BorderMode = "replicate",
    border_value: float = 0,
    rounding: Rounding = "nearest",
) -> Tensor:
    """`image` at `size`. With `antialias`, "bilinear" and "bicubic" are Pillow's."""
    check_choice("interpolation", interpolation, Interpolation)
    check_choice("sampling", sampling, Sampling)
    outside = as_border(border, border_value, as_image(image).dtype)
    sizes, dtype = as_image_size(size), as_floats(image).dtype
    axes = [
        taps.Axis(old, new, dtype, repeats_edges=outside.mode == "edge")
        for old, new in zip(image.extents[:2], sizes, strict=True)
    ]
    if interpolation == "nearest":
        rows, columns = (taps.nearest(x, by_centers=truncates(rounding)) for x in axes)
        channels = [None] * (image.ndim - 2)
        indices = {0: rows[..., *channels], 1: columns.transpose()[..., *channels]}
        return gather(image, indices, (*sizes, *image.extents[2:]))

    if interpolation == "area" and image.dtype == UINT8:
        down, across = (x.old - 2 * x.new for x in axes)
        if maximum(down, -down) + maximum(across, -across) == 0:  # One guard for both sides.
            return _halved(image, sizes, rounding)
    if interpolation == "area":
        shrinks = all(x.new <= x.old for x in axes)
        filters = list(map(taps.areas if shrinks else taps.steps, axes))
    else:
        smooth = taps.linear if interpolation == "bilinear" else taps.cubic
        filters = [smooth(x, sampling, antialias) for x in axes]
    rims, source = [x.rim for x in filters], image
    if sum(rims):
        source = pad(image, rims, border=border, border_value=border_value)
    blend = resample(source, {axis: (x.positions, x.weights) for axis, x in enumerate(filters)})
    if truncates(rounding) and image.dtype.kind != "f":
        blend = blend * np.float32(1 + 2**-21)  # Or rounded weights would darken a flat area.
    return narrowed(blend, image.dtype, rounding)


@on_any_array
def letterbox(
    image: Tensor,
    size: Ints,
    interpolation: Interpolation = "bilinear",
    *,
    border_value: float = 114,
    center: bool = True,
) -> Tensor:
    """`image` resized to fit in `size` with its proportions, in the `center` or at the top left."""
    new, padding = _placed(as_image(image).extents[:2], as_image_size(size), center)
    framed: Tensor = pad(
        resize(image, new, interpolation), padding, border="constant", border_value=border_value
    )
    return framed


@on_any_array
def unletterbox(points: Tensor, image_size: Ints, size: Ints, *, center: bool = True) -> Tensor:
    """Boxes or points in a `letterbox` of `size`, at their places in the image of `image_size`.

    The last axis holds pairs of x and y. What lies on the border is moved to the image's edge.
    """
    if not points.ndim or points.extents[-1] % 2:
        raise ModelError(f"the last axis has to hold pairs of x and y, but is in {points.extents}")
    old = as_image_size(image_size)
    new, padding = _placed(old, as_image_size(size), center)
    pairs = int(points.extents[-1]) // 2
    whole, part, start = (
        varying([x, y] * pairs, FLOAT32) for y, x in (old, new, [before for before, _ in padding])
    )
    return nn.clip((as_tensor(points, FLOAT32) - start) * whole / part, 0, whole)


def _halved(image: Tensor, sizes: Sequence[Extent], rounding: Rounding) -> Tensor:
    """The means of squares of four pixels, which need no tables."""
    height, width = sizes
    a, b, c, d = (
        image[i : 2 * height : 2, j : 2 * width : 2].astype(INT32) for i in (0, 1) for j in (0, 1)
    )
    return divided(a + b + c + d, 4, rounding).astype(image.dtype)


def _placed(
    old: Sequence[Extent], frame: Sequence[Extent], center: bool
) -> tuple[list[Extent], list[tuple[Extent, Extent]]]:
    """An image's size in a letterbox, and the border before and after it along each axis."""
    new = [_fitted(axis, old, frame) for axis in (0, 1)]
    gaps = [whole - part for whole, part in zip(frame, new, strict=True)]
    return new, [(n // 2, n - n // 2) if center else (0, n) for n in gaps]


def _fitted(axis: int, old: Sequence[Extent], frame: Sequence[Extent]) -> Extent:
    """The side along `axis`, if the other fills the frame, or else the frame's own."""
    side, other, room = old[axis], old[1 - axis], frame[1 - axis]
    rounded, rest = divmod(2 * side * room + other, 2 * other)
    if not rest:  # It lies on a half, where the last bit of a float64 decides.
        rounded -= int(round(side * (room / other)) < int(rounded))
    return minimum(maximum(rounded, 1), frame[axis])
