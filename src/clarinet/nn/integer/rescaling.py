"""Multiplying integers by a real number, with each of the roundings that TFLite uses."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from clarinet.ir.tensor import Tensor, TensorLike, as_tensor, elementwise
from clarinet.ir.types import INT32, INT64, Array, DType
from clarinet.nn.elementwise import clip, maximum


def round_away(x: ArrayLike) -> Array:
    """C's rounding, halves away from zero, on the host."""
    whole = np.trunc(x)
    return np.asarray(whole + np.trunc(2 * (x - whole)))


def high_multiply(a: Tensor, b: TensorLike, bits: int = 32) -> Tensor:
    """The product of two fixed-point numbers of 16 or 32 bits: the rounded, doubled high half."""
    a, b = a.astype(INT32), as_tensor(b, INT32)
    if bits == 32:
        return elementwise("high_multiply", a, b)
    return (a * b + (1 << bits - 2)) >> bits - 1


def rounding_shift(x: Tensor, shift: TensorLike) -> Tensor:
    """``x / 2**shift``, halves away from zero."""
    return elementwise("rounding_shift", x, shift)


def saturate(x: Tensor, dtype: DType) -> Tensor:
    """`x` clipped to the range of `dtype`, but still of its own type."""
    return clip(x, np.iinfo(dtype).min, np.iinfo(dtype).max)


@dataclass(frozen=True)
class Multiplier:
    """The real number ``fraction * 2**(exponent - 31)``, or one for each channel."""

    fraction: Tensor
    exponent: Tensor

    @classmethod
    def of(cls, real: ArrayLike) -> Self:
        mantissa, exponent = np.frexp(np.asarray(real, np.float64))
        fraction = round_away(mantissa * 2**31)
        carries = fraction == 2**31
        fraction, exponent = np.where(carries, 2**30, fraction), exponent + carries
        vanishes = exponent < -31
        return cls(*(as_tensor(np.where(vanishes, 0, x), INT32) for x in (fraction, exponent)))

    def rounding_twice(self, x: Tensor) -> Tensor:
        """A rounded high multiply, then a shift that rounds halves away from zero."""
        return rounding_shift(self._high_product(x), maximum(-self.exponent, 0))

    def rounding_twice_up(self, x: Tensor) -> Tensor:
        """The same, but the shift rounds halves up."""
        shift = maximum(-self.exponent, 0)
        return (self._high_product(x) + (as_tensor(1, INT32) << shift >> 1)) >> shift

    def _high_product(self, x: Tensor) -> Tensor:
        left = maximum(self.exponent, 0)
        shifts = not left.is_constant or left.fold().any()
        return high_multiply(x << left if shifts else x, self.fraction)

    def rounding_once(self, x: Tensor) -> Tensor:
        """The 64-bit product, rounded with halves away from zero."""
        if x.dtype == INT64:
            return rounding_shift(x * self.fraction, 31 - self.exponent).astype(INT32)
        return elementwise("multiply_and_shift", x.astype(INT32), self.fraction, 31 - self.exponent)

    def rounding_wide(self, x: Tensor) -> Tensor:
        """For 64-bit sums: the fraction is cut to 16 bits, and halves go up."""
        short = clip((self.fraction.astype(INT64) + (1 << 15)) >> 16, None, 0x7FFF)
        shift = 15 - self.exponent
        return ((x * short + (as_tensor(1, INT64) << shift - 1)) >> shift).astype(INT32)
