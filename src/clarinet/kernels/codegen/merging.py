"""Merging similar routines, so that a CPU's compiler has fewer to build.

Routines whose sources differ only in their extents and their epilogues' literals become one. It
takes the numbers that differ as arguments, and keeps all others as constants.
"""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clarinet.ir.expression import Call, Expression, Literal, Term
from clarinet.ir.types import FLOAT32, INT32
from clarinet.kernels.codegen import printing
from clarinet.kernels.codegen.extents import declare_extents
from clarinet.kernels.codegen.rendering import Kernel, finished_kernel
from clarinet.kernels.codegen.signature import Parameter, Signature
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import Extent

CONSTANTS = "ROUTINE_CONSTANTS"
"""Stands for the declarations of its numbers in an outline."""
# The compiler makes these far cheaper if it knows their second operand.
_QUICKER_WITH_CONSTANTS = "divide", "fmod", "power"


class Outline(NamedTuple):
    """What similar routines have in common."""

    template: str
    text: str
    signature: Signature
    """With the pointers alone."""
    names: tuple[str, ...]
    """Of its extents and its literals."""


class Variant(NamedTuple):
    outline: Outline
    extents: Mapping[str, Extent]
    hidden: Mapping[str, Extent]
    """Extents that are arguments in any case."""
    literals: Mapping[str, Literal]


def with_own_literals(expression: Expression) -> tuple[Expression, dict[int, Literal]]:
    """With a term for each use of a literal, so that it does not matter which happen to be equal.

    Also gives those that may become arguments, by their places among the new terms.
    """
    old, literals = expression.terms, {}
    moved: dict[int, int] = {}
    terms: list[Term] = []

    def operand(call: Call, index: int) -> int:
        if not isinstance(literal := old[index], Literal):
            return moved[index]
        is_kept = call.operation in _QUICKER_WITH_CONSTANTS and index == call.operands[-1]
        if literal.dtype in (FLOAT32, INT32) and not is_kept:
            literals[len(terms)] = literal
        terms.append(literal)
        return len(terms) - 1

    for index, term in enumerate(old):
        if isinstance(term, Call):
            term = replace(term, operands=tuple(operand(term, i) for i in term.operands))
        if not isinstance(term, Literal) or index == len(old) - 1:
            moved[index] = len(terms)
            terms.append(term)
    return Expression(tuple(terms)), literals


@functools.lru_cache(maxsize=2048)
def names_in(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text))


def merged(
    variants: Sequence[Variant], profile: Profile
) -> tuple[Kernel, list[tuple[Extent, ...]]]:
    """One routine for variants of one outline, and the arguments that make it each of them."""
    (template, text, signature, _), _, hidden, literals = variants[0]
    arguments, statements = declare_extents([x.extents for x in variants])
    arguments |= {name: [x.hidden[name] for x in variants] for name in hidden}
    shared: dict[tuple[Literal, ...], str] = {}
    for name, literal in literals.items():
        type = printing.register_type(literal.dtype)
        values = tuple(x.literals[name] for x in variants)
        if len(set(values)) == 1:
            value = printing.number(literal.value.item(), literal.dtype)
        else:
            argument = shared.setdefault(values, f"{name}_bits")
            arguments[argument] = [int(np.frombuffer(x.bits, INT32)[0]) for x in values]
            value = f"as_{type}({argument})"
        statements.append(f"const {type} {name} = {value};")
    parameters = *signature.parameters, *(Parameter("const int", name) for name in arguments)
    kernel = finished_kernel(
        template,
        text.replace(CONSTANTS, "\n".join(statements)),
        profile,
        signature._replace(parameters=parameters),
    )
    return kernel, [tuple(x[i] for x in arguments.values()) for i in range(len(variants))]
