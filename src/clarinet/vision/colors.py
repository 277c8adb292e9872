"""Colour formats and the conversions between them."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.ir.formulas import mapped
from clarinet.ir.tensor import Tensor, as_tensor
from clarinet.ir.types import INT32, UINT8, Array
from clarinet.nn.arguments import check_choice
from clarinet.vision import formats
from clarinet.vision.arguments import Rounding, as_image, check_same_size, truncates
from clarinet.vision.arithmetic import as_floats, divided, narrowed
from clarinet.vision.calls import on_any_array
from clarinet.vision.formats import Format

Standard: TypeAlias = Literal["bt601", "bt709"]

_LUMA = {"bt601": (0.299, 0.587, 0.114), "bt709": (0.2126, 0.7152, 0.0722)}
# The customary three decimals for BT.601 in video range, which are also OpenCV's.
_VIDEO_TO_YUV = (0.257, 0.504, 0.098), (-0.148, -0.291, 0.439), (0.439, -0.368, -0.071)
_VIDEO_TO_RGB = (1.164, 0, 1.596), (1.164, -0.391, -0.813), (1.164, 2.018, 0)
# What one is in fixed point. Truncating needs the decimals exactly, or white would not stay white.
_ONE = {"nearest": 1 << 20, "truncate": 10_000}
_GRAY_ONE = 1 << 15


@on_any_array
def extract_channel(image: Tensor, channel: int | str, format: Format | None = None) -> Tensor:
    """One channel by its number, or with `format` by its letter. Chroma keeps its own size."""
    image = as_image(image)
    if format is None:
        letters, planes = "", list(nn.moveaxis(image.reshape(*image.extents[:2], -1), 2, 0))
    else:
        check_choice("format", format, Format)
        letters, planes = formats.letters(format), formats.planes(image, format)
    by_name = dict(enumerate(planes)) | dict(zip(letters, planes, strict=False))
    if channel not in by_name:
        raise ModelError(f"channel has to be one of {list(by_name)}, not {channel!r}")
    return by_name[channel]


@on_any_array
def combine_channels(planes: list[Tensor], format: Format | None = None) -> Tensor:
    """One image of `planes`, as its channels or in `format`. It undoes `extract_channel`."""
    planes = [as_image(x, "a plane", is_gray=True) for x in planes]
    if format is None:
        check_same_size(**{f"plane {i}": x for i, x in enumerate(planes)})
        return nn.stack(planes, -1)
    check_choice("format", format, Format)
    return formats.image_of(planes, format)


@on_any_array
def convert_color(
    image: Tensor,
    source: Format,
    target: Format,
    *,
    standard: Standard = "bt601",
    full_range: bool = False,
    rounding: Rounding = "nearest",
) -> Tensor:
    """`image` in another format. YUV is uint8, with luma from 16 to 235 or in `full_range`.

    Gray always has the full range, unless it is YUV's own luma.
    """
    check_choice("source", source, Format)
    check_choice("target", target, Format)
    check_choice("standard", standard, Standard)
    check_choice("rounding", rounding, Rounding)
    planes = formats.planes(image := as_image(image), source)
    from_yuv, to_yuv = formats.is_yuv(source), formats.is_yuv(target)
    if (from_yuv or to_yuv) and image.dtype != UINT8:
        raise ModelError(f"YUV needs uint8, not {image.dtype}; use convert_depth")
    if source == target:
        return image
    if from_yuv and target == "gray":
        return planes[0]
    if from_yuv and to_yuv:
        chroma = (formats.resampled(x, source, target, rounding) for x in planes[1:])
        return formats.image_of([planes[0], *chroma], target)
    if from_yuv:
        return _from_yuv(planes, target, _matrices(standard, full_range)[1], full_range, rounding)

    by_letter = dict(zip(formats.letters(source), planes, strict=True))
    rgb = [by_letter.get(letter, planes[0]) for letter in "rgb"]
    if to_yuv:
        return _to_yuv(rgb, target, _matrices(standard, full_range)[0], full_range, rounding)
    if target == "gray":
        return _gray(rgb, standard, rounding)
    return _reordered(image, source, target)


def _matrices(standard: Standard, full_range: bool) -> tuple[Array, Array]:
    """From RGB to YUV, and back."""
    if standard == "bt601" and not full_range:
        return np.array(_VIDEO_TO_YUV), np.array(_VIDEO_TO_RGB)
    luma, (red, _, blue) = np.array(_LUMA[standard]), np.eye(3)
    rows = np.array([luma, (blue - luma) / (2 - 2 * luma[2]), (red - luma) / (2 - 2 * luma[0])])
    if not full_range:
        rows *= np.array([[219], [224], [224]]) / 255
    return rows.round(4), np.linalg.inv(rows).round(4)


def _from_yuv(
    planes: list[Tensor], target: Format, matrix: Array, full_range: bool, rounding: Rounding
) -> Tensor:
    """A single map, in which each channel has its row of `matrix`, so that later ones join it."""
    (height, width), one = planes[0].extents, _ONE[rounding]
    letters = formats.letters(target)
    weights = np.rint([matrix["rgb".index(x)] * one if x != "a" else [0] * 3 for x in letters])
    y, u, v = (
        nn.broadcast_to(
            formats.enlarged(x, height, width)[..., None], (height, width, len(letters))
        ).astype(INT32)
        for x in planes
    )
    # All that pixels with the same chroma share is summed first, with the half that rounds.
    black, half = 0 if full_range else 16, 0 if truncates(rounding) else one // 2
    offsets = half - black * weights[0, 0] - 128 * weights[:, 1:].sum(1)
    shared = u * as_tensor(weights[:, 1], INT32) + as_tensor(offsets, INT32)
    shared = shared + v * as_tensor(weights[:, 2], INT32)
    total = nn.maximum(y, black) * int(weights[0, 0]) + shared
    pixels = narrowed(
        total >> one.bit_length() - 1 if half else divided(total, one, rounding), UINT8
    )
    return pixels | as_tensor([0, 0, 0, 255], UINT8) if "a" in letters else pixels


def _to_yuv(
    rgb: list[Tensor], target: Format, matrix: Array, full_range: bool, rounding: Rounding
) -> Tensor:
    rgb = [formats.in_whole_blocks(x, target) for x in rgb]
    one, black = _ONE[rounding], 0 if full_range else 16
    down, across = formats.subsampling(target)

    def component(planes: list[Tensor], row: Array, zero: int, count: int = 1) -> Tensor:
        total = _weighted(planes, np.rint(row * one))
        return narrowed(divided(total, one * count, rounding, halves_up=True) + zero, UINT8)

    def pair(*samples: Tensor) -> list[Tensor]:
        pixels = list(samples[:3]), list(samples[3:])
        sums = [a.astype(INT32) + b.astype(INT32) for a, b in zip(*pixels, strict=True)]
        y, next_y = (component(x, matrix[0], black) for x in pixels)
        u, v = (component(sums, row, 128, count=2) for row in matrix[1:])
        return [y, u, next_y, v] if target == "yuyv" else [u, y, v, next_y]

    if (down, across) == (1, 2) and not truncates(rounding):
        pairs = _interleaved([x[:, i::2] for i in (0, 1) for x in rgb], pair)
        return pairs.reshape(*rgb[0].extents, 2)
    luma = component(rgb, matrix[0], black)
    if truncates(rounding):
        full = (component(rgb, row, 128) for row in matrix[1:])
        chroma = [formats.resampled(x, "yuv444", target, rounding) for x in full]
    else:  # OpenCV takes the first pixel of a square, but the mean of a pair.
        chroma = [component([x[::down, ::across] for x in rgb], row, 128) for row in matrix[1:]]
    return formats.image_of([luma, *chroma], target)


def _gray(rgb: list[Tensor], standard: Standard, rounding: Rounding) -> Tensor:
    dtype, luma = rgb[0].dtype, np.array(_LUMA[standard])
    if dtype.kind == "f" or dtype.itemsize > 2:
        red, green, blue = (as_floats(x) * float(w) for x, w in zip(rgb, luma, strict=True))
        return narrowed(red + green + blue, dtype, rounding)
    one = _ONE[rounding] if truncates(rounding) else _GRAY_ONE
    weights = np.rint(luma * one)
    weights[2] = one - weights[:2].sum()
    return divided(_weighted(rgb, weights), one, rounding, halves_up=True).astype(dtype)


def _weighted(planes: list[Tensor], weights: Array) -> Tensor:
    first, second, third = (x.astype(INT32) * int(w) for x, w in zip(planes, weights, strict=True))
    return first + second + third


def _reordered(image: Tensor, source: Format, target: Format) -> Tensor:
    """Between RGB's relatives, and from gray."""
    if not target.endswith("a"):
        if source == "gray":
            return nn.broadcast_to(image.reshape(*image.extents[:2], 1), (*image.extents[:2], 3))
        return image[..., :3] if source[0] == target[0] else image[..., 2::-1]
    opaque = as_tensor(1 if image.dtype.kind == "f" else np.iinfo(image.dtype).max, image.dtype)
    planes = formats.planes(image, source)
    by_letter = {"a": opaque} | dict(zip(formats.letters(source), planes, strict=True))
    return _interleaved([by_letter.get(letter, planes[0]) for letter in target], lambda *x: x)


def _interleaved(planes: list[Tensor], formula: Callable[..., Sequence[Tensor]]) -> Tensor:
    """The four channels that `formula` makes of `planes`, in a map that stores whole pixels.

    To stack them would store each channel apart.
    """

    def chosen(channel: Tensor, *samples: Tensor) -> Tensor:
        result, *others = formula(*samples)
        for number, value in enumerate(others, 1):
            result = nn.where(nn.equal(channel, number), value, result)
        return result

    return mapped(chosen, as_tensor(np.arange(4), INT32), *(x[..., None] for x in planes))
