"""The scalar operations, each with its NumPy definition and its OpenCL C spelling.

In a spelling, {0}, {1} and {2} are the operands, {T} is their type and {width} its lanes. Every
spelling has to be right for scalars and vectors alike; a boolean is an int, or a vector of ints, as
comparisons give. Functions that OpenCL C lacks are in the kernels' prelude.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from clarinet.ir.types import FLOAT32, INT32, UINT32, Array, DType


@dataclass(frozen=True)
class Operation:
    numpy: Callable[..., Any]
    floating: str | None = None
    integer: str | None = None
    boolean: str | None = None
    is_predicate: bool = False
    approximate: str | None = None
    """A faster spelling for floats, good enough for a result that is stored in half."""
    only: DType | None = None
    """The one type that it is defined for, if it is not for all of a kind."""

    def spelling(self, dtype: DType) -> str | None:
        """The OpenCL C for operands of this type, or None if it is not defined for them."""
        if self.only is not None and dtype != self.only:
            return None
        return {"f": self.floating, "b": self.boolean}.get(dtype.kind, self.integer)


def _numeric(numpy: Callable[..., Any], spelling: str) -> Operation:
    return Operation(numpy, spelling, spelling)


def _comparison(numpy: Callable[..., Any], sign: str) -> Operation:
    spelling = f"{{0}} {sign} {{1}}"
    on_booleans = spelling if sign in ("==", "!=") else None
    return Operation(numpy, spelling, spelling, on_booleans, is_predicate=True)


def _divide(a: Array, b: Array) -> Any:
    """Integer quotients are truncated, as in C, and dividing by zero gives zero."""
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _power(x: Array, exponent: Array) -> Any:
    """For an exponent of a half, NumPy may take the root, which unlike pow is NaN at -infinity."""
    return np.power(np.where((x == -np.inf) & (exponent == 0.5), -x, x), exponent)


def _erf(x: Array) -> Any:
    return np.asarray(np.frompyfunc(math.erf, 1, 1)(x), x.dtype)


def _rounding_shift(x: Array, shift: Array) -> Any:
    """Division by a power of two, with halves rounded away from zero."""
    dropped = ~(~np.zeros_like(shift) << shift)
    return (x >> shift) + ((x & dropped) > (dropped >> 1) + (x < 0))


def _high_multiply(a: Array, b: Array) -> Any:
    return ((a.astype(np.int64) * b + 2**30) >> 31).astype(np.int32)


def _multiply_and_shift(a: Array, b: Array, shift: Array) -> Any:
    return _rounding_shift(a.astype(np.int64) * b, shift.astype(np.int64)).astype(np.int32)


def _leading_zeros(x: Array) -> Any:
    bits = 8 * x.dtype.itemsize
    return np.where(x < 0, 0, sum(x >> shift == 0 for shift in range(bits)))


_DROPPED_BITS = "~(~({T})0 << {1})"
# A CPU traps on a division by zero, and on the lowest integer divided by -1.
_MINUS_ONE = "({1} < ({T})0 && {1} == ({T})-1)"
_SAFE_DIVISOR = f"({{1}} == ({{T}})0 || {_MINUS_ONE} ? ({{T}})1 : {{1}})"

OPERATIONS = {
    "add": _numeric(np.add, "{0} + {1}"),
    "subtract": _numeric(np.subtract, "{0} - {1}"),
    "multiply": _numeric(np.multiply, "{0} * {1}"),
    "divide": Operation(
        _divide,
        "{0} / {1}",
        f"{{1}} == ({{T}})0 ? ({{T}})0 : {_MINUS_ONE} ? -{{0}} : {{0}} / {_SAFE_DIVISOR}",
        approximate="native_divide({0}, {1})",
    ),
    # Correctly rounded, even where the driver's division is not.
    "nearest_quotient": Operation(np.divide, "nearest_quotient{width}({0}, {1})", only=FLOAT32),
    "fmod": Operation(np.fmod, "fmod({0}, {1})", f"{{0}} % {_SAFE_DIVISOR}"),
    "power": Operation(_power, "pow({0}, {1})"),
    # OpenCL's fmax and fmin drop a NaN, and NumPy's keep it.
    "maximum": Operation(np.maximum, "{0} < {1} || {1} != {1} ? {1} : {0}", "max({0}, {1})"),
    "minimum": Operation(np.minimum, "{0} > {1} || {1} != {1} ? {1} : {0}", "min({0}, {1})"),
    "negative": _numeric(np.negative, "-{0}"),
    "abs": Operation(np.abs, "fabs({0})", "convert_{T}(abs({0}))"),
    "floor": Operation(np.floor, "floor({0})"),
    "ceil": Operation(np.ceil, "ceil({0})"),
    "round": Operation(np.rint, "rint({0})"),
    "sqrt": Operation(np.sqrt, "sqrt({0})"),
    "exp": Operation(np.exp, "exp({0})", approximate="native_exp({0})"),
    "expm1": Operation(np.expm1, "expm1({0})"),
    "log": Operation(np.log, "log({0})"),
    "log1p": Operation(np.log1p, "log1p({0})"),
    "sin": Operation(np.sin, "sin({0})"),
    "cos": Operation(np.cos, "cos({0})"),
    "tan": Operation(np.tan, "tan({0})"),
    "asin": Operation(np.arcsin, "asin({0})"),
    "acos": Operation(np.arccos, "acos({0})"),
    "atan": Operation(np.arctan, "atan({0})"),
    "sinh": Operation(np.sinh, "sinh({0})"),
    "cosh": Operation(np.cosh, "cosh({0})"),
    "asinh": Operation(np.arcsinh, "asinh({0})"),
    "acosh": Operation(np.arccosh, "acosh({0})"),
    "atanh": Operation(np.arctanh, "atanh({0})"),
    "tanh": Operation(
        np.tanh,
        "tanh({0})",
        approximate="1.0f - 2.0f * native_recip(1.0f + native_exp(2.0f * {0}))",
    ),
    "erf": Operation(_erf, "erf({0})", approximate="approximate_erf({0})"),
    "store_as_half": Operation(lambda x: x, "{0}"),  # The store rounds, and checks the range.
    "sigmoid": Operation(
        lambda x: 1 / (1 + np.exp(-x)),
        "sigmoid({0})",
        approximate="native_recip(1.0f + native_exp(-{0}))",
    ),
    "equal": _comparison(np.equal, "=="),
    "not_equal": _comparison(np.not_equal, "!="),
    "less": _comparison(np.less, "<"),
    "less_equal": _comparison(np.less_equal, "<="),
    "and": Operation(np.bitwise_and, integer="{0} & {1}", boolean="{0} & {1}"),
    "or": Operation(np.bitwise_or, integer="{0} | {1}", boolean="{0} | {1}"),
    "xor": Operation(np.bitwise_xor, integer="{0} ^ {1}", boolean="{0} ^ {1}"),
    "not": Operation(np.invert, integer="~{0}", boolean="!{0}"),
    # A shift must be less than the type's width.
    "shift_left": Operation(np.left_shift, integer="{0} << {1}"),
    "shift_right": Operation(np.right_shift, integer="{0} >> {1}"),
    "rounding_shift": Operation(
        _rounding_shift,
        integer=f"({{0}} >> {{1}}) + (({{0}} & {_DROPPED_BITS}) > ({_DROPPED_BITS} >> 1) + "
        "({0} < ({T})0 ? ({T})1 : ({T})0) ? ({T})1 : ({T})0)",
    ),
    # Requantizing. The product over 2**31, with halves rounded up:
    "high_multiply": Operation(
        _high_multiply, integer="high_multiply{width}({0}, {1})", only=INT32
    ),
    # The product over 2**shift, for a shift below 64, with halves rounded away from zero:
    "multiply_and_shift": Operation(
        _multiply_and_shift, integer="multiply_and_shift{width}({0}, {1}, {2})", only=INT32
    ),
    "high_word_of_product": Operation(
        lambda a, b: a.astype(np.uint64) * b >> 32, integer="mul_hi({0}, {1})", only=UINT32
    ),
    "leading_zeros": Operation(_leading_zeros, integer="clz({0})"),
    "atan2": Operation(np.arctan2, "atan2({0}, {1})"),
    "where": Operation(np.where, "{0} ? {1} : {2}", "{0} ? {1} : {2}", "{0} ? {1} : {2}"),
}
