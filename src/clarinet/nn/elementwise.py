"""Arithmetic, comparisons and logic. Operands are broadcast as in NumPy."""

import numpy as np
from numpy.typing import DTypeLike

from clarinet.ir.tensor import Tensor, TensorLike, as_tensor, common_type, elementwise
from clarinet.ir.types import BOOL, UINT8, DType
from clarinet.nn.arguments import as_real


def add(a: TensorLike, b: TensorLike) -> Tensor:
    """``a + b``. Integers wrap."""
    return elementwise("add", a, b)


def subtract(a: TensorLike, b: TensorLike) -> Tensor:
    """``a - b``. Integers wrap."""
    return elementwise("subtract", a, b)


def multiply(a: TensorLike, b: TensorLike) -> Tensor:
    """``a * b``. Integers wrap."""
    return elementwise("multiply", a, b)


def divide(a: TensorLike, b: TensorLike) -> Tensor:
    """``a / b``, always as floats."""
    return elementwise("divide", a, b, floating=True)


def floor_divide(a: TensorLike, b: TensorLike) -> Tensor:
    """``floor(a / b)``. An integer divided by zero gives zero."""
    if common_type([a, b]).kind == "f":
        return floor(divide(a, b))
    quotient = elementwise("divide", a, b)
    return where(_rounds_the_wrong_way(elementwise("fmod", a, b), b), quotient - 1, quotient)


def remainder(a: TensorLike, b: TensorLike) -> Tensor:
    """The remainder with the sign of `b`, as Python's ``a % b``."""
    rest = elementwise("fmod", a, b)
    return where(_rounds_the_wrong_way(rest, b), rest + b, rest)


def _rounds_the_wrong_way(rest: Tensor, divisor: TensorLike) -> Tensor:
    """Where truncating a quotient differs from flooring it."""
    return not_equal(rest, 0) & ((rest < 0) ^ less(divisor, 0))


def power(x: TensorLike, exponent: TensorLike) -> Tensor:
    """``x ** exponent``, always as floats."""
    return as_tensor(x, common_type([x, exponent], floating=True)) ** exponent


def maximum(a: TensorLike, b: TensorLike) -> Tensor:
    """The larger of two elements, or NaN if either is."""
    return elementwise("maximum", a, b)


def minimum(a: TensorLike, b: TensorLike) -> Tensor:
    """The smaller of two elements, or NaN if either is."""
    return elementwise("minimum", a, b)


def clip(x: TensorLike, low: TensorLike | None = None, high: TensorLike | None = None) -> Tensor:
    """``minimum(maximum(x, low), high)``; either bound may be left out."""
    x = as_tensor(x) if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


def where(condition: TensorLike, a: TensorLike, b: TensorLike) -> Tensor:
    """`a` where `condition` holds and `b` elsewhere."""
    return elementwise("where", condition, a, b)


def cast(x: TensorLike, dtype: DTypeLike, *, saturate: bool = False) -> Tensor:
    """`x` as another type. Floats become integers by truncation, and saturate.

    Integers that do not fit wrap, and floats become infinite; with `saturate`, both stop at the
    type's limits.
    """
    x, target = as_real(x), np.dtype(dtype)
    if saturate and BOOL not in (x.dtype, target) and (x.dtype.kind != "f" or target.kind == "f"):
        (lowest, highest), (low, high) = _limits(x.dtype), _limits(target)
        bounds = (low, low <= lowest), (high, high >= highest)
        x = clip(x, *(None if fits else x.dtype.type(limit) for limit, fits in bounds))
    return x.astype(target)


def _limits(dtype: DType) -> tuple[int, int]:
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    return int(limits.min), int(limits.max)


def negative(x: TensorLike) -> Tensor:
    """``-x``."""
    return elementwise("negative", x)


def abs(x: TensorLike) -> Tensor:
    """The absolute value."""
    return elementwise("abs", x)


def sign(x: TensorLike) -> Tensor:
    """-1, 0 or 1."""
    x = as_real(x)
    return minimum(x, 1) if x.dtype.kind == "u" else where(x > 0, 1, where(x < 0, -1, x))


def floor(x: TensorLike) -> Tensor:
    """Round down."""
    return _rounded("floor", x)


def ceil(x: TensorLike) -> Tensor:
    """Round up."""
    return _rounded("ceil", x)


def round(x: TensorLike) -> Tensor:
    """Round to the nearest integer, halves to the even one."""
    return _rounded("round", x)


def round_half_away(x: Tensor) -> Tensor:
    """C's rounding. Adding a half first would carry up the float just below it."""
    size = abs(x)
    whole = floor(size)
    rounded = where(size - whole >= 0.5, whole + 1, whole)
    return where(x < 0, -rounded, rounded)


def _rounded(operation: str, x: TensorLike) -> Tensor:
    x = as_real(x)
    return elementwise(operation, x) if x.dtype.kind == "f" else x


def sqrt(x: TensorLike) -> Tensor:
    """The square root."""
    return elementwise("sqrt", x, floating=True)


def rsqrt(x: TensorLike) -> Tensor:
    """``1 / sqrt(x)``."""
    return 1 / sqrt(x)


def exp(x: TensorLike) -> Tensor:
    """The exponential."""
    return elementwise("exp", x, floating=True)


def log(x: TensorLike) -> Tensor:
    """The natural logarithm."""
    return elementwise("log", x, floating=True)


def sin(x: TensorLike) -> Tensor:
    """The sine of radians."""
    return elementwise("sin", x, floating=True)


def cos(x: TensorLike) -> Tensor:
    """The cosine of radians."""
    return elementwise("cos", x, floating=True)


def erf(x: TensorLike) -> Tensor:
    """The error function."""
    return elementwise("erf", x, floating=True)


def equal(a: TensorLike, b: TensorLike) -> Tensor:
    """Where the elements are equal."""
    return elementwise("equal", a, b)


def not_equal(a: TensorLike, b: TensorLike) -> Tensor:
    """Where the elements differ."""
    return elementwise("not_equal", a, b)


def less(a: TensorLike, b: TensorLike) -> Tensor:
    """``a < b``."""
    return _ordered("less", a, b)


def less_equal(a: TensorLike, b: TensorLike) -> Tensor:
    """``a <= b``."""
    return _ordered("less_equal", a, b)


def _ordered(comparison: str, a: TensorLike, b: TensorLike) -> Tensor:
    if common_type([a, b]) == BOOL:  # A kernel's booleans are masks, which have no order.
        a, b = as_tensor(a, UINT8), as_tensor(b, UINT8)
    return elementwise(comparison, a, b)


def greater(a: TensorLike, b: TensorLike) -> Tensor:
    """``a > b``."""
    return less(b, a)


def greater_equal(a: TensorLike, b: TensorLike) -> Tensor:
    """``a >= b``."""
    return less_equal(b, a)


def logical_and(a: TensorLike, b: TensorLike) -> Tensor:
    """Where both are true, or not zero."""
    return as_tensor(a, BOOL) & as_tensor(b, BOOL)


def logical_or(a: TensorLike, b: TensorLike) -> Tensor:
    """Where either is true, or not zero."""
    return as_tensor(a, BOOL) | as_tensor(b, BOOL)


def logical_xor(a: TensorLike, b: TensorLike) -> Tensor:
    """Where exactly one is true, or not zero."""
    return as_tensor(a, BOOL) ^ as_tensor(b, BOOL)


def logical_not(x: TensorLike) -> Tensor:
    """Where `x` is false, or zero."""
    return ~as_tensor(x, BOOL)
