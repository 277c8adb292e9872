"""Drawing boxes on a photo."""

import colorsys
import functools
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from clarinet.errors import InputError
from clarinet.models.images import Photo, as_array

_font = functools.lru_cache(8)(ImageFont.load_default)


def draw_boxes(
    photo: Photo, boxes: ArrayLike, labels: Sequence[str], scores: ArrayLike
) -> Image.Image:
    """A copy of `photo` with each box, its label and its score. A label always has one colour."""
    corners, percentages = np.reshape(boxes, (-1, 4)).tolist(), np.ravel(scores).tolist()
    if not len(corners) == len(labels) == len(percentages):
        raise InputError(f"{len(corners)} boxes need as many labels and scores")
    draw = ImageDraw.Draw(picture := Image.fromarray(as_array(photo)))
    line = max(round(max(picture.size) / 300), 1)
    font = _font(max(7 * line, 11))
    # The first is the surest, so it is drawn on top.
    for box, label, score in reversed(list(zip(corners, labels, percentages, strict=True))):
        (left, right), (top, bottom) = np.sort(np.nan_to_num(box).reshape(2, 2).T).tolist()
        hue = zlib.crc32(label.encode(errors="replace")) % 360 / 360
        color = tuple(round(255 * x) for x in colorsys.hsv_to_rgb(hue, 0.7, 1))
        draw.rectangle((left, top, max(right - 1, left), max(bottom - 1, top)), None, color, line)
        text = f"{label} {score:.0%}"
        _, _, width, height = draw.textbbox((2 * line, 2 * line), text, font)
        x, y = max(min(left, picture.width - width), 0), max(top - height, 0)
        draw.rectangle((x, y, x + width, y + height), color)
        draw.text((x + line, y + line), text, "black", font)
    return picture
