"""Between image files' pixels and a model's tensors."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from clarinet.errors import InputError
from clarinet.frontends.model import TensorInfo
from clarinet.ir.types import FLOAT32, INT8, UINT8, Array


@dataclass(frozen=True)
class PixelFormat:
    """A model's floats are ``(pixel - mean) / std``; its integers are pixels, less 128 if int8."""

    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (255.0,)
    bgr: bool = False

    @classmethod
    def parse(cls, mean: str, std: str, bgr: bool) -> Self:
        def numbers(option: str, text: str) -> tuple[float, ...]:
            try:
                values = tuple(map(float, text.split(",")))
            except ValueError:
                values = ()
            is_usable = np.isfinite(values).all() and (option != "--std" or 0 not in values)
            if len(values) not in (1, 3) or not is_usable:
                raise InputError(
                    f"{option} takes a number or three, such as 58,57,57, not {text!r}"
                )
            return values

        return cls(numbers("--mean", mean), numbers("--std", std), bgr)

    @classmethod
    def of(cls, mean: ArrayLike, std: ArrayLike, bgr: bool) -> Self:
        return cls.parse(",".join(map(str, np.ravel(mean))), ",".join(map(str, np.ravel(std))), bgr)

    def encode(self, image: Image.Image, info: TensorInfo) -> Array:
        """An RGB image in the input's layout, stretched to its size where that is fixed."""
        shape = info.shape or []
        channel_axis = channel_axis_of(shape)
        if channel_axis is None:
            raise InputError(f"input {info.name!r} has the shape {info.shape}, not an image's")
        height, width = shape[-2:] if channel_axis == -3 else shape[-3:-1]
        size = (
            width if isinstance(width, int) else image.width,
            height if isinstance(height, int) else image.height,
        )
        image = image.resize(size, Image.Resampling.BILINEAR)
        x: Array = np.atleast_3d(
            np.asarray(image.convert("L") if shape[channel_axis] == 1 else image)
        )
        dtype = info.dtype or FLOAT32
        if dtype.kind == "f":
            x = (
                (x - self.per_channel(self.mean, x.shape[-1]))
                / self.per_channel(self.std, x.shape[-1])
            ).astype(dtype)
        elif dtype == INT8:
            x = (x ^ 0x80).view(INT8)
        x = np.moveaxis(x[..., ::-1] if self.bgr else x, -1, channel_axis)
        return x[None] if len(shape) == 4 else x

    def decode(self, name: str, x: Array) -> Image.Image:
        while x.ndim > 3 and len(x) == 1:
            x = x[0]
        x = x[None] if x.ndim == 2 else x
        channel_axis = channel_axis_of(list(x.shape))
        if x.ndim != 3 or channel_axis is None or not x.size or x.dtype.kind not in "biuf":
            raise InputError(f"output {name!r} is not an image; save it as .npy or .npz")
        x = np.moveaxis(x, channel_axis, -1)[..., :: -1 if self.bgr else 1]
        if x.dtype.kind in "fb":
            x = np.nan_to_num(
                x * self.per_channel(self.std, x.shape[-1])
                + self.per_channel(self.mean, x.shape[-1])
            )
        elif x.dtype == INT8:
            x = x.view(UINT8) ^ 0x80
        pixels = np.clip(np.rint(x), 0, 255).astype(np.uint8)
        return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)

    @staticmethod
    def per_channel(values: tuple[float, ...], channels: int) -> Array:
        if len(values) > channels:
            raise InputError("the model's images are gray, so --mean and --std take one number")
        return np.array(values)


def needed_side(info: TensorInfo) -> int | None:
    """The longest side of an input whose size is fixed, so that images are stretched to it."""
    sides = [n for n in (info.shape or [])[-3:] if isinstance(n, int)]
    return max(sides) if len(sides) == 3 else None


def channel_axis_of(shape: list[int | str | None]) -> int | None:
    if len(shape) not in (3, 4):
        return None
    return next((axis for n in (3, 1) for axis in (-3, -1) if shape[axis] == n), None)
