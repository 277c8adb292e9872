"""Arithmetic on shapes: what small tensors of symbolic extents compute, as formulas."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from clarinet.ir.expression import Argument, Expression, Literal
from clarinet.ir.primitives import Concatenate, Gather, Map, Primitive, Reduce, Sizes, View
from clarinet.ir.types import Array, DType, Shape, ceil_div
from clarinet.symbolic import Extent, is_static, maximum, minimum

if TYPE_CHECKING:
    from clarinet.ir.tensor import Tensor

LONGEST_SHAPE = 64
"""Enough for a padding of every axis, before and after."""
# Only floats lie between an extent and a formula of it, and exporters use few.
_DEEPEST_FORMULA = 8


class NoFormulaError(Exception):
    """The device has to compute it, or else its extents have to be pinned."""


class Elements(NamedTuple):
    """A tensor's, in row-major order. Floats are `_Ratio`s."""

    shape: Shape
    items: Sequence[Any]

    @staticmethod
    def of(array: Array) -> "Elements":
        return Elements(array.shape, [_exactly(x) for x in array.ravel().tolist()])


class _Ratio(NamedTuple):
    numerator: Extent
    denominator: int
    is_rounded: bool = False
    """If so, it is still on the same side of every whole number, but nothing more is known."""


def _truncated(a: Extent, b: Extent) -> Extent:
    if b == 0:
        return 0
    if b < 0:
        a, b = -a, -b
    return a // b if a >= 0 else -(-a // b)


_OF_INTEGERS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": _truncated,
    "fmod": lambda a, b: a - _truncated(a, b) * b if b != 0 else 0,
    "maximum": maximum,
    "minimum": minimum,
    "negative": operator.neg,
    "abs": abs,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "where": lambda condition, a, b: a if condition else b,
}
_OF_BOOLEANS: dict[str, Callable[..., Any]] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.not_,
}
_REDUCTIONS = {"sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum"}


def elements_of(x: "Tensor", depth: int = 0) -> Elements:
    """Those of a small tensor that depends only on extents and constants."""
    is_small = is_static(*x.extents) and x.numel <= LONGEST_SHAPE
    if not is_small or x.node is None or depth > _DEEPEST_FORMULA:
        raise NoFormulaError
    if isinstance(primitive := x.node.primitive, Sizes):
        return Elements(x.shape, primitive.values)
    if x.is_constant and x.is_static:
        return Elements.of(x.fold())
    inputs = [elements_of(y, depth + 1) for y in x.node.inputs]
    return _folded(primitive, inputs, x.shape, x.dtype)


def _folded(
    primitive: Primitive, inputs: Sequence[Elements], shape: Shape, dtype: DType
) -> Elements:
    """The primitive's output, which has this shape and type."""
    match primitive:
        case Map(expression):
            rows = zip(*(x.items for x in inputs), strict=True)
            return Elements(shape, [_evaluated(expression, row) for row in rows])
        case View() | Concatenate() if primitive.is_static:
            return _moved(primitive, inputs, [])
        case Gather() if all(is_static(*x.items) for x in inputs[1:]):
            return _moved(primitive, inputs[:1], [np.reshape(x.items, x.shape) for x in inputs[1:]])
        case Reduce(kind) if kind in _REDUCTIONS and dtype.kind in "iu" and math.prod(shape) == 1:
            if items := inputs[0].items:
                total = functools.reduce(_OF_INTEGERS[_REDUCTIONS[kind]], items)
                return Elements(shape, [_within(total, dtype)])
    raise NoFormulaError


def _moved(primitive: Primitive, data: Sequence[Elements], indices: Sequence[Array]) -> Elements:
    """The primitive moves positions about, since an array cannot hold a formula."""
    items: list[Any] = []
    positions = []
    for x in data:
        positions.append(len(items) + np.arange(len(x.items)).reshape(x.shape))
        items += x.items
    (taken,) = primitive.evaluate([*positions, *indices])
    return Elements(taken.shape, [items[i] for i in taken.ravel().tolist()])


def _evaluated(expression: Expression, arguments: Sequence[Any]) -> Any:
    values: list[Any] = []
    for term in expression.terms:
        if isinstance(term, Argument):
            values.append(arguments[term.position])
        elif isinstance(term, Literal):
            values.append(_exactly(term.value.item()))
        else:
            values.append(_called(term.operation, [values[i] for i in term.operands], term.dtype))
    return values[-1]


def _called(operation: str, operands: Sequence[Any], dtype: DType) -> Any:
    if operation == "cast":
        return _cast(operands[0], dtype)
    if any(isinstance(x, _Ratio) for x in operands):
        return _of_floats(operation, operands, dtype)
    if function := _OF_INTEGERS.get(operation):
        return _within(function(*operands), dtype)
    if dtype.kind == "b" and operation in _OF_BOOLEANS:
        return _OF_BOOLEANS[operation](*map(bool, operands))
    raise NoFormulaError


def _cast(x: Any, dtype: DType) -> Any:
    if dtype.kind == "f":
        return _exact(x if isinstance(x, _Ratio) else _Ratio(x, 1), dtype)
    if dtype.kind == "b":
        return bool(x.numerator if isinstance(x, _Ratio) else x)
    return _within(_truncated(x.numerator, x.denominator) if isinstance(x, _Ratio) else x, dtype)


def _of_floats(operation: str, operands: Sequence[Any], dtype: DType) -> _Ratio:
    """Exporters scale extents in floats. Only what rounds as it would there has a formula."""
    match operation, *operands:
        case "floor", _Ratio(a, b):
            return _Ratio(a // b, 1)
        case "ceil", _Ratio(a, b):
            return _Ratio(ceil_div(a, b), 1)
        case "multiply", _Ratio(a, b, False), _Ratio(c, d, False):
            return _exact(_Ratio(a * c, b * d), dtype)
        case "add" | "subtract", _Ratio(a, b, False), _Ratio(c, d, False):
            return _exact(_Ratio(_OF_INTEGERS[operation](a * d, c * b), b * d), dtype)
        case "divide", _Ratio(a, b, False), _Ratio(c, d, False) if is_static(c) and c > 0:
            divisor = b * int(c)
            quotient = _exact(_Ratio(a * d, divisor), dtype)
            return quotient._replace(is_rounded=divisor.bit_count() > 1)
    raise NoFormulaError


def _exact(x: _Ratio, dtype: DType) -> _Ratio:
    largest = 1 << np.finfo(dtype).nmant
    if x.is_rounded or x.denominator > largest or not -largest <= x.numerator <= largest:
        raise NoFormulaError
    return x


def _within(x: Extent, dtype: DType) -> Extent:
    if dtype.kind == "b":
        return bool(x)
    if not np.iinfo(dtype).min <= x <= np.iinfo(dtype).max:
        raise NoFormulaError
    return x


def _exactly(number: float) -> Any:
    if not isinstance(number, float):
        return number
    if not math.isfinite(number):
        raise NoFormulaError
    return _Ratio(*Fraction(number).as_integer_ratio())
