"""Reading photos."""

import io
import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from clarinet.errors import InputError

_PHOTOMETRIC_TAG, _WHITE_IS_ZERO = 262, 0


def read_image(path: str | os.PathLike[str], content: bytes | None = None) -> Image.Image:
    """With `content`, the path only names the file in messages."""
    try:
        # Not by its path: Pillow would map a TIFF into memory, and then turn it wrongly.
        file = io.BytesIO(Path(path).read_bytes() if content is None else content)
        with Image.open(file) as image:
            return as_rgb(image)
    except UnidentifiedImageError:
        raise InputError(f"{path} is not an image in a format that Pillow reads") from None
    except (OSError, EOFError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(
            f"cannot read {path}: {getattr(error, 'strerror', None) or error}"
        ) from None


def as_rgb(image: Image.Image) -> Image.Image:
    """`image` as a viewer shows it: upright, in 8-bit RGB, and on white where it is transparent."""
    is_inverted = image.getexif().get(_PHOTOMETRIC_TAG) == _WHITE_IS_ZERO and image.format == "TIFF"
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):
        image = _in_8_bits(image, is_inverted)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _in_8_bits(image: Image.Image, is_inverted: bool) -> Image.Image:
    """Pillow would clip 16-bit gray to 255, and heed neither its sense nor its transparency."""
    levels = np.asarray(image)
    gray = (levels / 257).round().clip(0, 255).astype(np.uint8)
    gray[levels == image.info.get("transparency", -1)] = 255
    return Image.fromarray(~gray if is_inverted else gray)
