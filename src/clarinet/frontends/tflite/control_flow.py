"""The operators that run subgraphs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends import control
from clarinet.frontends.tflite.operands import Operand, Value
from clarinet.frontends.tflite.reader import Subgraph
from clarinet.frontends.tflite.registry import check_count
from clarinet.ir.tensor import Tensor, raw
from clarinet.ir.types import INT32

Run: TypeAlias = Callable[[Subgraph, Sequence[Value]], list[Value]]
"""Gives a subgraph's outputs for its inputs."""
Branch: TypeAlias = Callable[[], Sequence[Value]]


def _scalar(name: str, values: Sequence[Value], kinds: str = "biuf") -> Tensor:
    """The first of `values`, which decides what runs."""
    if not values:
        raise ModelError(f"its {name} is missing")
    Operand(kinds, size=1).check(name, value := values[0])
    assert isinstance(value, Tensor)
    return raw(value).reshape()


def _composite(run: Run, callees: list[Subgraph], inputs: list[Value]) -> Sequence[Value]:
    return run(callees[0], inputs)


def _if(run: Run, callees: list[Subgraph], inputs: list[Value]) -> Sequence[Value]:
    then, otherwise = (partial(run, x, inputs[1:]) for x in callees)
    return control.branch(_scalar("condition", inputs), then, otherwise)


def _case(run: Run, callees: list[Subgraph], inputs: list[Value]) -> Sequence[Value]:
    """An index that is out of range, on either side, chooses the last branch."""
    if not callees:
        raise ModelError("it has no branch")
    index = _scalar("index", inputs, "iu").astype(INT32)
    branches = [partial(run, x, inputs[1:]) for x in callees]
    return _bisect(nn.where(index < 0, len(branches), index), branches, 0)


def _bisect(index: Tensor, branches: Sequence[Branch], first: int) -> Sequence[Value]:
    if len(branches) == 1:
        return branches[0]()
    half = len(branches) // 2
    return control.branch(
        index < first + half,
        partial(_bisect, index, branches[:half], first),
        partial(_bisect, index, branches[half:], first + half),
    )


def _while(run: Run, callees: list[Subgraph], inputs: list[Value]) -> Sequence[Value]:
    condition, body = callees
    check_count("outputs of its condition", condition.outputs, 1)
    check_count("inputs of its body", body.inputs, len(inputs))
    check_count("outputs of its body", body.outputs, len(inputs))

    # Weights and bounds go round too. Left out of the state, they stay constants.
    changing = [i for i in range(len(inputs)) if body.inputs[i] != body.outputs[i]]

    def with_state(state: Sequence[Value]) -> list[Value]:
        replaced = dict(zip(changing, state, strict=True))
        return [replaced.get(i, x) for i, x in enumerate(inputs)]

    def holds(values: Sequence[Value]) -> Tensor:
        return _scalar("condition", run(condition, values))

    def round_(_: Tensor, state: Sequence[Value]) -> control.Round:
        following = run(body, with_state(state))
        return control.Round(holds(following), [following[i] for i in changing])

    last, _ = control.loop(round_, [inputs[i] for i in changing], starts=holds(inputs))
    return with_state(last)


SUBGRAPH_OPERATORS = {
    "IF": _if,
    "STABLEHLO_CASE": _case,
    "STABLEHLO_COMPOSITE": _composite,
    "WHILE": _while,
}
