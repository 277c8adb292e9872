"""Exact powers of integers."""

from clarinet.ir.tensor import Tensor, as_tensor
from clarinet.ir.types import INT32
from clarinet.nn.elementwise import not_equal, where

# With a longer exponent, every base but -1, 0 and 1 overflows 64 bits.
_EXPONENT_BITS = 6


def whole_power(x: Tensor, exponent: Tensor) -> Tensor:
    """By repeated squaring. A negative exponent gives the truncated reciprocal."""
    highest = 2**_EXPONENT_BITS - 1
    is_long = (exponent < 0) | (exponent > highest)
    bits = where(is_long, (highest - 1) | (exponent & 1), exponent).astype(INT32)
    result, square = as_tensor(1, x.dtype), x
    for bit in range(_EXPONENT_BITS):
        result = where(bits & (1 << bit), result * square, result)
        square = square * square
    return where((exponent < 0) & not_equal(abs(x), 1), 0, result)
