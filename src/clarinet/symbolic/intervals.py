"""The range of each variable, and what interval arithmetic makes of it for a formula."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from clarinet.symbolic import polynomials as poly
from clarinet.symbolic.formulas import Derived, Symbol
from clarinet.symbolic.polynomials import Polynomial


@dataclass
class Variable:
    definition: Symbol | Derived
    hint: int
    least: int | None
    most: int | None
    """Its bounds, which guards narrow."""
    stage: int
    """How many values a run has to read before it knows this one."""
    typical: int = 0


def bounds_of(definition: Derived, variables: Sequence[Variable]) -> tuple[int | None, int | None]:
    (low, high), (other_low, other_high) = (_bounds(x, variables) for x in definition[1:])
    if definition.operation != "floor_divide":
        pick = max if definition.operation == "maximum" else min
        low, high = pick(low, other_low), pick(high, other_high)
    elif n := poly.as_constant(definition.right):
        low, high = (x if math.isinf(x) else x // n for x in (low, high))
    else:
        low, high = (0, high) if low >= 0 and other_low >= 0 else (-math.inf, math.inf)
    least, most = (None if math.isinf(x) else int(x) for x in (low, high))
    return least, most


def _bounds(p: Polynomial, variables: Sequence[Variable]) -> tuple[float, float]:
    low: float = 0
    high: float = 0
    for monomial, factor in p:
        ends: list[float] = [factor]
        for x in map(variables.__getitem__, monomial):
            own = (
                -math.inf if x.least is None else x.least,
                math.inf if x.most is None else x.most,
            )
            ends = [a * b if a and b else 0 for a in (min(ends), max(ends)) for b in own]
        low, high = low + min(ends), high + max(ends)
    return low, high


def is_never_negative(p: Polynomial, variables: Sequence[Variable]) -> bool:
    if _bounds(p, variables)[0] >= 0:
        return True
    # Counted from their least values, the variables are never negative.
    leasts = {x: variables[x].least for x in poly.variables(p)}
    shifts = {x: poly.add(poly.variable(x), poly.constant(n or 0)) for x, n in leasts.items()}
    return None not in leasts.values() and all(n > 0 for _, n in poly.substitute(p, shifts))
