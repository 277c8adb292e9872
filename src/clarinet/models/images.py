"""Reading photos."""

import contextlib
import io
import logging
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from clarinet.errors import InputError
from clarinet.frontends.file_types import diagnosis
from clarinet.ir.types import Array

logger = logging.getLogger(__name__)

Photo: TypeAlias = str | os.PathLike[str] | Image.Image | Array

MOST_PIXELS = 500_000_000
HUGE_PIXELS = 64_000_000
"""A photo with more is worth keeping from being decoded, copied or uploaded whole."""

# `Image.open` warns of a phone's largest photos or refuses them, by a limit that is the whole
# program's. The classes of these formats have none.
_PHOTO_FORMATS = {b"\xff\xd8\xff": JpegImageFile, b"\x89PNG": PngImageFile}
_WHITE_IS_ZERO = 0
# A picture whose brightest pixel is below this fraction of white is taken for black.
_DARKEST = 1 / 16
# Resampling and sharpening leave floats a little beyond black and white.
_OVERSHOOT = 0.1


def as_array(photo: Photo, side: int | None = None) -> Array:
    """Its RGB. `side` is as for `read_image`."""
    if isinstance(photo, Image.Image):
        return np.asarray(as_rgb(photo))
    if not isinstance(photo, np.ndarray):
        return np.asarray(read_image(photo, side=side))
    if photo.dtype != np.uint8 or photo.shape[2:] != (3,) or not photo.size:
        raise InputError(f"expected uint8 (height, width, 3), not {photo.dtype} {photo.shape}")
    return photo


def reduced(rgb: Array) -> Array:
    """A huge photo may not fit on the device, so it is shrunk by a whole factor."""
    factor = math.ceil(math.sqrt(math.prod(rgb.shape[:2]) / HUGE_PIXELS))
    return np.asarray(Image.fromarray(rgb).reduce(factor)) if factor > 1 else rgb


def read_image(
    path: str | os.PathLike[str], content: bytes | None = None, side: int | None = None
) -> Image.Image:
    """With `content`, the path only names the file in messages.

    A caller that will shrink the shorter side to `side` may get a huge JPEG at a smaller scale.
    """
    image = open_image(path, content)
    with _decoding(path):
        if side and image.width * image.height > HUGE_PIXELS:
            image.draft(None, (4 * side, 4 * side))
        image.load()
        return as_rgb(image, str(path))


def open_image(path: str | os.PathLike[str], content: bytes | None = None) -> Image.Image:
    """The image with only its header decoded."""
    with _decoding(path):
        # Not by its path: Pillow would map a TIFF into memory, and then turn it wrongly.
        content = Path(path).read_bytes() if content is None else content
        opener = next((x for k, x in _PHOTO_FORMATS.items() if content.startswith(k)), Image.open)
        try:
            image: Image.Image = opener(io.BytesIO(content))
        except UnidentifiedImageError:
            found = diagnosis(content, "image") or "is not an image in a format that Pillow reads"
            raise InputError(f"{path} {found}") from None
    if image.width * image.height > MOST_PIXELS:
        raise InputError(
            f"{path} has {image.width} x {image.height} pixels, and at most "
            f"{MOST_PIXELS // 10**6} million are read; shrink it first"
        )
    return image


@contextlib.contextmanager
def _decoding(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise InputError(
            f"{path} has more pixels than Pillow reads in its format; shrink it, or convert it to "
            "JPEG or PNG"
        ) from None
    except MemoryError:
        raise InputError(f"{path} does not fit in memory; shrink it first") from None
    except (OSError, EOFError, SyntaxError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {path}: {cause}") from None


def as_rgb(image: Image.Image, name: str = "the image") -> Image.Image:
    """`image` as a viewer shows it: upright, in 8-bit RGB, and on white where it is transparent."""
    image.load()  # Which turns a TIFF.
    is_turned = image.getexif().get(ExifTags.Base.Orientation, 1) != 1
    upright = ImageOps.exif_transpose(image) if is_turned else image
    if image.mode.startswith(("I", "F")):
        upright = _in_8_bits(np.asarray(upright), image, name)
    if upright.has_transparency_data:
        white = Image.new("RGBA", upright.size, "white")
        upright = Image.alpha_composite(white, upright.convert("RGBA"))
    return upright if upright.mode == "RGB" else upright.convert("RGB")


def _in_8_bits(levels: Array, image: Image.Image, name: str) -> Image.Image:
    """Pillow would clip wide gray to 255, and heed neither its sense nor its transparency."""
    tags = image.getexif() if image.format == "TIFF" else Image.Exif()
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format in ("PNG", "PPM")):
        white = 4095 if tags.get(ExifTags.Base.BitsPerSample) in (12, (12,)) else 65535
        if 0 < (brightest := levels.max(initial=0)) < white * _DARKEST:
            logger.warning(
                "%s is nearly black: its levels reach %d, and white is %d", name, brightest, white
            )
    else:
        white = _white_of(levels, name)
    gray = (levels * np.float32(255 / white)).round().clip(0, 255).astype(np.uint8)
    if tags.get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO:
        gray = ~gray
    if "transparency" in image.info:
        gray[levels == image.info["transparency"]] = 255
    return Image.fromarray(gray)


def _white_of(levels: Array, name: str) -> int:
    """Floats and signed or 32-bit integers have no level for white, but there are usual ones."""
    low, high, is_float = float(levels.min()), float(levels.max()), levels.dtype.kind == "f"
    whites, margin = ((1, 255, 65535), _OVERSHOOT) if is_float else ((255, 65535), 0)
    for white in whites:
        fits = -margin * white <= low and high <= (1 + margin) * white
        if fits and (white == whites[0] or high >= white * _DARKEST):
            return white
    raise InputError(
        f"{name} has levels from {low:g} to {high:g}, which does not tell what white is; scale "
        f"them to between 0 and {whites[0]}, or pass an array"
    )
