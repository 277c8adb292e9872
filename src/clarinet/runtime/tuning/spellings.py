"""The words of older tuning files, which have to go on applying."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from clarinet.ir.expression import Argument, Call, Expression, ExpressionBuilder, Literal
from clarinet.ir.primitives import Fused, Map, Primitive
from clarinet.ir.types import INT32, INT64

OPERATIONS_IN_KEYS = {
    "narrow": "cast",
    "store_as_half": "saturate_to_half",
    "nearest_quotient": "divide",
}
"""What a task's key calls these scalar operations."""
_REQUANTIZING = "high_multiply", "multiply_and_shift"

_QUESTIONS = {
    "cores": "tensor cores",
    "connect group size": "connected_components group size",
    "merge group size": "rank_sort group size",
    "merge_sort group size": "rank_sort group size",
    "one kernel for both": "fuse depthwise and pointwise",
    "small steps together": "fuse small steps",
}
_CANDIDATES = {
    r"^(local \S+) in (\d+)$": r"\1 split-K \2",
    r"^tensor (\S+) by (\S+) in (\d+)$": r"\1, \2 warps, \3 stages",
}


def as_in_keys(primitive: Primitive) -> tuple[Primitive, set[int]]:
    """With its requantizing written out in int64, and the inputs that are then of that type."""
    if isinstance(primitive, Map):
        expression, widened = _in_int64(primitive.expression)
        return Map(expression), widened
    if isinstance(primitive, Fused):
        expression, widened = _in_int64(primitive.epilogue)
        return replace(primitive, epilogue=expression), {primitive.arity - 1 + i for i in widened}
    return primitive, set()


def _in_int64(expression: Expression) -> tuple[Expression, set[int]]:
    terms, builder = expression.terms, ExpressionBuilder()
    calls = [x for x in terms if isinstance(x, Call) and x.operation in _REQUANTIZING]
    if not calls:
        return expression, set()
    factors = [terms[i] for x in calls for i in x.operands[1:]]
    widened = {x.position for x in factors if isinstance(x, Argument)}
    placed: dict[int, int] = {}

    def operand(i: int) -> int:
        """A literal comes just before its first use."""
        return placed[i] if i in placed else builder.add(terms[i])

    def wide(i: int) -> int:
        if isinstance(term := terms[i], Literal):
            return number(term.value.item())
        return placed[i] if term in factors else builder.add(Call("cast", (placed[i],), INT64))

    def number(value: int) -> int:
        return builder.add(Literal(np.int64(value).tobytes(), INT64))

    def call(operation: str, *operands: int) -> int:
        return builder.add(Call(operation, operands, INT64))

    for i, term in enumerate(terms):
        if isinstance(term, Argument):
            placed[i] = builder.add(replace(term, dtype=INT64) if term in factors else term)
        elif isinstance(term, Call) and term in calls:
            x, *others = term.operands
            if all(isinstance(terms[n], Argument) for n in others):
                others.reverse()  # Fusion listed a shift's operand before the factor's.
            product = call("multiply", wide(x), wide(others[0]))
            if term.operation == "high_multiply":
                shifted = call("shift_right", call("add", product, number(2**30)), number(31))
            else:
                shifted = call("rounding_shift", product, wide(others[1]))
            placed[i] = builder.add(Call("cast", (shifted,), INT32))
        elif isinstance(term, Call):
            placed[i] = builder.add(replace(term, operands=tuple(map(operand, term.operands))))
    return builder.finish(placed[len(terms) - 1]), widened


def in_present_words(decisions: Mapping[str, str]) -> dict[str, str]:
    def respelled(candidate: str) -> str:
        for pattern, replacement in _CANDIDATES.items():
            candidate = re.sub(pattern, replacement, candidate)
        return candidate

    return {_QUESTIONS.get(question, question): respelled(x) for question, x in decisions.items()}
