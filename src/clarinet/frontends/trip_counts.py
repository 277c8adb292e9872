"""Finding the number of rounds of a loop whose condition only compares counters with bounds.

Exporters write a loop over a sequence in that way. With its count known, no round has to wait for
the flag of the one before it.
"""

from collections.abc import Collection, Mapping

from clarinet import nn
from clarinet.ir.expression import Call, Literal
from clarinet.ir.node import ancestors
from clarinet.ir.primitives import Map
from clarinet.ir.tensor import Tensor, as_tensor, unview
from clarinet.ir.types import INT64
from clarinet.symbolic import surely_equal


def trip_count(
    goes_on: Tensor, following: Mapping[Tensor, Tensor], starts: Mapping[Tensor, Tensor]
) -> Tensor | None:
    """The rounds of a loop that has started, if `goes_on` shows them.

    `following` has the next value of each stand-in for the state, and `starts` the first value of
    every stand-in.
    """
    match _call(goes_on):
        case "and", [left, right]:
            first, second = (trip_count(x, following, starts) for x in (left, right))
            return None if first is None or second is None else nn.minimum(first, second)
        case "less", [counter, bound] if bound.dtype.kind == "i" and _is_fixed(bound, starts):
            for stand_in, value in following.items():
                if _source(value) is _source(counter) and _is_increment(value, stand_in):
                    end, start = (x.reshape().astype(INT64) for x in (bound, starts[stand_in]))
                    return nn.maximum(end, start + 1) - start
    return None


def _is_increment(value: Tensor, counter: Tensor) -> bool:
    name, operands = _call(value)
    others = [x for x in operands if _source(x) is not counter]
    return name == "add" and len(others) == 1 and others[0].is_constant and others[0].fold() == 1


def _is_fixed(x: Tensor, stand_ins: Collection[Tensor]) -> bool:
    nodes = ancestors([x], lambda y: not y.needs_data)
    return not any(y in stand_ins for y in (x, *(y for node in nodes for y in node.inputs)))


def _source(x: Tensor) -> Tensor:
    """What a number is a reshape of."""
    source, _ = unview(x)
    return source if surely_equal(source.numel, 1) else x


def _call(x: Tensor) -> tuple[str, list[Tensor]]:
    """The one operation that makes the number `x`, if there is one, and its operands."""
    node = _source(x).node
    if node is None or not isinstance(node.primitive, Map) or not surely_equal(x.numel, 1):
        return "", []
    *terms, last = node.primitive.expression.terms
    if not isinstance(last, Call):
        return "", []
    operands = []
    for term in (terms[i] for i in last.operands):
        if isinstance(term, Call):
            return "", []
        operands.append(
            as_tensor(term.value) if isinstance(term, Literal) else node.inputs[term.position]
        )
    return last.operation, operands
