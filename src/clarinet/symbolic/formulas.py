"""Formulas as plain data, and the function that evaluates them for a run's sizes."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from clarinet.symbolic.polynomials import Polynomial, variables

Operation: TypeAlias = Literal["floor_divide", "maximum", "minimum"]
Relation: TypeAlias = Literal["==", "!=", ">="]

# An extent that divides may be zero, and then whatever has the quotient for an extent is empty.
_SPELLINGS = {
    "floor_divide": "({0}) // ({1} + ({1} == 0))",
    "maximum": "maximum({0}, {1})",
    "minimum": "minimum({0}, {1})",
}
_RELATIONS = {"==": "== 0", "!=": "!= 0", ">=": ">= 0"}
_ON_ARRAYS: dict[str, Callable[[Any, Any], Any]] = {
    "floor_divide": lambda a, b: a // np.where(b == 0, 1, b),
    "maximum": np.maximum,
    "minimum": np.minimum,
    "==": np.equal,
    "!=": np.not_equal,
    ">=": np.greater_equal,
}


class Symbol(NamedTuple):
    """A variable that is the size at this position among a run's."""

    position: int


class Derived(NamedTuple):
    """A variable that stands for what no polynomial expresses."""

    operation: Operation
    left: Polynomial
    right: Polynomial


class Guard(NamedTuple):
    """How a polynomial has to compare with zero."""

    polynomial: Polynomial
    relation: Relation


class Formulas(NamedTuple):
    """Guards and results in terms of a run's sizes: its inputs' extents, then the values read."""

    variables: tuple[tuple[int, Symbol | Derived], ...]
    """By number, each after those that it needs."""
    guards: tuple[Guard, ...]
    results: tuple[Polynomial, ...]

    def compiled(self) -> Callable[[Sequence[int]], list[int] | None]:
        """A function from sizes to the results, or to None if a guard fails.

        Straight-line Python is ten times as fast as walking the data. Only integers and this
        module's own words get into the source, whatever a file has held.
        """
        results = ", ".join(map(_source, self.results))
        conditions = (f"{_source(p)} {_RELATIONS[relation]}" for p, relation in self.guards)
        returned = f"return [{results}] if {' and '.join(['True', *conditions])} else None"
        lines = [f"v{number:d} = {_definition(x)}" for number, x in self.variables]
        names: dict[str, Any] = {"maximum": max, "minimum": min}
        exec("\n    ".join(["def evaluate(sizes):", *lines, returned]), names)
        evaluate: Callable[[Sequence[int]], list[int] | None] = names["evaluate"]
        return evaluate

    def results_at(self, sizes: Sequence[int]) -> list[int]:
        """For sizes that the guards are known to admit."""
        results = self.compiled()(sizes)
        assert results is not None
        return results

    def hold(self, sizes: Sequence[Any]) -> Any:
        """Whether the guards hold, for sizes that are arrays."""
        values: dict[int, Any] = {}
        for number, x in self.variables:
            if isinstance(x, Symbol):
                values[number] = np.atleast_1d(sizes[x.position])
            else:
                sides = (_evaluated(side, values) for side in (x.left, x.right))
                values[number] = _ON_ARRAYS[x.operation](*sides)
        verdict = np.ones(np.broadcast_shapes((1,), *map(np.shape, sizes)), bool)
        for p, relation in self.guards:
            verdict &= _ON_ARRAYS[relation](_evaluated(p, values), 0)
        return verdict.reshape(np.broadcast_shapes(*map(np.shape, sizes)))


def _evaluated(p: Polynomial, values: Mapping[int, Any]) -> Any:
    """In Python's slow integers only where int64 might wrap, as near the open end of a slice."""
    largest = {x: max(-int(values[x].min()), int(values[x].max()), 1) for x in variables(p)}
    bound = sum(abs(n) * math.prod(map(largest.__getitem__, monomial)) for monomial, n in p)
    dtype = np.int64 if bound <= np.iinfo(np.int64).max else object
    operands = {x: values[x].astype(dtype, copy=False) for x in largest}
    terms = (n * math.prod(map(operands.__getitem__, monomial)) for monomial, n in p)
    return sum(terms, np.zeros(1, dtype))


def _definition(variable: Symbol | Derived) -> str:
    if isinstance(variable, Symbol):
        return f"sizes[{variable.position:d}]"
    return _SPELLINGS[variable.operation].format(_source(variable.left), _source(variable.right))


def _source(polynomial: Polynomial) -> str:
    terms = (
        "*".join([f"{n:d}"] * (n != 1 or not monomial) + [f"v{x:d}" for x in monomial])
        for monomial, n in polynomial
    )
    return " + ".join(terms) or "0"
