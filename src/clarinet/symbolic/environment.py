"""What one trace knows of its sizes, and the guards that it has come to depend on.

Every answer is either proved from earlier guards, or taken from the hints and recorded as a guard.
So a trace is one path through a decision tree, the guards of two traces never hold together, and
which trace serves a shape does not depend on the shapes that came before.
"""

import logging
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Literal, TypeAlias

from clarinet.symbolic import polynomials as poly
from clarinet.symbolic.formulas import Derived, Formulas, Guard, Operation, Symbol
from clarinet.symbolic.intervals import Variable, bounds_of, is_never_negative
from clarinet.symbolic.polynomials import Polynomial

logger = logging.getLogger(__name__)

Specialization: TypeAlias = Literal["none", "classes", "inputs", "exact"]
"""How closely kernels are fitted to sizes: not at all, to the classes of the inputs' extents, to
those extents themselves, or also to each value that is read."""

# Facts about limits would only slow the proofs down.
_LARGEST_FACT = 1 << 24
# A class is 2 to 3, 4 to 15, 16 to 63, and so on.
_BITS_IN_A_CLASS = 2


class ShapeEnv:
    def __init__(self, specialization: Specialization = "none") -> None:
        self.specialization = specialization
        self.sizes: list[int] = []
        """The hints of the symbols, by position."""
        self.stage = 0
        """That of the symbols to come."""
        self.guards: dict[Guard, None] = {}
        """An ordered set."""
        self.pinned: set[Polynomial] = set()
        self.shown: set[Guard] = set()
        """The guards that only printing has caused, as in an error's message."""
        self.replacements: dict[int, Polynomial] = {}
        """Variables that guards have found equal to something simpler."""
        self.answers: dict[Hashable, Any] = {}
        """What `remembered` has worked out."""
        self._variables: list[Variable] = []
        self._hints: list[int] = []
        self._numbers: dict[Derived, int] = {}
        self._facts: defaultdict[int, dict[Polynomial, None]] = defaultdict(dict)
        """By variable, the polynomials that are at least zero, and that no interval expresses."""
        self._proved: set[Polynomial] = set()

    def symbol(self, hint: int, least: int | None, typical: int) -> Polynomial:
        """The next of a run's sizes. No run can give it less than `least`."""
        definition = Symbol(len(self.sizes))
        self.sizes.append(hint)
        return self._add(Variable(definition, hint, least, None, self.stage, typical))

    def hint(self, p: Polynomial) -> int:
        value: int = poly.evaluate(p, self._hints)
        return value

    def evaluate(self, p: Polynomial, sizes: Sequence[int]) -> int:
        """For a run's sizes. `Formulas` is quicker for what is known in advance and asked often."""
        values: dict[int, int] = {}
        for number in sorted(self._needed([p])):
            if isinstance(x := self._variables[number].definition, Symbol):
                values[number] = sizes[x.position]
            else:
                values[number] = _computed(x.operation, *(poly.evaluate(y, values) for y in x[1:]))
        value: int = poly.evaluate(p, values)
        return value

    def stage_of(self, p: Polynomial) -> int:
        return max((self._variables[x].stage for x in poly.variables(p)), default=0)

    def canonical(self, p: Polynomial) -> Polynomial:
        while not self.replacements.keys().isdisjoint(poly.variables(p)):
            p = poly.substitute(p, self.replacements)
        return p

    def floor_divide(self, p: Polynomial, divisor: Polynomial) -> Polynomial:
        if (n := poly.as_constant(divisor)) is None:
            quotient, remainder = poly.divide(p, divisor)
            return self._derived("floor_divide", p, divisor) if remainder else quotient
        if n <= 0:
            if not n:
                raise ZeroDivisionError("an extent is divided by zero")
            return self.floor_divide(poly.scaled(p, -1), poly.constant(-n))
        whole = poly.collected((monomial, factor // n) for monomial, factor in p)
        rest = poly.subtract(p, poly.scaled(whole, n))
        if poly.as_constant(rest) is not None:
            return whole
        common = math.gcd(n, *(factor for monomial, factor in rest if monomial))
        rest, n = poly.collected((x, factor // common) for x, factor in rest), n // common
        return poly.add(whole, self._quotient(rest, n))

    def remainder(self, p: Polynomial, divisor: Polynomial) -> Polynomial:
        rest = poly.subtract(p, poly.multiply(self.floor_divide(p, divisor), divisor))
        if self.proves(below := poly.subtract(divisor, poly.constant(1))):
            self._learn(rest)
            self._learn(poly.subtract(below, rest))
        return rest

    def extreme(self, operation: Operation, p: Polynomial, q: Polynomial) -> Polynomial:
        for low, high in ((p, q), (q, p)):
            if self.proves(poly.subtract(high, low)):
                return high if operation == "maximum" else low
        return self._derived(operation, *sorted((p, q)))

    def proves(self, p: Polynomial) -> bool:
        """Whether `p` is at least zero wherever the guards so far hold."""
        if (value := poly.as_constant(p)) is not None:
            return value >= 0
        if p in self._proved:
            return True
        if self.hint(p) < 0:  # The hints are a counterexample.
            return False
        if is_never_negative(p, self._variables) or self._follows_from_a_fact(p):
            self._proved.add(p)
            return True
        return False

    def decide_at_least_zero(self, p: Polynomial) -> bool:
        holds = self.hint(p) >= 0
        known = p if holds else poly.subtract(poly.constant(-1), p)
        if not self.proves(known):
            self.guards[Guard(known, ">=")] = None
            self._learn(known)
        return holds

    def decide_zero(self, p: Polynomial) -> bool:
        hint, p = self.hint(p), _normalized(p)
        if poly.as_constant(p) is not None:
            return not hint
        if not hint:
            self.guards[Guard(p, "==")] = None
            self._solve(p)
            return True
        positive = p if self.hint(p) > 0 else poly.scaled(p, -1)
        if self.proves(positive):
            self.decide_at_least_zero(poly.subtract(positive, poly.constant(1)))
        else:
            self.guards[Guard(p, "!=")] = None
        return False

    def is_surely_zero(self, p: Polynomial) -> bool:
        return not p or Guard(_normalized(p), "==") in self.guards

    def pin(self, p: Polynomial, *, is_shown: bool = False) -> int:
        """Its value, for which alone the trace then holds.

        It stays a formula, so that the trace for another value comes to the same kernels.
        """
        hint = self.hint(p)
        if poly.as_constant(p) is None:
            guard = Guard(_normalized(poly.subtract(p, poly.constant(hint))), "==")
            if guard not in self.guards:
                logger.debug("The trace holds only where an extent is %d", hint, stack_info=True)
                self.shown.add(guard)
            if not is_shown:
                self.shown.discard(guard)
            self.guards[guard] = None
            self.pinned.add(p)
        return hint

    def typical(self, p: Polynomial) -> int:
        """A value to choose kernels by, which is the same wherever the guards hold."""
        value: int = poly.evaluate(p, {x: self._typical(x) for x in sorted(poly.variables(p))})
        return value

    def rough_size(self, p: Polynomial) -> int:
        """Its value if every variable were large, which tells the order of strides."""
        value: int = poly.evaluate(p, dict.fromkeys(poly.variables(p), _LARGEST_FACT))
        return value

    def formulas(self, stage: int, results: Sequence[Polynomial] = ()) -> Formulas:
        """With the guards that a run can check at this stage, and not before."""
        guards = [x for x in self.guards if self.stage_of(x.polynomial) == stage]
        return self.formulas_for(guards, results)

    def formulas_for(self, guards: Sequence[Guard], results: Sequence[Polynomial]) -> Formulas:
        needed = self._needed([*(x.polynomial for x in guards), *results])
        variables = tuple((x, self._variables[x].definition) for x in sorted(needed))
        return Formulas(variables, tuple(guards), tuple(results))

    def _needed(self, polynomials: Iterable[Polynomial]) -> set[int]:
        needed, pending = set(), [x for p in polynomials for x in poly.variables(p)]
        while pending:
            if (number := pending.pop()) not in needed:
                needed.add(number)
                if isinstance(definition := self._variables[number].definition, Derived):
                    pending += poly.variables(definition.left + definition.right)
        return needed

    def _typical(self, number: int) -> int:
        variable = self._variables[number]
        if isinstance(definition := variable.definition, Derived):
            sides = (self.typical(self.canonical(x)) for x in definition[1:])
            return _computed(definition.operation, *sides)
        if self.specialization != "classes" or variable.stage:
            return variable.typical
        size = poly.variable(number)
        least = 1 << (variable.hint.bit_length() - 1) // _BITS_IN_A_CLASS * _BITS_IN_A_CLASS
        self.decide_at_least_zero(poly.subtract(size, poly.constant(least)))
        self.decide_at_least_zero(poly.subtract(size, poly.constant(least << _BITS_IN_A_CLASS)))
        return least << _BITS_IN_A_CLASS // 2

    def _add(self, variable: Variable) -> Polynomial:
        self._variables.append(variable)
        self._hints.append(variable.hint)
        return poly.variable(len(self._variables) - 1)

    def _quotient(self, p: Polynomial, n: int) -> Polynomial:
        """A quotient of a quotient is one division, so that strided layers' extents compare."""
        for monomial, factor in p:
            inner = self._variables[monomial[0]].definition if len(monomial) == 1 else None
            if factor != 1 or not isinstance(inner, Derived) or inner.operation != "floor_divide":
                continue
            if m := poly.as_constant(inner.right):
                others = poly.scaled(poly.subtract(p, ((monomial, 1),)), m)
                return self.floor_divide(poly.add(inner.left, others), poly.constant(m * n))
        return self._derived("floor_divide", p, poly.constant(n))

    def _derived(self, operation: Operation, p: Polynomial, q: Polynomial) -> Polynomial:
        if (definition := Derived(operation, p, q)) in self._numbers:
            return self.canonical(poly.variable(self._numbers[definition]))
        self._numbers[definition] = len(self._variables)
        hint = _computed(operation, self.hint(p), self.hint(q))
        least, most = bounds_of(definition, self._variables)
        result = self._add(Variable(definition, hint, least, most, self.stage_of(p + q)))
        if operation != "floor_divide":
            for side in (p, q):
                above = poly.subtract(result, side)
                self._learn(above if operation == "maximum" else poly.scaled(above, -1))
        elif poly.as_constant(q):
            self.remainder(p, q)
        return result

    def _follows_from_a_fact(self, p: Polynomial) -> bool:
        """By taking away the multiple of a fact that cancels the fact's leading term."""
        factors, stage = dict(p), self.stage_of(p)
        for fact in {x: None for number in poly.variables(p) for x in self._facts[number]}:
            monomial, factor = fact[0]
            if (wanted := factors.get(monomial, 0)) * factor > 0 and self.stage_of(fact) <= stage:
                rest = poly.subtract(poly.scaled(p, abs(factor)), poly.scaled(fact, abs(wanted)))
                rest = poly.add(rest, poly.constant(abs(factor) - 1))  # `p` is a whole number.
                if self.hint(rest) >= 0 and is_never_negative(rest, self._variables):
                    return True
        return False

    def _learn(self, p: Polynomial) -> None:
        """That `p` is at least zero."""
        self._proved.add(p)
        if poly.as_constant(p) is not None or any(abs(n) > _LARGEST_FACT for _, n in p):
            return
        (monomial, factor), offset = p[0], poly.as_constant(p[1:])
        if len(monomial) > 1 or offset is None:
            for number in poly.variables(p):
                self._facts[number][p] = None
            return
        x = self._variables[monomial[0]]
        if factor > 0:
            x.least = max(n for n in (x.least, -(offset // factor)) if n is not None)
            # The quotients to come are of the dividend, and start from what is known of that.
            match x.definition:
                case Derived("floor_divide", dividend, (((), divisor),)):
                    self._learn(
                        poly.subtract(self.canonical(dividend), poly.constant(x.least * divisor))
                    )
        else:
            x.most = min(n for n in (x.most, offset // -factor) if n is not None)

    def _solve(self, p: Polynomial) -> None:
        """Since `p` is zero, replace its latest variable, which a run knows last.

        If that has a factor, as where one level of a pyramid is twice the next, another may do.
        """
        for position, (monomial, factor) in enumerate(p):
            rest = p[:position] + p[position + 1 :]
            if len(monomial) == 1 and abs(factor) == 1 and not self._uses(rest, monomial[0]):
                break
        else:
            return
        variable, value = self._variables[monomial[0]], poly.scaled(rest, -factor)
        if position and isinstance(variable.definition, Symbol):
            return
        if self.stage_of(value) > variable.stage:
            return
        self._replace(monomial[0], value)
        for definition, number in list(self._numbers.items()):
            sides = tuple(map(self.canonical, definition[1:]))
            if number not in self.replacements and sides != definition[1:]:
                self._replace(number, self._applied(definition.operation, *sides))

    def _uses(self, p: Polynomial, number: int) -> bool:
        """Whether `p` has that variable, or one that is derived from it."""
        definitions = (self._variables[x].definition for x in poly.variables(p))
        sides = (side for x in definitions if isinstance(x, Derived) for side in x[1:])
        return number in poly.variables(p) or any(
            self._uses(self.canonical(x), number) for x in sides
        )

    def _replace(self, number: int, value: Polynomial) -> None:
        if number in poly.variables(value):
            return
        self.replacements[number] = value
        variable = self._variables[number]
        # What held for it may now be about an earlier stage, which has to check that itself.
        facts = list(self._facts.pop(number, ()))
        if variable.least is not None:
            facts.append(poly.subtract(value, poly.constant(variable.least)))
        if variable.most is not None:
            facts.append(poly.subtract(poly.constant(variable.most), value))
        for fact in facts:
            self.decide_at_least_zero(self.canonical(fact))

    def _applied(self, operation: Operation, p: Polynomial, q: Polynomial) -> Polynomial:
        if operation != "floor_divide":
            return self.extreme(operation, p, q)
        return self.floor_divide(p, q) if q else p


def _computed(operation: Operation, left: int, right: int) -> int:
    if operation == "floor_divide":
        return left // (right or 1)
    return max(left, right) if operation == "maximum" else min(left, right)


def _normalized(p: Polynomial) -> Polynomial:
    """The same equation, with the smallest coefficients, of which the first is positive."""
    if not p:
        return p
    common = math.gcd(*(n for _, n in p)) * (1 if p[0][1] > 0 else -1)
    return tuple([(monomial, n // common) for monomial, n in p])
