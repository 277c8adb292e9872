"""Where each format of image keeps its planes. The shapes are OpenCV's."""

from typing import Literal, TypeAlias

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import INT16, Shape
from clarinet.symbolic import Extent
from clarinet.vision.arguments import Rounding
from clarinet.vision.arithmetic import divided

Format: TypeAlias = Literal[
    "rgb", "bgr", "rgba", "bgra", "gray", "nv12", "nv21", "iyuv", "yuyv", "uyvy", "yuv444"
]

_PLANAR, _PAIRED = ("nv12", "nv21", "iyuv"), ("yuyv", "uyvy")


def is_yuv(format: Format) -> bool:
    return format in (*_PLANAR, *_PAIRED, "yuv444")


def letters(format: Format) -> str:
    """The names of its planes, in the order in which they are given and taken."""
    return "yuv" if is_yuv(format) else "y" if format == "gray" else format


def subsampling(format: Format) -> tuple[int, int]:
    """How many pixels down and across share their chroma."""
    return (2, 2) if format in _PLANAR else (1, 2) if format in _PAIRED else (1, 1)


def check_size(size: Shape, format: Format) -> None:
    if any(n % step for n, step in zip(size, subsampling(format), strict=True)):
        sides = "height and width" if format in _PLANAR else "width"
        raise ModelError(f"{format} needs an even {sides}, but the size is {size}")


def in_whole_blocks(plane: Tensor, format: Format) -> Tensor:
    """The same plane, with extents that can be seen to be multiples of the subsampling."""
    check_size(plane.extents, format)
    sides = zip(plane.extents, subsampling(format), strict=True)
    return plane.reshape([n // step * step for n, step in sides])


def planes(image: Tensor, format: Format) -> list[Tensor]:
    """Views of `image`."""
    (rows, width), channels = image.extents[:2], image.extents[2] if image.ndim == 3 else 1
    wanted = 1 if format in _PLANAR else 2 if format in _PAIRED else len(letters(format))
    if channels != wanted or (format in _PLANAR and rows % 3):
        high = "height * 3 // 2" if format in _PLANAR else "height"
        shape = f"({high}, width{f', {wanted}' if wanted > 1 else ''})"
        raise ModelError(f"an image in {format} has the shape {shape}, not {image.extents}")
    height = rows // 3 * 2 if format in _PLANAR else rows
    check_size((height, width), format)
    # In these forms the halves divide exactly, also where the extents are symbolic.
    across = subsampling(format)[1]
    rows, width = rows // 3 * 3 if format in _PLANAR else rows, width // across * across
    image = image.reshape(rows, width, channels)
    if format in _PAIRED:
        luma, chroma = (image[..., i] for i in ((0, 1) if format == "yuyv" else (1, 0)))
        return [luma, chroma[:, ::2], chroma[:, 1::2]]
    if format not in _PLANAR:
        return [image[..., i] for i in range(channels)]
    luma, chroma = image[:height, :, 0], image[height:, :, 0]
    if format == "iyuv":
        return [luma, *chroma.reshape(2, height // 2, width // 2)]
    first, second = chroma[:, ::2], chroma[:, 1::2]
    return [luma, first, second] if format == "nv12" else [luma, second, first]


def image_of(planes: list[Tensor], format: Format) -> Tensor:
    """The inverse of `planes`."""
    (height, width), (down, across) = planes[0].extents, subsampling(format)
    check_size((height, width), format)
    wanted = [(height, width), *[(height // down, width // across)] * (len(letters(format)) - 1)]
    if (found := [x.extents for x in planes]) != wanted:
        raise ModelError(f"{format} needs planes of the shapes {wanted}, not {found}")
    if format not in (*_PLANAR, *_PAIRED):
        return planes[0] if format == "gray" else nn.stack(planes, -1)
    y, u, v = planes
    pair = [v, u] if format == "nv21" else [u, v]
    chroma = nn.stack(pair, 0 if format == "iyuv" else -1).reshape(u.extents[0], 2 * u.extents[1])
    if format in _PLANAR:
        return nn.concatenate([y, chroma])
    return nn.stack([y, chroma] if format == "yuyv" else [chroma, y], -1)


def enlarged(plane: Tensor, height: Extent, width: Extent) -> Tensor:
    """A view that repeats each sample of `plane`."""
    rows, columns = plane.extents
    blocks = rows, height // rows, columns, width // columns
    return nn.broadcast_to(plane[:, None, :, None], blocks).reshape(height, width)


def resampled(chroma: Tensor, source: Format, target: Format, rounding: Rounding) -> Tensor:
    """A plane of chroma at another format's size, by repeating or by averaging."""
    old, new = subsampling(source), subsampling(target)
    height, width = (n * step for n, step in zip(chroma.extents, old, strict=True))
    check_size((height, width), target)
    down, across = (max(b // a, 1) for a, b in zip(old, new, strict=True))
    if down * across == 1:
        return enlarged(chroma, height // new[0], width // new[1])
    parts = [chroma[i::down, j::across].astype(INT16) for i in range(down) for j in range(across)]
    mean = divided(sum(parts[1:], parts[0]), len(parts), rounding, halves_up=True)
    return mean.astype(chroma.dtype)
