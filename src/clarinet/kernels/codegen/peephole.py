"""Peephole rewrites of an epilogue: fewer instructions that give the same bits."""

import functools

import numpy as np

from clarinet.ir.expression import Call, Expression, ExpressionBuilder, Literal, Term
from clarinet.ir.types import FLOAT32, INT32, UINT8

_BY_A_NUMBER = {"maximum": "at_least", "minimum": "at_most"}
_ONE = Literal(np.float32(1).tobytes(), FLOAT32)


@functools.lru_cache(maxsize=1024)
def with_peepholes(expression: Expression, *, joins_gates: bool = False) -> Expression:
    """If it `joins_gates`, those of SiLU and GELU take PoCL's shortcuts, whose last bits differ."""
    terms, builder = expression.terms, ExpressionBuilder()

    def called(operation: str, term: Call, *operands: Term) -> Call:
        return Call(operation, tuple(map(builder.add, operands)), term.dtype)

    @functools.cache
    def new(index: int) -> Term:
        term = terms[index]
        if not isinstance(term, Call):
            return term
        if rectified := _rectified_shift(terms, term):
            shift, zero_point = rectified
            shifted = called("rectified_shift", term, *map(new, shift.operands))
            return called("add", term, shifted, zero_point)
        if rounding := _rounding_to_a_byte(terms, term):
            return called("nearest_byte", term, new(rounding.operands[0]))
        if joins_gates and (gate := _gate(terms, term)):
            return called(gate.operation, term, *map(new, gate.operands))
        bound, operation = terms[term.operands[-1]], term.operation
        if (
            term.dtype in (FLOAT32, INT32)
            and isinstance(bound, Literal)
            and not np.isnan(bound.value)
        ):
            operation = _BY_A_NUMBER.get(operation, operation)
        return called(operation, term, *map(new, term.operands))

    return builder.finish(builder.add(new(len(terms) - 1)))


def _gate(terms: tuple[Term, ...], term: Call) -> Call | None:
    """``y * sigmoid(x)`` or ``erf(x) + 1`` as one call, with its operands among `terms`."""
    if term.operation not in ("multiply", "add") or term.dtype != FLOAT32:
        return None
    for first, second in term.operands, term.operands[::-1]:
        inner = terms[second]
        if not isinstance(inner, Call) or inner.dtype != FLOAT32:
            continue
        if (term.operation, inner.operation) == ("multiply", "sigmoid"):
            return Call("times_sigmoid", (first, *inner.operands), FLOAT32)
        if (term.operation, inner.operation, terms[first]) == ("add", "erf", _ONE):
            return Call("erf_plus_one", inner.operands, FLOAT32)
    return None


def _rounding_to_a_byte(terms: tuple[Term, ...], term: Call) -> Call | None:
    """The rounding in ``cast(round(x), uint8)``, which makes a pixel of a float."""
    source = terms[term.operands[0]]
    if (term.operation, source.dtype, term.dtype) != ("cast", FLOAT32, UINT8):
        return None
    return source if isinstance(source, Call) and source.operation == "round" else None


def _rectified_shift(terms: tuple[Term, ...], term: Call) -> tuple[Call, Literal] | None:
    """The shift and `zero` in ``maximum(rounding_shift(x, n) + zero, zero)``, which is a ReLU."""
    if term.operation != "maximum" or term.dtype != INT32:
        return None
    match terms[term.operands[0]], terms[term.operands[1]]:
        case Call("add", (source, addend)), Literal() as zero if terms[addend] == zero:
            shift = terms[source]
            if isinstance(shift, Call) and shift.operation == "rounding_shift":
                return shift, zero
    return None
