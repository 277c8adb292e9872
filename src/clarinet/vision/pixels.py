"""Functions of single pixels. Operands are broadcast, so a number can stand for an image."""

import math

import numpy as np
from numpy.typing import DTypeLike

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.ir import formulas
from clarinet.ir.tensor import Tensor, as_tensor, elementwise, varying
from clarinet.ir.types import FLOAT32, INT16, INT32, INT64, UINT8, DType
from clarinet.nn.arguments import check_choice
from clarinet.vision.arguments import Norm, Overflow, Rounding, as_image, as_pixel_type
from clarinet.vision.arithmetic import as_floats, divided, narrowed
from clarinet.vision.calls import on_any_array


@on_any_array
def absdiff(a: Tensor, b: Tensor) -> Tensor:
    """``abs(a - b)``, saturated."""
    wide = _wide_type(a, b)
    return narrowed(abs(a.astype(wide) - b.astype(wide)), _pixel_type(a, b))


@on_any_array
def add(
    a: Tensor, b: Tensor, *, dtype: DTypeLike | None = None, overflow: Overflow = "saturate"
) -> Tensor:
    """``a + b``, in the wider of the images' types or in `dtype`."""
    wide, result = _wide_type(a, b), as_pixel_type(dtype, _pixel_type(a, b))
    return narrowed(a.astype(wide) + b.astype(wide), result, overflow=overflow)


@on_any_array
def subtract(
    a: Tensor, b: Tensor, *, dtype: DTypeLike | None = None, overflow: Overflow = "saturate"
) -> Tensor:
    """``a - b``, in the wider of the images' types or in `dtype`."""
    wide, result = _wide_type(a, b), as_pixel_type(dtype, _pixel_type(a, b))
    return narrowed(a.astype(wide) - b.astype(wide), result, overflow=overflow)


@on_any_array
def multiply(
    a: Tensor,
    b: Tensor,
    *,
    scale: float = 1,
    dtype: DTypeLike | None = None,
    overflow: Overflow = "saturate",
    rounding: Rounding = "nearest",
) -> Tensor:
    """``a * b * scale``. On integers it is exact if `scale` is one over a whole number."""
    result = as_pixel_type(dtype, _pixel_type(a, b))
    divisor = round(1 / scale) if 2**-30 <= scale <= 1 else 0
    if "f" in (a.dtype.kind, b.dtype.kind, result.kind) or not math.isclose(divisor * scale, 1):
        return narrowed(as_floats(a) * as_floats(b) * scale, result, rounding, overflow)
    wide = INT32 if all(np.can_cast(x.dtype, INT16) for x in (a, b)) else INT64
    product = divided(a.astype(wide) * b.astype(wide), divisor, rounding)
    return narrowed(product, result, overflow=overflow)


@on_any_array
def accumulate(accumulator: Tensor, image: Tensor) -> Tensor:
    """A new accumulator with `image` added, saturated."""
    total: Tensor = add(accumulator, image, dtype=accumulator.dtype)
    return total


@on_any_array
def accumulate_squared(accumulator: Tensor, image: Tensor, *, shift: int = 0) -> Tensor:
    """A new accumulator with ``(image * image) >> shift`` added, saturated."""
    if accumulator.dtype.kind == "f" or image.dtype.kind == "f":
        return narrowed(
            accumulator + as_floats(image) ** 2 / 2 ** _checked(shift), accumulator.dtype
        )
    is_narrow = np.can_cast(image.dtype, INT16) and accumulator.dtype.itemsize < 4
    wide = image.astype(INT32 if is_narrow else INT64)
    return narrowed(accumulator + (wide * wide >> _checked(shift)), accumulator.dtype)


@on_any_array
def accumulate_weighted(
    accumulator: Tensor, image: Tensor, alpha: Tensor, *, rounding: Rounding = "nearest"
) -> Tensor:
    """A new accumulator: ``(1 - alpha) * accumulator + alpha * image``."""
    old = as_floats(accumulator)
    # In this form, a pixel that has not changed stays exactly as it is.
    return narrowed(old + (as_floats(image) - old) * alpha, accumulator.dtype, rounding)


@on_any_array
def bitwise_and(a: Tensor, b: Tensor) -> Tensor:
    """``a & b``"""
    return _bitwise("and", a, b)


@on_any_array
def bitwise_or(a: Tensor, b: Tensor) -> Tensor:
    """``a | b``"""
    return _bitwise("or", a, b)


@on_any_array
def bitwise_xor(a: Tensor, b: Tensor) -> Tensor:
    """``a ^ b``"""
    return _bitwise("xor", a, b)


@on_any_array
def bitwise_not(image: Tensor) -> Tensor:
    """``~image``"""
    return ~image


@on_any_array
def threshold(image: Tensor, t: Tensor, *, true_value: int = 255, false_value: int = 0) -> Tensor:
    """uint8: `true_value` where ``image > t``, and `false_value` elsewhere."""
    return _marked(image > t, true_value, false_value)


@on_any_array
def in_range(
    image: Tensor, low: Tensor, high: Tensor, *, true_value: int = 255, false_value: int = 0
) -> Tensor:
    """uint8 (height, width): `true_value` where ``low <= image <= high`` in every channel."""
    image = as_image(image)
    if image.ndim == 2:
        return _marked((image >= low) & (image <= high), true_value, false_value)
    image, low, high = (nn.broadcast_to(x, image.extents) for x in (image, low, high))
    inside = as_tensor(True)
    for c in range(image.extents[2]):
        inside = inside & (image[..., c] >= low[..., c]) & (image[..., c] <= high[..., c])
    return _marked(inside, true_value, false_value)


