"""int64 arithmetic on pairs of 32-bit words, for devices that have no 64-bit type."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from clarinet.ir.tensor import Tensor, as_tensor, elementwise, reinterpreted
from clarinet.ir.types import BOOL, FLOAT32, INT32, UINT32, DType
from clarinet.nn.elementwise import equal, not_equal, where


@dataclass(frozen=True)
class Pair:
    """A number in two's complement. Its words are unsigned, so that they may wrap."""

    low: Tensor
    high: Tensor
    is_narrow: bool = False
    """Whether it is known to fit in int32."""

    @staticmethod
    def of_number(value: int) -> Pair:
        low, high = (as_tensor(x, UINT32) for x in (value % 2**32, (value >> 32) % 2**32))
        return Pair(low, high, -(2**31) <= value < 2**31)

    @staticmethod
    def of(x: Tensor) -> Pair:
        """As `astype` would convert a tensor whose elements have at most 32 bits."""
        if x.dtype.kind == "f":
            return _truncated(x.astype(FLOAT32))
        if x.dtype == UINT32:
            return Pair(x, as_tensor(0, UINT32))
        return Pair(x.astype(UINT32), _shifted_with_sign(x, 31), is_narrow=True)

    def astype(self, dtype: DType) -> Tensor:
        if dtype == BOOL:
            return not_equal(self.low | self.high, 0)
        if dtype.kind != "f":
            return self.low.astype(dtype)
        return (self.low.astype(INT32) if self.is_narrow else _rounded(self)).astype(dtype)

    @property
    def is_negative(self) -> Tensor:
        return self.high.astype(INT32) < 0

    def saturated(self) -> Tensor:
        """The nearest int32."""
        low, limits = self.low.astype(INT32), np.iinfo(INT32)
        if self.is_narrow:
            return low
        end = where(self.is_negative, as_tensor(limits.min, INT32), limits.max)
        return where(equal(self.high, _shifted_with_sign(low, 31)), low, end)

    def __add__(self, other: Pair) -> Pair:
        low = self.low + other.low
        return Pair(low, self.high + other.high + (low < self.low).astype(UINT32))

    def __sub__(self, other: Pair) -> Pair:
        borrow = (self.low < other.low).astype(UINT32)
        return Pair(self.low - other.low, self.high - other.high - borrow)

    def __mul__(self, other: Pair) -> Pair:
        carried = elementwise("high_word_of_product", self.low, other.low)
        return Pair(self.low * other.low, carried + self.low * other.high + self.high * other.low)

    def __neg__(self) -> Pair:
        return Pair.of_number(0) - self

    def __abs__(self) -> Pair:
        return _chosen(self.is_negative, -self, self)

    def __invert__(self) -> Pair:
        return Pair(~self.low, ~self.high, self.is_narrow)

    def __lt__(self, other: Pair) -> Tensor:
        is_lower = self.high.astype(INT32) < other.high.astype(INT32)
        return is_lower | (equal(self.high, other.high) & (self.low < other.low))

    def __lshift__(self, bits: Pair) -> Pair:
        n, is_far = bits.low & 31, bits.low > 31
        low, high = self.low << n, self.high << n | self.low >> 1 >> 31 - n
        return Pair(where(is_far, 0, low), where(is_far, low, high))

    def __rshift__(self, bits: Pair) -> Pair:
        n, is_far = bits.low & 31, bits.low > 31
        low, high = self.low >> n | self.high << 1 << 31 - n, _shifted_with_sign(self.high, n)
        sign = _shifted_with_sign(self.high, 31)
        return Pair(where(is_far, high, low), where(is_far, sign, high), self.is_narrow)


def _shifted_with_sign(word: Tensor, bits: Tensor | int) -> Tensor:
    return (word.astype(INT32) >> as_tensor(bits, INT32)).astype(UINT32)


def _chosen(condition: Tensor, a: Pair, b: Pair) -> Pair:
    low, high = where(condition, a.low, b.low), where(condition, a.high, b.high)
    return Pair(low, high, a.is_narrow and b.is_narrow)


def _bitwise(operation: str) -> Callable[[Pair, Pair], Pair]:
    def on_pairs(a: Pair, b: Pair) -> Pair:
        low, high = elementwise(operation, a.low, b.low), elementwise(operation, a.high, b.high)
        return Pair(low, high, a.is_narrow and b.is_narrow)

    return on_pairs


def _differ(a: Pair, b: Pair) -> Tensor:
    return _bitwise("xor")(a, b).astype(BOOL)


def _rounding_shift(x: Pair, bits: Pair) -> Pair:
    dropped = ~(Pair.of_number(-1) << bits)
    threshold = (dropped >> Pair.of_number(1)) + Pair.of(x.is_negative)
    return (x >> bits) + Pair.of(threshold < _bitwise("and")(x, dropped))


def _quotient(a: Pair, b: Pair) -> Pair:
    size = Pair.of(elementwise("divide", abs(a).low, abs(b).low))
    return _chosen(a.is_negative ^ b.is_negative, -size, size)


def _remainder(a: Pair, b: Pair) -> Pair:
    return Pair.of(elementwise("fmod", a.low.astype(INT32), b.low.astype(INT32)))


def _rounded(x: Pair) -> Tensor:
    """The nearest float32: that of its top 32 bits, of which the last tells if any more are set."""
    size = abs(x)
    excess = Pair.of(32 - elementwise("leading_zeros", size.high))
    top = (size >> excess).low
    top |= _differ(Pair.of(top) << excess, size).astype(UINT32)
    value = top.astype(FLOAT32) * reinterpreted(excess.low + 127 << 23, FLOAT32)  # 2**excess
    return where(x.is_negative, -value, value)


def _truncated(x: Tensor) -> Pair:
    high = (abs(x) * 2.0**-32).astype(UINT32)
    size = Pair((abs(x) - high.astype(FLOAT32) * 2.0**32).astype(UINT32), high)
    end = _chosen(x < 0, Pair.of_number(-(2**63)), Pair.of_number(2**63 - 1))
    return _chosen(abs(x) >= 2.0**63, end, _chosen(x < 0, -size, size))


ON_PAIRS: dict[str, Callable[..., Pair | Tensor]] = {
    "add": Pair.__add__,
    "subtract": Pair.__sub__,
    "multiply": Pair.__mul__,
    "negative": Pair.__neg__,
    "abs": Pair.__abs__,
    "maximum": lambda a, b: _chosen(a < b, b, a),
    "minimum": lambda a, b: _chosen(a < b, a, b),
    "equal": lambda a, b: ~_differ(a, b),
    "not_equal": _differ,
    "less": Pair.__lt__,
    "less_equal": lambda a, b: ~(b < a),
    **{name: _bitwise(name) for name in ("and", "or", "xor")},
    "not": Pair.__invert__,
    "shift_left": Pair.__lshift__,
    "shift_right": Pair.__rshift__,
    "rounding_shift": _rounding_shift,
    "where": _chosen,
}
"""The entries of `OPERATIONS` that pairs have."""
ON_NARROW_PAIRS = ON_PAIRS | {"divide": _quotient, "fmod": _remainder}
"""The same for operands that fit in int32. A long division would take a thousand instructions."""
