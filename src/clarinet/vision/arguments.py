"""The options that vision functions share, and the checks of their images."""

from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from clarinet.errors import ModelError
from clarinet.ir.primitives import Border
from clarinet.ir.tensor import Tensor, as_tensor, dequantized
from clarinet.ir.types import DType
from clarinet.nn.arguments import Ints, check_choice, extents_per_axis, per_axis
from clarinet.symbolic import Extent

BorderMode: TypeAlias = Literal["replicate", "constant", "reflect", "undefined"]
Rounding: TypeAlias = Literal["nearest", "truncate"]
Overflow: TypeAlias = Literal["saturate", "wrap"]
Norm: TypeAlias = Literal["l1", "l2"]


def as_image(x: Tensor, name: str = "the image", *, is_gray: bool = False) -> Tensor:
    """If it `is_gray`, a last axis of one channel is dropped."""
    if is_gray and x.extents[2:] == (1,):
        x = x[..., 0]
    if x.ndim not in ((2,) if is_gray else (2, 3)) or not x.numel:
        shapes = "(height, width)" + ("" if is_gray else " or (height, width, channels)")
        mend = "; convert_color makes it gray" if is_gray and x.ndim == 3 else ""
        raise ModelError(f"{name} has to be {shapes} and not empty, but is {x.extents}{mend}")
    if x.dtype.kind == "b":
        raise ModelError(f'{name} holds booleans; convert it with astype("uint8")')
    for channels in x.extents[2:]:
        _ = channels == int(channels)  # The guard settles their number, which kernels unroll.
    return dequantized(x)


def check_same_size(**images: Tensor) -> None:
    first, *others = images.values()
    if any(x.extents != first.extents for x in others):
        shapes = " and ".join(f"{name} is {x.extents}" for name, x in images.items())
        raise ModelError(f"the shapes have to be the same, but {shapes}")


def as_size(size: Ints, name: str = "size") -> tuple[int, int]:
    height, width = per_axis(name, size, 2)
    return height, width


def as_image_size(size: Ints) -> tuple[Extent, Extent]:
    """Unlike a window's, it may be symbolic."""
    height, width = extents_per_axis("size", size, 2)
    return height, width


def as_border(mode: BorderMode, value: float, dtype: DType) -> Border:
    check_choice("border", mode, BorderMode)
    if mode != "constant":
        return Border("reflect" if mode == "reflect" else "edge")
    if np.ndim(value):
        raise ModelError(f"border_value has to be one number, not {value}")
    return Border("constant", as_tensor(value, dtype).fold().item())


def as_pixel_type(dtype: DTypeLike | None, default: DType) -> DType:
    try:
        result = default if dtype is None else np.dtype(dtype)
    except TypeError:
        result = None
    if result is None or result.kind not in "iuf":
        raise ModelError(f"dtype has to be a type of integers or floats, not {dtype!r}")
    return result


def truncates(rounding: Rounding) -> bool:
    check_choice("rounding", rounding, Rounding)
    return rounding == "truncate"
