"""Prologues: a map that the kernel which reads its result applies as it loads.

A prologue is a `Result` like an epilogue. Its first argument is the loaded value, and its
destination is never written.
"""

from dataclasses import replace

from clarinet.ir.expression import ExpressionBuilder
from clarinet.ir.index_map import IndexMap
from clarinet.ir.types import FLOAT16, FLOAT32
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.costs import BYTE_COST, cost_of_map
from clarinet.symbolic import surely_equal, typical

# Few kernels keep more than half of the lanes busy.
_INEFFICIENCY = 2


def as_prologue(result: Result, view: IndexMap) -> tuple[Operand, Result] | None:
    """What to load instead of this view of a map's result, and what to apply to that."""
    whole = [
        position
        for position, x in enumerate(result.operands)
        if x.dtype in (FLOAT16, FLOAT32) and not repeats_elements(x)
    ]
    if not whole:
        return None
    first, builder = whole[0], ExpressionBuilder()
    moved = [0 if i == first else i + (i < first) for i in range(len(result.operands))]
    arguments = builder.arguments(result.epilogue, moved)
    expression = builder.finish(builder.inline(result.epilogue, arguments))
    seen = result.rearranged(lambda x: x.through(view))
    others = seen.operands[:first] + seen.operands[first + 1 :]
    return seen.operands[first], replace(seen, epilogue=expression, operands=others)


def repeats_elements(x: Operand) -> bool:
    return any(surely_equal(digit.stride, 0) for digit in x.index_map.digits)


def choose_prologue(emitter: Emitter, prologue: Result, repeats: float, overhead: int = 0) -> bool:
    """Whether to compute each element so many times, rather than once in a launch of its own.

    Each time takes `overhead` operations besides those of the expression.
    """
    x = prologue.destination
    each = overhead + cost_of_map(prologue.epilogue)
    elements = typical(x.index_map.size)
    repeated = elements * (repeats - 1) * each * _INEFFICIENCY
    stored = 2 * elements * x.dtype.itemsize * BYTE_COST
    pays = repeated <= stored + emitter.profile.operations_in_a_launch
    return emitter.choose("prologue", [pays, not pays])