@on_any_array
def lookup(image: Tensor, table: Tensor, *, offset: int = 0) -> Tensor:
    """``table[image + offset]``. A pixel that the table does not reach keeps its value.

    A table of (entries, channels) has a column for each channel, or colours a gray image.
    """
    if image.dtype.kind not in "iu" or table.ndim not in (1, 2) or not table.numel:
        raise ModelError(f"expected integers and a table of one or two axes, not {image}, {table}")
    entries, columns = table.extents[0], int(math.prod(table.extents[1:]))
    limits = np.iinfo(image.dtype)
    reaches_all = limits.min + offset >= 0 and limits.max + offset < entries

    def entry(
        fetch: formulas.Fetch, end: Tensor, pixel: Tensor, column: Tensor | int = 0
    ) -> Tensor:
        index = nn.cast(pixel, INT32, saturate=True) + offset
        if reaches_all:
            return fetch.inside(index * columns + column)
        found = fetch(index * columns + column)
        return nn.where((index >= 0) & (index < end), found, narrowed(pixel, table.dtype))

    end = varying(entries, INT32)
    if table.ndim == 1:
        return formulas.lookup(entry, table, end, image)
    pixels = image[..., None] if image.ndim == 2 else image
    return formulas.lookup(entry, table, end, pixels, varying(np.arange(columns), INT32))


@on_any_array
def convert_depth(
    image: Tensor,
    dtype: DTypeLike,
    *,
    shift: int = 0,
    overflow: Overflow = "saturate",
    rounding: Rounding = "nearest",
) -> Tensor:
    """`image` as another type, shifted left if that is wider, and else right."""
    target = as_pixel_type(dtype, image.dtype)
    if _checked(shift):
        widens = target.itemsize > image.dtype.itemsize
        if "f" in (image.dtype.kind, target.kind):
            image = as_floats(image) * 2.0 ** (shift if widens else -shift)
        else:
            wide = image.astype(INT32 if 8 * image.dtype.itemsize + shift < 32 else INT64)
            image = wide << shift if widens else wide >> shift
    return narrowed(image, target, rounding, overflow)


@on_any_array
def magnitude(dx: Tensor, dy: Tensor, norm: Norm = "l2") -> Tensor:
    """The length of each gradient, in the gradients' type, rounded and saturated."""
    check_choice("norm", norm, Norm)
    dtype, wide = _pixel_type(dx, dy), _wide_type(dx, dy)
    if norm == "l1":
        return narrowed(abs(dx.astype(wide)) + abs(dy.astype(wide)), dtype)
    length = nn.sqrt(as_floats(dx) ** 2 + as_floats(dy) ** 2)
    if not all(np.can_cast(x.dtype, INT16) for x in (dx, dy)):
        return narrowed(length, dtype)
    # A float cannot tell which side of a half a long root is on.
    root = length.astype(INT32)
    excess = dx.astype(INT32) ** 2 + dy.astype(INT32) ** 2 - root**2
    return narrowed(root + (excess > root).astype(INT32), dtype)


@on_any_array
def phase(dx: Tensor, dy: Tensor, *, signed: bool = True) -> Tensor:
    """The direction of each gradient; unless it is `signed`, opposite ones are the same.

    Floats give radians. Integers give uint8: 256ths of a turn if `signed`, and else whole degrees.
    """
    angle = elementwise("atan2", as_floats(dy), as_floats(dx))
    angle = nn.where(angle < 0, angle + (math.tau if signed else math.pi), angle)
    if _pixel_type(dx, dy).kind == "f":
        return angle
    if signed:
        return narrowed(angle * (256 / math.tau), UINT8, overflow="wrap")
    return (angle * (180 / math.pi) + 1e-4).astype(UINT8)  # Or 45 degrees might come to 44.


def _pixel_type(*operands: Tensor) -> DType:
    """A number, or one for each channel, has no say in it."""
    images = [x for x in operands if x.ndim >= 2] or operands
    floats = [x.dtype for x in images if x.dtype.kind == "f"]
    return np.result_type(*(floats or [x.dtype for x in images]))


def _wide_type(a: Tensor, b: Tensor) -> DType:
    """One that holds their sum and their difference."""
    if floats := [x.dtype for x in (a, b) if x.dtype.kind == "f"]:
        return np.result_type(FLOAT32, *floats)
    itemsize = max(x.dtype.itemsize if x.ndim >= 2 else min(x.dtype.itemsize, 2) for x in (a, b))
    return {1: INT16, 2: INT32}.get(itemsize, INT64)


def _bitwise(operation: str, a: Tensor, b: Tensor) -> Tensor:
    return elementwise(operation, a, b).astype(_pixel_type(a, b))


def _marked(condition: Tensor, true_value: int, false_value: int) -> Tensor:
    return nn.where(condition, as_tensor(true_value, UINT8), as_tensor(false_value, UINT8))


def _checked(shift: int) -> int:
    if shift not in range(31):
        raise ModelError(f"shift has to be a whole number from 0 to 30, not {shift!r}")
    return int(shift)
