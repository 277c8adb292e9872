"""Pyramids: lists of ever smaller images, the first at full size."""

from typing import Literal, TypeAlias

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.ir.tensor import Tensor, as_tensor, varying
from clarinet.ir.types import INT32, ceil_div
from clarinet.nn.arguments import check_choice
from clarinet.nn.resizing import resample
from clarinet.vision.arguments import BorderMode, Rounding, as_border, as_image, truncates
from clarinet.vision.arithmetic import as_floats, narrowed, sum_type
from clarinet.vision.calls import on_any_array
from clarinet.vision.filters import binomial, smoothed
from clarinet.vision.positions import tabulated
from clarinet.vision.resizing import resize

Scale: TypeAlias = Literal["half", "orb"]

_ORB_NUMERATOR, _ORB_DENOMINATOR = (2**-0.25).as_integer_ratio()
_MOST_LEVELS = 64


@on_any_array
def gaussian_pyramid(
    image: Tensor,
    levels: int,
    *,
    scale: Scale = "half",
    border: BorderMode = "replicate",
    border_value: float = 0,
    rounding: Rounding = "nearest",
) -> list[Tensor]:
    """Each level is the last one after a 5x5 blur, at half the size or for "orb" at 0.84 times."""
    check_choice("scale", scale, Scale)
    outside = as_border(border, border_value, as_image(image).dtype)
    if levels not in range(1, _MOST_LEVELS + 1):
        raise ModelError(f"levels has to be from 1 to {_MOST_LEVELS}, not {levels!r}")
    pyramid = [image]
    while len(pyramid) < levels:
        blurred = smoothed(pyramid[-1], np.outer(binomial(5), binomial(5)), outside, rounding)
        if scale == "orb":
            size = [ceil_div(n * _ORB_NUMERATOR, _ORB_DENOMINATOR) for n in blurred.extents[:2]]
            pyramid.append(resize(blurred, size, "nearest", rounding="truncate"))
        else:
            top, left = ((n + 1) % 2 * truncates(rounding) for n in blurred.extents[:2])
            pyramid.append(blurred[top::2, left::2])
    return pyramid


@on_any_array
def laplacian_pyramid(
    image: Tensor, levels: int, *, border: BorderMode = "replicate", border_value: float = 0
) -> list[Tensor]:
    """What each Gaussian level has beyond the next, in int16 for uint8, and then the last one."""
    *finer, last = pyramid = gaussian_pyramid(
        image, levels, border=border, border_value=border_value
    )
    dtype = sum_type(image.dtype, 1, 1, signed=True)
    pairs = zip(finer, pyramid[1:], strict=True)
    return [*(x.astype(dtype) - _doubled(y, x).astype(dtype) for x, y in pairs), last]


@on_any_array
def laplacian_reconstruct(pyramid: list[Tensor]) -> Tensor:
    """The image that `laplacian_pyramid` was given, in the last level's type, saturated."""
    image = as_image(pyramid[-1], "a level")
    for level in reversed(pyramid[:-1]):
        halved = (
            *(ceil_div(n, 2) for n in as_image(level, "a level").extents[:2]),
            *level.extents[2:],
        )
        if image.extents != halved:
            raise ModelError(
                f"after a level of {level.extents} comes one of {halved}, not {image.extents}"
            )
        wide = sum_type(level.dtype, 2, signed=True)
        image = narrowed(_doubled(image, level).astype(wide) + level.astype(wide), image.dtype)
    return image


def _doubled(image: Tensor, like: Tensor) -> Tensor:
    """OpenCV's pyrUp."""
    odd, even = (as_tensor(np.divide(x, 8), as_floats(image).dtype) for x in ([0, 4, 4], [1, 6, 1]))
    tables = {}
    for axis, (old, new) in enumerate(zip(image.extents[:2], like.extents, strict=False)):
        taps = tabulated(lambda i: abs((i[:, None] >> 1) + np.arange(-1, 2)), new)
        weights = tabulated(lambda i: nn.where(i[:, None] & 1, odd, even), new)
        tables[axis] = nn.minimum(taps, varying(old - 1, INT32)), weights
    blend = resample(image, tables)
    return (blend if image.dtype.kind == "f" else nn.floor(blend + 0.5)).astype(image.dtype)
