"""What a checkpoint's preprocessor_config.json asks to be done to a photo."""

import re
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from PIL import Image

from clarinet.ir.tensor import Tensor
from clarinet.ir.types import FLOAT32, Array
from clarinet.models.settings import Settings
from clarinet.symbolic import minimum

Size: TypeAlias = tuple[int, int]
"""Height and width."""


class _Defaults(NamedTuple):
    resample: Image.Resampling
    crops: bool
    is_square: bool
    """Whether a size of one number is that of both sides, or of the shorter."""


_BICUBIC, _BILINEAR = Image.Resampling.BICUBIC, Image.Resampling.BILINEAR
# Those of Transformers' image processors that only resize, crop and normalize.
_PROCESSORS = {
    "ConvNext": _Defaults(_BICUBIC, crops=False, is_square=False),
    "Beit": _Defaults(_BICUBIC, crops=False, is_square=True),
    "Bit": _Defaults(_BICUBIC, crops=True, is_square=False),
    "CLIP": _Defaults(_BICUBIC, crops=True, is_square=False),
    "DeiT": _Defaults(_BICUBIC, crops=True, is_square=True),
    "MobileNetV1": _Defaults(_BILINEAR, crops=True, is_square=False),
    "MobileNetV2": _Defaults(_BILINEAR, crops=True, is_square=False),
    "ViT": _Defaults(_BILINEAR, crops=False, is_square=True),
}
_STEPS = ("do_convert_rgb", "do_resize", "do_center_crop", "do_rescale", "do_normalize")
# From this size on, ConvNext's processor squeezes the whole photo instead of taking its center.
_SMALLEST_UNCROPPED_SIZE = 384
_LONGEST_ASPECT = 32


@dataclass(frozen=True)
class Preprocessing:
    """Its steps, in order. One that is None is left out."""

    size: Size | int | None
    """One number is for the shorter side."""
    resample: Image.Resampling
    crops: list[Size]
    """Central ones, each of what the one before has left."""
    scale: float
    mean: list[float]
    std: list[float]

    @classmethod
    def of(cls, settings: Settings) -> Self:
        processor = _processor(settings)
        for key in settings.values:
            is_step = key.startswith("do_") or key in ("rescale_offset", "include_top")
            if is_step and key not in _STEPS and settings.flag(key):
                settings.refuse(key, "that step is not supported")
        size, crop = _resizing(settings, processor)
        resample = settings.integer("resample", _PROCESSORS[processor].resample)
        if resample not in list(Image.Resampling):
            settings.reject("resample", "the number of one of Pillow's filters, from 0 to 5")
        rescales, normalizes = (settings.flag(key, True) for key in ("do_rescale", "do_normalize"))
        std = settings.per_channel("image_std") if normalizes else [1.0]
        if 0 in std:
            settings.reject("image_std", "other than 0")
        return cls(
            size,
            Image.Resampling(resample),
            [x for x in (crop, _crop_size(settings, processor, crop or size)) if x],
            settings.positive("rescale_factor", 1 / 255) if rescales else 1.0,
            settings.per_channel("image_mean") if normalizes else [0.0],
            std,
        )

    @property
    def usual_size(self) -> Size:
        """What the network sees of a square photo, if that is certain, and else of a small one."""
        return self.crops[-1] if self.crops else self.resized((32, 32))

    @property
    def fixes_the_size(self) -> bool:
        """Whether the network sees every photo at one size."""
        return bool(self.crops) or isinstance(self.size, tuple)

    @property
    def needed_side(self) -> int | None:
        """A photo's shorter side has enough detail at this length. None if all of it counts."""
        return None if self.size is None else int(np.max(self.size))

    def trimmed(self, photo: Array) -> Array:
        """Without the far ends of a long strip, which would be enlarged only to be cropped."""
        if not self.crops or not isinstance(self.size, int):
            return photo
        height, width = photo.shape[:2]
        longest = min(height, width) * max(_LONGEST_ASPECT, np.max(self.crops) // self.size + 1)
        return center_crop(photo, (min(height, longest), min(width, longest)))

    def resized(self, shape: tuple[int, ...]) -> Size:
        height, width = shape[:2]
        if not isinstance(self.size, int):
            return self.size or (height, width)
        shorter = minimum(height, width)
        return self.size * height // shorter, self.size * width // shorter

    def normalized(self, pixels: Tensor) -> Tensor:
        return (pixels.astype(FLOAT32) * self.scale - self.mean) / self.std


def center_crop(photo: Array, size: Size) -> Array:
    """A photo that is too small gets a black border."""
    lacking = [max(new - old, 0) for old, new in zip(photo.shape[:2], size, strict=True)]
    if any(lacking):
        photo = np.pad(photo, [*((n - n // 2, n // 2) for n in lacking), (0, 0)])
    top, left = ((old - new) // 2 for old, new in zip(photo.shape[:2], size, strict=True))
    return photo[top : top + size[0], left : left + size[1]]


def _processor(settings: Settings) -> str:
    for key in ("image_processor_type", "feature_extractor_type"):
        if name := settings.get(key):
            family = re.sub(r"(ImageProcessor|FeatureExtractor)(Fast|Pil)?$", "", str(name))
            if family not in _PROCESSORS:
                settings.refuse(key, f"only those of {', '.join(_PROCESSORS)} are supported")
            return family
    # A ResNet's own, unless the keys are those of a plain resize and crop.
    return "Bit" if settings.get("crop_size") and not settings.get("crop_pct") else "ConvNext"


def _resizing(settings: Settings, processor: str) -> tuple[Size | int | None, Size | None]:
    """The size to resize to, and the central crop that ConvNext's processor then takes."""
    if not settings.flag("do_resize", True):
        return None, None
    size = _size(settings, "size", is_square=_PROCESSORS[processor].is_square)
    if processor != "ConvNext" or not isinstance(size, int):
        return size, None
    if size >= _SMALLEST_UNCROPPED_SIZE:
        return (size, size), None
    shorter = np.floor(size / settings.positive("crop_pct", 0.875))
    (side,) = settings.counts("crop_pct", [shorter], "a fraction of the photo, such as 0.875")
    return side, (size, size)


def _crop_size(settings: Settings, processor: str, resized: Size | int | None) -> Size | None:
    crops = settings.flag("do_center_crop", _PROCESSORS[processor].crops)
    is_unstated = settings.get("do_center_crop") is None
    if not crops and not (is_unstated and settings.get("crop_size")):
        return None
    if isinstance(size := _size(settings, "crop_size", is_square=True), int):
        settings.reject("crop_size", "a height and a width")
    if not crops and size != resized:
        settings.reject("crop_size", "joined by 'do_center_crop', which says whether it applies")
    return size


def _size(settings: Settings, key: str, *, is_square: bool) -> Size | int:
    value, expected = settings.get(key), "a number of pixels, or a height and a width"
    if isinstance(value, dict):
        given = {name: x for name, x in value.items() if x is not None}
        if given.keys() not in ({"height", "width"}, {"shortest_edge"}):
            settings.refuse(key, "only 'shortest_edge', or 'height' and 'width', are supported")
        parts = [given[name] for name in sorted(given)]
    else:
        parts = value if isinstance(value, list) else [value] * (2 if is_square else 1)
    sides = settings.counts(key, parts, expected)
    if len(sides) > 2:
        settings.reject(key, expected)
    return sides[0] if len(sides) == 1 else (sides[0], sides[1])
