"""Resizing."""

import math
from typing import Literal, TypeAlias

import numpy as np

from clarinet.ir.tensor import Tensor, as_tensor
from clarinet.ir.types import FLOAT32, INT32, Array
from clarinet.nn.arguments import Ints, check_choice
from clarinet.nn.coordinates import resizing
from clarinet.nn.movement import gather
from clarinet.nn.resizing import filter_taps, resample
from clarinet.vision.arguments import BorderMode, Rounding, as_border, as_image, as_size, truncates
from clarinet.vision.arithmetic import as_floats, narrowed
from clarinet.vision.calls import on_any_array
from clarinet.vision.filters import pad

Interpolation: TypeAlias = Literal["nearest", "bilinear", "bicubic", "area"]
Sampling: TypeAlias = Literal["center", "top_left"]

_OPENCV_CUBIC, _PILLOW_CUBIC = -0.75, -0.5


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
    sides = list(zip(image.extents, as_size(size), strict=False))
    if interpolation == "nearest":
        rows, columns = (_nearest(old, new, truncates(rounding)) for old, new in sides)
        channels = [1] * (image.ndim - 2)
        indices = {0: rows.reshape(-1, 1, *channels), 1: columns.reshape(-1, *channels)}
        return gather(image, indices, (len(rows), len(columns), *image.extents[2:]))

    if interpolation == "area":
        shrinks = all(new <= old for old, new in sides)
        filters = [(_areas if shrinks else _steps)(old, new) for old, new in sides]
    else:
        filters = [_smooth(*side, interpolation, sampling, antialias) for side in sides]
    rim = 0
    if outside.mode != "edge":
        rim = max(
            max(-taps.min(), taps.max() + 1 - n, 0)
            for (taps, _), n in zip(filters, image.extents, strict=False)
        )
    source = pad(image, rim, border=border, border_value=border_value)
    tables = {
        axis: (
            as_tensor(np.clip(taps + rim, 0, source.shape[axis] - 1), INT32),
            as_tensor(weights / weights.sum(1, keepdims=True), as_floats(image).dtype),
        )
        for axis, (taps, weights) in enumerate(filters)
    }
    blend = resample(source, tables)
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
    frame, old = np.array(as_size(size)), np.array(as_image(image).extents[:2])
    new = np.maximum(np.rint(old * (frame / old).min()), 1).astype(int)
    before = (frame - new) // 2 * bool(center)
    padding = np.stack([before, frame - new - before], 1)
    framed: Tensor = pad(
        resize(image, new, interpolation), padding, border="constant", border_value=border_value
    )
    return framed


def _nearest(old: int, new: int, by_centers: bool) -> Tensor:
    if by_centers:
        return as_tensor(resizing(old, new, "half_pixel").nearest("half_up", "exact"))
    return as_tensor(resizing(old, new, "asymmetric").nearest("floor", "opencv"))


def _smooth(
    old: int, new: int, interpolation: Interpolation, sampling: Sampling, antialias: bool
) -> tuple[Array, Array]:
    along = resizing(old, new, "half_pixel" if sampling == "center" else "asymmetric")
    taps, weights = filter_taps(
        along.positions("exact"),
        "linear" if interpolation == "bilinear" else "cubic",
        max(old / new, 1) if antialias else 1,
        _PILLOW_CUBIC if antialias else _OPENCV_CUBIC,
    )
    return taps, weights * ((taps >= 0) & (taps < old)) if antialias else weights


def _areas(old: int, new: int) -> tuple[Array, Array]:
    """How much of each input an output covers."""
    starts = np.arange(new)[:, None] * old  # In `new`ths of an input.
    taps = starts // new + np.arange(math.ceil(old / new) + (old % new > 0))
    covered = np.minimum((taps + 1) * new, starts + old) - np.maximum(taps * new, starts)
    return taps, np.maximum(covered, 0)


def _steps(old: int, new: int) -> tuple[Array, Array]:
    """OpenCV's areas if either side grows: the first input's weight, and the rest from the next."""
    index = np.arange(new)
    first = resizing(old, new, "asymmetric").nearest("floor", "opencv")
    rest = np.maximum(index + 1 - (first + 1) * (new / old), 0).astype(FLOAT32) % 1
    return np.stack([first, first + 1], 1), np.stack([1 - rest, rest], 1)
