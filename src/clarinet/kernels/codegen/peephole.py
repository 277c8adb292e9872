"""Peephole rewrites of an epilogue: fewer instructions that give the same bits."""

import functools
from dataclasses import replace

import numpy as np

from clarinet.ir.expression import Argument, Call, Expression, ExpressionBuilder, Literal, Term
from clarinet.ir.primitives import Map
from clarinet.ir.tensor import apply
from clarinet.ir.types import FLOAT32, INT32, INT64
from clarinet.kernels.codegen.operands import Operand, Result, Storage

_BY_A_NUMBER = {"maximum": "at_least", "minimum": "at_most"}


def with_peepholes(result: Result) -> Result:
    if not result.operands:
        return replace(result, epilogue=_rewritten(result.epilogue, frozenset()))
    operands = list(result.operands)
    first = sum(isinstance(term, Argument) for term in result.epilogue.terms) - len(operands)
    narrowed = set()
    for position in _wide_factors(result.epilogue):
        if position >= first and (narrow := _in_32_bits(operands[position - first])):
            operands[position - first] = narrow
            narrowed.add(position)
    epilogue = _rewritten(result.epilogue, frozenset(narrowed))
    return replace(result, epilogue=epilogue, operands=tuple(operands))


@functools.lru_cache(maxsize=1024)
def _rewritten(expression: Expression, narrowed: frozenset[int]) -> Expression:
    """The arguments at the positions `narrowed` come as int32 instead of int64."""
    terms, builder = expression.terms, ExpressionBuilder()

    def in_32_bits(index: int) -> Term | None:
        match terms[index]:
            case Argument(position) if position in narrowed:
                return Argument(position, INT32)
            case Literal() as literal if abs(literal.value.item()) < 2**31:
                return Literal(literal.value.astype(INT32).tobytes(), INT32)
            case Call("cast", (source,)) if terms[source].dtype == INT32:
                return new(source)
        return None

    def called(operation: str, term: Call, *operands: Term) -> Call:
        return Call(operation, tuple(map(builder.add, operands)), term.dtype)

    @functools.cache
    def new(index: int) -> Term:
        term = terms[index]
        if isinstance(term, Argument) and term.position in narrowed:
            return Call("cast", (builder.add(replace(term, dtype=INT32)),), INT64)
        if not isinstance(term, Call):
            return term
        if factors := _factors(terms, index):
            a, b = map(in_32_bits, factors)
            if a and b:
                return called("high_multiply", term, a, b)
        if rectified := _rectified_shift(terms, term):
            shift, zero_point = rectified
            shifted = called("rectified_shift", term, *map(new, shift.operands))
            return called("add", term, shifted, zero_point)
        bound, operation = terms[term.operands[-1]], term.operation
        if (
            term.dtype in (FLOAT32, INT32)
            and isinstance(bound, Literal)
            and not np.isnan(bound.value)
        ):
            operation = _BY_A_NUMBER.get(operation, operation)
        return called(operation, term, *map(new, term.operands))

    return builder.finish(builder.add(new(len(terms) - 1)))


@functools.lru_cache(maxsize=1024)
def _wide_factors(expression: Expression) -> frozenset[int]:
    """The positions of the int64 arguments that are factors of a high multiplication."""
    terms = expression.terms
    factors = (terms[i] for index in range(len(terms)) for i in _factors(terms, index))
    return frozenset(term.position for term in factors if isinstance(term, Argument))


def _factors(terms: tuple[Term, ...], index: int) -> tuple[int, ...]:
    """`a` and `b`, if the term is ``int32(a * b + 2**30 >> 31)`` on int64, as in requantization."""
    if terms[index].dtype != INT32:
        return ()
    for operation, number in (("cast", None), ("shift_right", 31), ("add", 2**30)):
        term = terms[index]
        if not isinstance(term, Call) or term.operation != operation:
            return ()
        if number and terms[term.operands[1]] != Literal(np.int64(number).tobytes(), INT64):
            return ()
        index = term.operands[0]
    product = terms[index]
    return product.operands if isinstance(product, Call) and product.operation == "multiply" else ()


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


def _in_32_bits(operand: Operand) -> Operand | None:
    content = operand.storage.content
    if content is None or np.abs(content.fold().astype(float)).max(initial=0) >= 2**31:
        return None
    narrow = apply(Map(Expression.conversion(INT64, INT32)), content)
    return Operand(Storage(narrow.numel, INT32, narrow), operand.index_map)
