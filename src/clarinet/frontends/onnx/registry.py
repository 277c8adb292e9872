"""The table of ONNX operators.

An operator is a function. It takes the node's inputs by position, with None for those left out,
and its attributes by keyword. What ONNX moved from an attribute to an input is one parameter that
can be passed either way. A parameter named `outputs` gets the number of outputs that the node has,
and one named `kept` a dict that lasts as long as the node.
"""

import functools
import inspect
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.onnx.messages import messages
from clarinet.ir.tensor import Tensor

Function: TypeAlias = Callable[..., Tensor | Sequence[Any]]
F = TypeVar("F", bound=Function)

IntList: TypeAlias = Tensor | Sequence[int]
"""Integers that are an attribute in old opsets and an input in new ones."""


@dataclass(frozen=True)
class Subgraph:
    """An attribute that is a graph."""

    trace: Callable[..., list[Any]]
    inputs: Sequence[messages.ValueInfoProto]
    outputs: Sequence[messages.ValueInfoProto]


@dataclass(frozen=True, eq=False)
class Operator:
    function: Function
    signature: inspect.Signature

    def __call__(
        self, inputs: Sequence[Tensor | None], attributes: Mapping[str, Any], outputs: int
    ) -> Sequence[Tensor]:
        wants_count = "outputs" in self.signature.parameters
        keywords = {**attributes, "outputs": outputs} if wants_count else attributes
        _check_call(self, tuple([x is not None for x in inputs]), tuple(keywords))
        result = self.function(*inputs, **keywords)
        results = [result] if isinstance(result, Tensor) else result
        if len(results) < outputs:
            raise UnsupportedError(f"its output {len(results) + 1} is not supported")
        return results


@functools.lru_cache(maxsize=1024)
def _check_call(operator: Operator, is_given: tuple[bool, ...], keywords: tuple[str, ...]) -> None:
    """That the operator takes such inputs and attributes. Each new shape asks the same again."""
    parameters = operator.signature.parameters
    takes_any = any(p.kind == p.VAR_KEYWORD for p in parameters.values())
    if unknown := [name for name in keywords if name not in parameters and not takes_any]:
        raise UnsupportedError(f"the attribute {unknown[0]!r} is not supported")
    try:
        bound = operator.signature.bind(*is_given, **dict.fromkeys(keywords, True))
    except TypeError as error:
        raise ModelError(f"its inputs and attributes do not fit: {error}") from None
    for name, value in bound.arguments.items():
        if value is False and parameters[name].default is not None:
            raise ModelError(f"its input {name!r} is missing")


OPERATORS: defaultdict[str, dict[int, Operator]] = defaultdict(dict)


def operator(name: str, since: int = 1) -> Callable[[F], F]:
    """Define `name` for opsets from `since` up to its next definition.

    Outside ONNX's own domain, the name starts with the domain: "com.microsoft.FusedConv".
    """

    def register(function: F) -> F:
        OPERATORS[name][since] = Operator(function, inspect.signature(function))
        return function

    return register


def find_operator(name: str, opset: int) -> Operator | None:
    versions = [since for since in OPERATORS.get(name, {}) if since <= opset]
    return OPERATORS[name][max(versions)] if versions else None


def before_and_after(pads: Sequence[int]) -> list[tuple[int, int]]:
    """ONNX lists all the beginnings and then all the ends."""
    if len(pads) % 2:
        raise ModelError(f"pads need two numbers for each axis, not {list(pads)}")
    return list(zip(pads[: len(pads) // 2], pads[len(pads) // 2 :], strict=True))
