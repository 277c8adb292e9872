"""Extents that are formulas, and the questions that can be asked of them without a guard."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

import numpy as np

from clarinet.symbolic import polynomials as poly
from clarinet.symbolic.environment import ShapeEnv
from clarinet.symbolic.polynomials import Polynomial

T = TypeVar("T")
Extent: TypeAlias = int
"""An integer that may be `Symbolic`. That does all that an `int` does, and is typed as one."""

# It is no real subclass, or NumPy and `range` would take its hint without a guard.
if TYPE_CHECKING:
    _LikeInt = int
else:
    _LikeInt = object

_active_env: ContextVar[ShapeEnv | None] = ContextVar("active_env", default=None)


@contextmanager
def using_env(env: ShapeEnv) -> Iterator[None]:
    """In this block an extent of another trace, an outer or an earlier one, is a plain number.

    Its formula would name other sizes here, so it is pinned in its own trace.
    """
    token = _active_env.set(env)
    try:
        yield
    finally:
        env.answers.clear()
        _active_env.reset(token)


def remembered(key: Hashable, work_out: Callable[[], T]) -> T:
    """Its result for formulas that are all in `key`, while the active trace learns nothing new."""
    if (env := _active_env.get()) is None:
        return work_out()
    if (answer := env.answers.get(key := (key, len(env.guards)), env)) is env:
        answer = env.answers[key] = work_out()
    return cast(T, answer)


def _arithmetic(
    formula: Callable[[ShapeEnv, Polynomial, Polynomial], Polynomial], plain: Callable[..., Any]
) -> tuple[Any, Any]:
    """An operator's method and the reflected one."""

    def forward(self: Symbolic, other: object) -> Any:
        if (p := _polynomial(other)) is not None:
            return _extent(self.env, formula(self.env, self.polynomial, p))
        return plain(int(self), other) if isinstance(other, float) else NotImplemented

    def reflected(self: Symbolic, other: object) -> Any:
        if (p := _polynomial(other)) is not None:
            return _extent(self.env, formula(self.env, p, self.polynomial))
        return plain(other, int(self)) if isinstance(other, float) else NotImplemented

    return forward, reflected


def _on_the_value(plain: Callable[..., Any]) -> tuple[Any, Any]:
    """The same for an operator that has no formula."""

    def forward(self: Symbolic, other: object) -> Any:
        if isinstance(other, Symbolic):
            other = int(other)
        return plain(int(self), other) if isinstance(other, int | float) else NotImplemented

    return forward, lambda self, other: plain(other, int(self))


def _comparison(sign: int, margin: int, plain: Callable[..., Any]) -> Any:
    def compare(self: Symbolic, other: object) -> Any:
        if (p := _polynomial(other)) is None:
            return plain(int(self), other) if isinstance(other, float) else NotImplemented
        difference = poly.scaled(poly.subtract(self.polynomial, p), sign)
        return self.env.decide_at_least_zero(poly.subtract(difference, poly.constant(margin)))

    return compare


