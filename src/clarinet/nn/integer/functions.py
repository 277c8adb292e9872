"""Transcendental functions in fixed point, with the roundings of TFLite's reference kernels.

A number with `integer_bits` has one sign bit, that many before the point, and the rest after it.
All are held in int32 tensors, whether they have 16 bits or 32.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np

from clarinet.ir.tensor import Tensor, as_tensor, elementwise
from clarinet.ir.types import FLOAT32, INT16, INT32, Array, DType
from clarinet.nn.elementwise import clip, equal, maximum, where
from clarinet.nn.integer.rescaling import (
    Multiplier,
    high_multiply,
    round_away,
    rounding_shift,
    saturate,
)
from clarinet.nn.movement import take


@dataclass(frozen=True)
class FixedPoint:
    bits: int

    @property
    def one(self) -> int:
        """The nearest to 1 that a number with no integer bits gets."""
        return (1 << self.bits - 1) - 1

    def constant(self, value: float, integer_bits: int = 0) -> int:
        return round(math.ldexp(value, self.bits - 1 - integer_bits))

    def multiply(self, a: Tensor, b: Tensor | int) -> Tensor:
        """The product, whose integer bits are those of both together."""
        return high_multiply(a, b, self.bits)

    def doubled(self, x: Tensor, times: int) -> Tensor:
        """So many times, saturating."""
        most = self.one >> times
        return where(x > most, self.one, maximum(x, -most - 1) << times)

    def exp_of_negative(self, x: Tensor, integer_bits: int) -> Tensor:
        """A polynomial for the last quarter, times a constant for each higher bit that is set."""
        point = self.bits - 1 - integer_bits
        quarter = 1 << point - 2
        near = (x & quarter - 1) - quarter
        result = self._exp_near_zero(self.doubled(near, integer_bits))
        for power in range(-2, min(integer_bits, 5)):
            is_set = ((near - x) & 1 << point + power) > 0
            result = where(
                is_set, self.multiply(result, self.constant(math.exp(-(2**power)))), result
            )
        if integer_bits > 5:
            result = where(x < -(32 << point), 0, result)
        return where(equal(x, 0), self.one, result)

    def _exp_near_zero(self, x: Tensor) -> Tensor:
        """Taylor's series about -1/8, for x from -1/4 to 0."""
        t = x + self.constant(1 / 8)
        square = self.multiply(t, t)
        higher = rounding_shift(self.multiply(square, square), 2) + self.multiply(square, t)
        series = t + rounding_shift(self.multiply(higher, self.constant(1 / 3)) + square, 1)
        base = self.constant(math.exp(-1 / 8))
        return clip(self.multiply(series, base) + base, None, self.one)

    def _two_over_one_plus(self, x: Tensor) -> Tensor:
        """With two integer bits, for x from 0 to 1, by Newton's method."""
        half = (x >> 1) + self.constant(0.5)
        estimate = self.multiply(half, self.constant(-32 / 17, 2)) + self.constant(48 / 17, 2)
        for _ in range(3):
            error = self.constant(1, 2) - self.multiply(half, estimate)
            estimate = estimate + self.doubled(self.multiply(estimate, error), 2)
        return estimate

    def one_over_one_plus(self, x: Tensor) -> Tensor:
        return self.doubled(self._two_over_one_plus(x), 1)

    def sigmoid(self, x: Tensor, integer_bits: int) -> Tensor:
        upper = self.one_over_one_plus(self.exp_of_negative(-abs(x), integer_bits))
        return where(equal(x, 0), self.constant(0.5), where(x > 0, upper, self.one - upper))

    def tanh(self, x: Tensor, integer_bits: int) -> Tensor:
        decay = self.exp_of_negative(-abs(x), integer_bits + 1)
        size = self.doubled(self._two_over_one_plus(decay) - self.constant(1, 2), 2)
        return where(equal(x, 0), 0, where(x < 0, -size, size))


Q15, Q31 = FixedPoint(16), FixedPoint(32)


def every_value(dtype: DType) -> Tensor:
    """The arguments that a lookup table for `dtype` has entries for."""
    return as_tensor(np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1), dtype)


def look_up(table: Tensor, x: Tensor, dtype: DType) -> Tensor:
    """The entries for `x`, which is within the range of `dtype`."""
    # Negative indices count from the end, so a rotated table needs no offset added to them.
    lowest = np.iinfo(dtype).min
    return take(as_tensor(np.roll(table.fold(), lowest)), x.astype(dtype))


def knots(low: float, high: float) -> Array:
    """Where `interpolated` needs a function's values, for int16 standing for `low` to `high`."""
    start, step = np.float32(low), (np.float32(high) - np.float32(low)) / 512
    ends = start + np.arange(513, dtype=FLOAT32) * step
    return np.stack([ends, ends + step / 2], -1).reshape(-1)[:-1]


def interpolated(exact: Array) -> Tensor:
    """A table for all of int16: 512 straight segments, each nudged to halve its error."""
    ends = round_away(exact[::2])
    error = round_away((exact[2::2] + ends[:-1]) / 2) - round_away(exact[1::2])
    ends = as_tensor(ends - np.append(round_away(error / 2), [0]), INT16).fold().astype(INT32)
    segment, offset = np.divmod(np.arange(65536), 128)
    return as_tensor(ends[segment] + (np.diff(ends)[segment] * offset + 64 >> 7), INT16)


def sigmoid16(x: Tensor) -> Tensor:
    """From three integer bits to none."""
    return look_up(_table("sigmoid", 3), x, INT16).astype(INT32)


def tanh16(x: Tensor, integer_bits: int = 3) -> Tensor:
    return look_up(_table("tanh", integer_bits), x, INT16).astype(INT32)


@functools.cache
def _table(function: str, integer_bits: int) -> Tensor:
    values = getattr(Q15, function)(every_value(INT16).astype(INT32), integer_bits)
    return as_tensor(saturate(values, INT16).fold(), INT16)


def leading_zeros(x: Tensor) -> Tensor:
    return elementwise("leading_zeros", x)


def inverse_sqrt(x: Tensor) -> Multiplier:
    """``1 / sqrt(x)`` of positive integers, by five steps of Newton's method."""
    pairs = ((leading_zeros(x) - 1) >> 1) - 1  # Powers of four bring x between 2**27 and 2**29.
    scaled = (x << 2 * maximum(pairs, 0)) >> 2 * maximum(-pairs, 0)
    half = rounding_shift(scaled >> 1, 1)
    root = as_tensor(Q31.constant(1, 3), INT32)
    for _ in range(5):
        cube = Q31.doubled(Q31.multiply(Q31.multiply(root, root), root), 6)
        step = Q31.multiply(root, Q31.constant(1.5, 3)) - Q31.multiply(half, cube)
        root = Q31.doubled(step, 3)
    fraction, exponent = Q31.multiply(root, Q31.constant(math.sqrt(0.5))), pairs - 11
    fraction = fraction << maximum(exponent, 0)
    return Multiplier(where(x > 1, fraction, Q31.one), where(x > 1, clip(exponent, None, 0), 0))
