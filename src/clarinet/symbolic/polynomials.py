"""Polynomials with integer coefficients, in a canonical form, so that equal ones compare equal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

Monomial: TypeAlias = tuple[int, ...]
"""The numbers of the variables that are multiplied, highest first."""
Polynomial: TypeAlias = tuple[tuple[Monomial, int], ...]
"""Monomials with their coefficients, in descending order. Zero has none."""


def constant(value: int) -> Polynomial:
    return (((), value),) if value else ()


def variable(number: int) -> Polynomial:
    return (((number,), 1),)


def as_constant(p: Polynomial) -> int | None:
    if not p:
        return 0
    return None if p[0][0] else p[0][1]


def variables(p: Polynomial) -> set[int]:
    return {number for monomial, _ in p for number in monomial}


def collected(terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
    sums: dict[Monomial, int] = {}
    for monomial, coefficient in terms:
        sums[monomial] = sums.get(monomial, 0) + coefficient
    return tuple(sorted([term for term in sums.items() if term[1]], reverse=True))


def scaled(p: Polynomial, factor: int) -> Polynomial:
    return tuple([(monomial, n * factor) for monomial, n in p]) if factor else ()


def add(p: Polynomial, q: Polynomial) -> Polynomial:
    return collected(p + q) if p and q else p or q


def subtract(p: Polynomial, q: Polynomial) -> Polynomial:
    return add(p, scaled(q, -1))


def multiply(p: Polynomial, q: Polynomial) -> Polynomial:
    if (factor := as_constant(q)) is not None:
        return scaled(p, factor)
    return collected((tuple(sorted(a + b, reverse=True)), m * n) for a, m in p for b, n in q)


def divide(p: Polynomial, divisor: Polynomial) -> tuple[Polynomial, Polynomial]:
    """Long division. The remainder has the terms that the divisor's first does not go into."""
    (leading, factor), quotient, remainder = divisor[0], [], []
    while p:
        monomial, coefficient = p[0]
        rest = _without(monomial, leading)
        if rest is None or coefficient % factor:
            remainder.append(p[0])
            p = p[1:]
        else:
            quotient.append(term := (rest, coefficient // factor))
            p = subtract(p, multiply(divisor, (term,)))
    return collected(quotient), collected(remainder)


def substitute(p: Polynomial, replacements: Mapping[int, Polynomial]) -> Polynomial:
    terms: list[tuple[Monomial, int]] = []
    for monomial, coefficient in p:
        product: Polynomial = (
            (tuple([x for x in monomial if x not in replacements]), coefficient),
        )
        for number in monomial:
            if number in replacements:
                product = multiply(product, replacements[number])
        terms += product
    return collected(terms)


def evaluate(p: Polynomial, values: Sequence[Any] | Mapping[int, Any]) -> Any:
    total = 0
    for monomial, coefficient in p:
        for number in monomial:
            coefficient = coefficient * values[number]
        total = total + coefficient
    return total


def _without(monomial: Monomial, factors: Monomial) -> Monomial | None:
    rest = list(monomial)
    for factor in factors:
        if factor not in rest:
            return None
        rest.remove(factor)
    return tuple(rest)
