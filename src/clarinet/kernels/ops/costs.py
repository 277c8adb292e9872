"""For cost models: how many simple operations a GPU does in the time that other things take."""

from clarinet.ir.expression import Call, Expression

BYTE_COST = 10
"""Of loading or storing one. A Mali-G610 and an H100 have about the same."""
_SIMPLE = "add", "subtract", "multiply", "maximum", "minimum"
_COSTS = dict.fromkeys(_SIMPLE, 1) | {"store_as_half": 0}
_OTHER_COST = 8


def cost_of_map(expression: Expression) -> int:
    calls = (term for term in expression.terms if isinstance(term, Call))
    return sum(_COSTS.get(call.operation, _OTHER_COST) for call in calls)