class Symbolic(_LikeInt):
    """A formula of the sizes that a model leaves free, with its present value as a hint.

    Arithmetic gives formulas. A comparison answers from the hint, and records a guard. Whatever
    needs the number itself (`int`, `range`, NumPy, hashing, printing) pins it, so that the trace
    holds for that number alone. Code that knows nothing of this class is therefore still right.
    """

    __slots__ = ("_env", "_polynomial", "_replacements")

    def __init__(self, env: ShapeEnv, polynomial: Polynomial) -> None:
        self._env = env
        self._polynomial, self._replacements = polynomial, len(env.replacements)

    @property
    def env(self) -> ShapeEnv:
        return _active_env.get() or self._env

    @property
    def polynomial(self) -> Polynomial:
        own = self._env
        if self._replacements != len(own.replacements):
            self._polynomial = own.canonical(self._polynomial)
            self._replacements = len(own.replacements)
        if _active_env.get() in (own, None):
            return self._polynomial
        return poly.constant(own.pin(self._polynomial))

    @property
    def is_pinned(self) -> bool:
        return self.polynomial in self.env.pinned

    __add__, __radd__ = _arithmetic(lambda _, p, q: poly.add(p, q), operator.add)
    __sub__, __rsub__ = _arithmetic(lambda _, p, q: poly.subtract(p, q), operator.sub)
    __mul__, __rmul__ = _arithmetic(lambda _, p, q: poly.multiply(p, q), operator.mul)
    __floordiv__, __rfloordiv__ = _arithmetic(ShapeEnv.floor_divide, operator.floordiv)
    __mod__, __rmod__ = _arithmetic(ShapeEnv.remainder, operator.mod)
    __truediv__, __rtruediv__ = _on_the_value(operator.truediv)
    __pow__, __rpow__ = _on_the_value(operator.pow)
    __and__, __rand__ = _on_the_value(operator.and_)
    __or__, __ror__ = _on_the_value(operator.or_)
    __lshift__, __rlshift__ = _on_the_value(operator.lshift)
    __rshift__, __rrshift__ = _on_the_value(operator.rshift)
    __ge__, __gt__ = _comparison(1, 0, operator.ge), _comparison(1, 1, operator.gt)
    __le__, __lt__ = _comparison(-1, 0, operator.le), _comparison(-1, 1, operator.lt)

    def __divmod__(self, other: Extent) -> tuple[Extent, Extent]:
        return self // other, self % other

    def __rdivmod__(self, other: Extent) -> tuple[Extent, Extent]:
        return other // self, other % self

    def __neg__(self) -> Extent:
        return _extent(self.env, poly.scaled(self.polynomial, -1))

    def __abs__(self) -> Extent:
        return maximum(self, -self)

    def __eq__(self, other: object) -> bool:
        if (p := _polynomial(other)) is None:
            return int(self) == other if isinstance(other, float) else NotImplemented
        return self.env.decide_zero(poly.subtract(self.polynomial, p))

    def __bool__(self) -> bool:
        return not self.env.decide_zero(self.polynomial)

    def __index__(self) -> int:
        return self.env.pin(self.polynomial)

    __int__ = __index__

    def __float__(self) -> float:
        return float(int(self))

    def __hash__(self) -> int:
        return hash(int(self))

    def __array__(self, dtype: Any = None, copy: object = None) -> Any:
        return np.asarray(int(self), dtype)

    def __format__(self, specification: str) -> str:
        return format(self.env.pin(self.polynomial, is_shown=True), specification)

    def __repr__(self) -> str:
        return format(self)

    def bit_length(self) -> int:
        return int(self).bit_length()


def new_symbol(env: ShapeEnv, hint: int, least: int | None = 0, typical: int = 256) -> Extent:
    """The next of a run's sizes. Kernels are chosen for `typical`, unless by its class."""
    symbol = _extent(env, env.symbol(hint, least, typical))
    return settled(symbol) if env.specialization == "exact" else symbol


def settled(n: Extent) -> int:
    """Its present value. Unlike a pinned extent, it is that plain number everywhere from now on."""
    if not isinstance(n, Symbolic):
        return n
    hint = n.env.hint(n.polynomial)
    n.env.decide_zero(formula_of(n - hint))
    return hint


def simplified(n: Extent) -> Extent:
    """A plain integer, if guards have settled it."""
    if isinstance(n, Symbolic) and (value := poly.as_constant(n.polynomial)) is not None:
        return value
    return n


def is_static(*extents: Extent) -> bool:
    for n in extents:  # noqa: SIM110 (A generator takes thrice as long.)
        if isinstance(n, Symbolic) and simplified(n) is n:
            return False
    return True


def depends_on_data(*extents: Extent) -> bool:
    """Whether a run has to read a count before it knows one of them."""
    return any(isinstance(n, Symbolic) and n.env.stage_of(n.polynomial) for n in extents)


def formula_of(n: Extent) -> Polynomial:
    """It can be hashed and compared without a guard."""
    return n.polynomial if isinstance(n, Symbolic) else poly.constant(int(n))


