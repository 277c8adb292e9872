"""Exact arithmetic on pixels: types that are wide enough, and the ways back from them."""

import numpy as np

from clarinet import nn
from clarinet.ir.tensor import Tensor, elementwise
from clarinet.ir.types import FLOAT32, INT64, DType, compute_type
from clarinet.nn.arguments import check_choice
from clarinet.vision.arguments import Overflow, Rounding, truncates

_SUM_TYPES = tuple(map(np.dtype, ("int16", "uint16", "int32", "uint32")))


def sum_type(dtype: DType, positive: int, negative: int = 0, *, signed: bool = False) -> DType:
    """The narrowest type for a sum of pixels whose weights of either sign add up to so much.

    There is room for rounding the sum to a pixel.
    """
    if dtype.kind == "f":
        return compute_type(dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    lowest = min(low * positive - high * negative, -signed)
    highest = high * positive - low * negative + positive // 2
    fitting = (x for x in _SUM_TYPES if np.iinfo(x).min <= lowest and highest <= np.iinfo(x).max)
    return next(fitting, INT64)


def as_floats(x: Tensor) -> Tensor:
    return x.astype(compute_type(x.dtype) if x.dtype.kind == "f" else FLOAT32)


def narrowed(
    x: Tensor, dtype: DType, rounding: Rounding = "nearest", overflow: Overflow = "saturate"
) -> Tensor:
    """`x` as pixels of `dtype`. Halves go to the even neighbour."""
    check_choice("overflow", overflow, Overflow)
    if not truncates(rounding) and x.dtype.kind == "f" and dtype.kind != "f":
        x = nn.round(x)
    if overflow == "wrap" and x.dtype.kind == "f" and dtype.kind != "f":
        x = x.astype(np.int32 if dtype.itemsize < 4 else INT64)
    return nn.cast(x, dtype, saturate=overflow == "saturate" and dtype.kind != "f")


def divided(total: Tensor, divisor: int, rounding: Rounding, *, halves_up: bool = False) -> Tensor:
    """The exact quotient of integers, rounded. Halves go to the even neighbour, or else up."""
    truncating = truncates(rounding)
    if divisor == 1:
        return total
    if total.dtype.kind == "f":
        return total / divisor
    if divisor > np.iinfo(total.dtype).max // 2:
        total = total.astype(np.int32 if divisor < 2**30 and total.dtype.itemsize < 4 else INT64)
    if truncating:
        return elementwise("divide", total, divisor)
    if halves_up or divisor % 2:
        return _floor_quotient(total + divisor // 2, divisor)
    quotient = _floor_quotient(total, divisor)
    rest = total - quotient * divisor
    return quotient + (rest + (quotient & 1) > divisor // 2).astype(total.dtype)


def _floor_quotient(total: Tensor, divisor: int) -> Tensor:
    if divisor.bit_count() == 1:
        return total >> divisor.bit_length() - 1
    return nn.floor_divide(total, divisor)
