"""Formulas as plain data, and the function that evaluates them for a run's sizes."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from clarinet.symbolic.polynomials import Polynomial

Operation: TypeAlias = Literal["floor_divide", "maximum", "minimum"]
Relation: TypeAlias = Literal["==", "!=", ">="]

# An extent that divides may be zero, and then whatever has the quotient for an extent is empty.
_SPELLINGS = {
    "floor_divide": "({0}) // ({1} + ({1} == 0))",
    "maximum": "maximum({0}, {1})",
    "minimum": "minimum({0}, {1})",
}
_RELATIONS = {"==": "== 0", "!=": "!= 0", ">=": ">= 0"}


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
        """A function from sizes to the results, or to None if a guard fails."""
        results = ", ".join(map(_source, self.results))
        returned = f"[{results}] if {' and '.join(self._conditions())} else None"
        return self._function(returned, maximum=max, minimum=min)

    def hold(self, sizes: Sequence[Any]) -> Any:
        """Whether the guards hold, for sizes that are arrays."""
        returned = f"[{', '.join(self._conditions())}]"
        function = self._function(returned, maximum=np.maximum, minimum=np.minimum)
        verdict = np.ones(np.broadcast_shapes(*map(np.shape, sizes)), bool)
        for condition in function(sizes):
            verdict &= condition
        return verdict

    def _conditions(self) -> list[str]:
        return ["True", *(f"{_source(p)} {_RELATIONS[relation]}" for p, relation in self.guards)]

    def _function(self, returned: str, **functions: Any) -> Callable[..., Any]:
        """Straight-line Python is ten times as fast as walking the data.

        Only integers and this module's own words get into the source, whatever a file has held.
        """
        lines = [f"v{number:d} = {_definition(x)}" for number, x in self.variables]
        source = "\n    ".join(["def evaluate(sizes):", *lines, f"return {returned}"])
        exec(source, functions)
        evaluate: Callable[..., Any] = functions["evaluate"]
        return evaluate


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
