"""Warps: each pixel comes from a place that a matrix or a map gives."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.ir.primitives import Border
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import FLOAT32
from clarinet.nn.arguments import Ints, check_choice
from clarinet.vision.arguments import (
    BorderMode,
    Rounding,
    as_border,
    as_image,
    as_image_size,
    check_same_size,
    truncates,
)
from clarinet.vision.arithmetic import narrowed
from clarinet.vision.calls import on_any_array
from clarinet.vision.positions import indices
from clarinet.vision.sampling import Method, sampled

Interpolation: TypeAlias = Literal["nearest", "bilinear"]


@on_any_array
def warp_affine(
    image: Tensor,
    matrix: Tensor,
    size: Ints | None = None,
    interpolation: Interpolation = "bilinear",
    *,
    inverse: bool = False,
    border: BorderMode = "replicate",
    border_value: float = 0,
    rounding: Rounding = "nearest",
) -> Tensor:
    """The 2x3 `matrix` takes the image's (x, y, 1) to the result's, or with `inverse` back."""

    def place(x: Tensor, y: Tensor, *entries: Tensor) -> tuple[Tensor, Tensor]:
        a, b, c, d, e, f = entries
        if inverse:
            return a * x + (b * y + c), d * x + (e * y + f)
        # Inverting it for each pixel costs less than a launch of its own.
        x, y, scale = x - c, y - f, 1 / (a * e - b * d)
        return (e * scale) * x - (b * scale) * y, (a * scale) * y - (d * scale) * x

    outside = as_border(border, border_value, as_image(image).dtype)
    return _warped(image, place, _entries(matrix, (2, 3)), size, interpolation, outside, rounding)


@on_any_array
def warp_perspective(
    image: Tensor,
    matrix: Tensor,
    size: Ints | None = None,
    interpolation: Interpolation = "bilinear",
    *,
    inverse: bool = False,
    border: BorderMode = "replicate",
    border_value: float = 0,
    rounding: Rounding = "nearest",
) -> Tensor:
    """The 3x3 `matrix` takes the image's (x, y, 1) to the result's, or with `inverse` back."""

    def place(x: Tensor, y: Tensor, *entries: Tensor) -> tuple[Tensor, Tensor]:
        def entry(i: int, j: int) -> Tensor:
            return entries[i % 3 * 3 + j % 3]

        def of_adjugate(i: int, j: int) -> Tensor:  # The inverse but for a factor, which cancels.
            return entry(j + 1, i + 1) * entry(j + 2, i + 2) - entry(j + 1, i + 2) * entry(
                j + 2, i + 1
            )

        at = entry if inverse else of_adjugate
        u, v, w = (at(i, 0) * x + (at(i, 1) * y + at(i, 2)) for i in range(3))
        return u / w, v / w

    outside = as_border(border, border_value, as_image(image).dtype)
    return _warped(image, place, _entries(matrix, (3, 3)), size, interpolation, outside, rounding)


@on_any_array
def remap(
    image: Tensor,
    map_x: Tensor,
    map_y: Tensor,
    interpolation: Interpolation = "bilinear",
    *,
    border: BorderMode = "replicate",
    border_value: float = 0,
    rounding: Rounding = "nearest",
) -> Tensor:
    """``image[map_y, map_x]``, for maps that have the result's size."""
    outside = as_border(border, border_value, as_image(image).dtype)
    x, y = (as_image(z, "a map", is_gray=True).astype(FLOAT32) for z in (map_x, map_y))
    check_same_size(map_x=x, map_y=y)
    method = _method(interpolation, rounding)
    return narrowed(
        sampled(image, lambda x, y: (x, y), x, y, method=method, border=outside),
        image.dtype,
        rounding,
    )


def _warped(
    image: Tensor,
    place: Callable[..., tuple[Tensor, Tensor]],
    entries: Sequence[Tensor],
    size: Ints | None,
    interpolation: Interpolation,
    border: Border,
    rounding: Rounding,
) -> Tensor:
    """`place` gets a pixel's x and y and the matrix's `entries`, and says where to read."""

    def from_pixel(column: Tensor, row: Tensor, *entries: Tensor) -> tuple[Tensor, Tensor]:
        return place(column.astype(FLOAT32), row.astype(FLOAT32), *entries)

    height, width = image.extents[:2] if size is None else as_image_size(size)
    operands = indices(width)[None], indices(height)[:, None], *entries
    method = _method(interpolation, rounding)
    warped = sampled(image, from_pixel, *operands, method=method, border=border)
    return narrowed(warped, image.dtype, rounding)


def _entries(matrix: Tensor, shape: tuple[int, int]) -> list[Tensor]:
    if matrix.extents != shape:
        raise ModelError(f"the matrix has to have the shape {shape}, not {matrix.extents}")
    return list(nn.flatten(matrix.astype(FLOAT32)))


def _method(interpolation: Interpolation, rounding: Rounding) -> Method:
    check_choice("interpolation", interpolation, Interpolation)
    return "floor" if truncates(rounding) and interpolation == "nearest" else interpolation
