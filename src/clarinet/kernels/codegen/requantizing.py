"""A peephole rewrite for requantizing, on which an 8-bit network spends much of its time.

TFLite rounds twice: the product's high half, and then a shift of that. Before a ReLU only positive
values count, and for those both roundings and the zero point come to adding one constant.
"""

from dataclasses import replace

import numpy as np

from clarinet.ir.expression import Argument, Call, Expression, ExpressionBuilder, Literal, Term
from clarinet.ir.types import INT32, Array
from clarinet.kernels.codegen.operands import Result

# Within these, the result lies in the product's high half, and no sum overflows.
_FRACTIONS, _SHIFTS, _ZERO_POINTS = (0, 2**31 - 1), (2, 22), (-255, 255)


def with_one_rounding(expression: Expression, result: Result) -> Expression:
    """`expression` is the epilogue of `result`, after the other rewrites."""
    terms, builder = expression.terms, ExpressionBuilder()
    if not any(isinstance(x, Call) and x.operation == "rectified_shift" for x in terms):
        return expression

    def is_within(index: int, limits: tuple[int, int]) -> bool:
        values = _values(terms[index], expression, result)
        return values is not None and np.array_equal(values, np.clip(values, *limits))

    def new(index: int) -> int:
        if (found := moved.get(index)) is None:
            found = moved[index] = builder.add(rewritten(terms[index]))
        return found

    def rewritten(term: Term) -> Term:
        if not isinstance(term, Call):
            return term
        operands = _rectified_rescaling(terms, term)
        if operands and all(map(is_within, operands[1:], (_FRACTIONS, _SHIFTS, _ZERO_POINTS))):
            rescaled = builder.add(Call("rescale_once", tuple(map(new, operands)), INT32))
            return Call("at_least", (rescaled, new(operands[-1])), INT32)
        return replace(term, operands=tuple(map(new, term.operands)))

    moved: dict[int, int] = {}
    return builder.finish(new(len(terms) - 1))


def _rectified_rescaling(terms: tuple[Term, ...], term: Call) -> tuple[int, ...] | None:
    """The operands of ``rectified_shift(high_multiply(x, fraction), shift) + zero_point``."""
    match term.operation, terms[term.operands[0]], terms[term.operands[-1]]:
        case "add", Call("rectified_shift", (source, shift)), Literal():
            product = terms[source]
            if isinstance(product, Call) and product.operation == "high_multiply":
                return *product.operands, shift, term.operands[-1]
    return None


def _values(term: Term, expression: Expression, result: Result) -> Array | None:
    """All that it can take, if it is a constant."""
    if not isinstance(term, Argument):
        return term.value if isinstance(term, Literal) else None
    # The operands are the last arguments.
    last = max(x.position for x in expression.terms if isinstance(x, Argument))
    if (index := len(result.operands) - 1 - last + term.position) < 0:
        return None
    operand = result.operands[index]
    content = operand.storage.content
    return None if content is None or operand.read_as else content.fold()
