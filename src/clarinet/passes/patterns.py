"""Reading a trace backwards, for passes that match patterns in it."""

from typing import Any

from clarinet.ir.expression import Argument, Call, Literal
from clarinet.ir.primitives import Map
from clarinet.ir.tensor import Tensor, as_tensor


def operation_of(y: Tensor) -> list[Any]:
    """The name and the operands, if `y` is the result of one scalar operation."""
    if y.node is None or not isinstance(y.node.primitive, Map):
        return []
    *terms, call = y.node.primitive.expression.terms
    if not isinstance(call, Call) or any(isinstance(term, Call) for term in terms):
        return []
    operands = [terms[i] for i in call.operands]
    return [
        call.operation,
        *(
            y.node.inputs[x.position] if isinstance(x, Argument) else as_tensor(x.value)
            for x in operands
            if isinstance(x, Argument | Literal)
        ),
    ]


def number_in(y: Tensor) -> float | None:
    is_fixed = y.is_constant and y.is_static and not y.varies
    return float(y.fold().item()) if is_fixed and y.numel == 1 else None
