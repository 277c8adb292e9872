"""Reading photos."""

import io
import os

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from clarinet.errors import InputError


def read_image(path: str | os.PathLike[str], content: bytes | None = None) -> Image.Image:
    """With `content`, the path only names the file in messages."""
    try:
        with Image.open(path if content is None else io.BytesIO(content)) as image:
            return as_rgb(image)
    except UnidentifiedImageError:
        raise InputError(f"{path} is not an image in a format that Pillow reads") from None
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(
            f"cannot read {path}: {getattr(error, 'strerror', None) or error}"
        ) from None


def as_rgb(image: Image.Image) -> Image.Image:
    """`image` as a viewer shows it: upright, in 8-bit RGB, and on white where it is transparent."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # Pillow would clip 16-bit gray to 255 instead of scaling it.
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