def surely_equal(a: Extent | tuple[Extent, ...], b: Extent | tuple[Extent, ...]) -> bool:
    """For every size that the trace serves. This is for shortcuts, which are worth no guard."""
    if type(a) is int and type(b) is int:
        return a == b
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(surely_equal, a, b))
    if isinstance(a, tuple) or isinstance(b, tuple):
        return False
    if a is b or not (env := _env_of(a, b)):
        return a is b or a == b
    p, q = formula_of(a), formula_of(b)
    return p == q or env.is_surely_zero(poly.subtract(p, q))


def surely_at_most(a: Extent, b: Extent) -> bool:
    env = _env_of(a, b)
    return env.proves(poly.subtract(formula_of(b), formula_of(a))) if env else a <= b


def divide(a: Extent, b: Extent) -> tuple[Extent, Extent]:
    """As `divmod`, but by long division of formulas, whose remainder may be any size."""
    if not (env := _env_of(a, b)):
        return divmod(a, b)
    quotient, remainder = (_extent(env, x) for x in poly.divide(formula_of(a), formula_of(b)))
    if is_static(remainder, b):
        carry, remainder = divmod(remainder, simplified(b))
        return quotient + carry, remainder
    return (quotient - 1, remainder + b) if surely_at_most(remainder, -1) else (quotient, remainder)


def exact_quotient(a: Extent, b: Extent) -> Extent | None:
    """None unless `b` surely goes into `a`."""
    if surely_equal(b, 0):
        return None
    quotient, remainder = divide(a, b)
    return quotient if surely_equal(remainder, 0) else None


def is_multiple(a: Extent, b: Extent) -> bool:
    """Whether it surely is."""
    if exact_quotient(a, b) is not None:
        return True
    return not is_static(a) and is_static(b) and b > 0 and surely_equal(a % b, 0)


def constant_factor(n: Extent) -> int:
    """The greatest number that goes into every term of its formula."""
    return math.gcd(*(factor for _, factor in formula_of(n)))


def greatest_common_divisor(*extents: Extent) -> Extent:
    """Of formulas, what surely goes into all, as far as dividing by each of them finds it."""
    for n in extents:
        if not is_static(n):
            divisor = n // constant_factor(n)
            quotients = [
                x for other in extents if (x := exact_quotient(other, divisor)) is not None
            ]
            if len(quotients) == len(extents):
                return divisor * greatest_common_divisor(*quotients)
    return math.gcd(*map(constant_factor, extents))


def maximum(a: Extent, b: Extent) -> Extent:
    """A formula, whereas `max` would record which is larger."""
    env = _env_of(a, b)
    return _extent(env, env.extreme("maximum", formula_of(a), formula_of(b))) if env else max(a, b)


def minimum(a: Extent, b: Extent) -> Extent:
    env = _env_of(a, b)
    return _extent(env, env.extreme("minimum", formula_of(a), formula_of(b))) if env else min(a, b)


def indicator(n: Extent) -> Extent:
    """The formula that is 1 where `n` is above zero, and otherwise 0."""
    return minimum(maximum(n, 0), 1)


def typical(n: Extent) -> int:
    """A size to choose a kernel by. The kernel has to be right for every other size too."""
    n = simplified(n)
    return max(n.env.typical(n.polynomial), 1) if isinstance(n, Symbolic) else n


def rough_size(n: Extent) -> int:
    """For ranking extents without a guard. A symbolic one outranks any number."""
    return n.env.rough_size(n.polynomial) if isinstance(n, Symbolic) else n


def _env_of(a: Extent, b: Extent) -> ShapeEnv | None:
    if isinstance(a, Symbolic):
        return a.env
    return b.env if isinstance(b, Symbolic) else None


def _polynomial(value: object) -> Polynomial | None:
    if isinstance(value, Symbolic):
        return value.polynomial
    return poly.constant(int(value)) if isinstance(value, int | np.integer) else None


def _extent(env: ShapeEnv, polynomial: Polynomial) -> Extent:
    value = poly.as_constant(polynomial)
    return Symbolic(env, polynomial) if value is None else value
