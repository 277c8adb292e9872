"""The table of ONNX operators.

An operator is a function. It takes the node's inputs by position, with None for those left out,
and its attributes by keyword. What ONNX moved from an attribute to an input is one parameter that
can be passed either way. A parameter named `outputs` gets the number of outputs that the node has,
and one named `kept` a dict that lasts as long as the node. The function's annotations are checked
before each call; `parameters` says how.
"""

import functools
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from onnx import onnx_ml_pb2 as messages

from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.onnx.parameters import SUPPLIED, Requirement, requirement_of, signature_of
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import normalize_axis

Function: TypeAlias = Callable[..., Tensor | Sequence[Any]]
F = TypeVar("F", bound=Function)


@dataclass(frozen=True)
class Subgraph:
    """An attribute that is a graph."""

    trace: Callable[..., list[Any]]
    inputs: Sequence[messages.ValueInfoProto]
    outputs: Sequence[messages.ValueInfoProto]


@dataclass(frozen=True, eq=False)
class Operator:
    function: Function

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return signature_of(self.function)

    def check(self, inputs: Sequence[object], attributes: Mapping[str, Any]) -> None:
        """That the function takes such inputs and attributes."""
        wanted = _requirements(self, len(inputs), tuple(attributes))
        for (name, requirement), x in zip(wanted, (*inputs, *attributes.values()), strict=True):
            if requirement.is_met(x):
                continue
            if x is None:
                raise ModelError(f"its {name} is missing")
            raise ModelError(f"its {name} must be {requirement.description}, not {x!r:.80}")

    def __call__(
        self, inputs: Sequence[Tensor | None], attributes: Mapping[str, Any], outputs: int
    ) -> Sequence[Tensor]:
        self.check(inputs, attributes)
        wants_count = "outputs" in self.signature.parameters
        keywords = {**attributes, "outputs": outputs} if wants_count else attributes
        result = self.function(*inputs, **keywords)
        results = [result] if isinstance(result, Tensor) else result
        if len(results) < outputs:
            raise UnsupportedError(f"its output {len(results) + 1} is not supported")
        return results


@functools.lru_cache(maxsize=1024)
def _requirements(
    operator: Operator, inputs: int, attributes: tuple[str, ...]
) -> list[tuple[str, Requirement]]:
    """What each input and then each attribute is called, and has to be."""
    parameters = operator.signature.parameters
    positional = [p for p in parameters.values() if p.kind <= p.VAR_POSITIONAL]
    keywords = {
        name: p
        for name, p in parameters.items()
        if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
    }
    others = next((p for p in parameters.values() if p.kind == p.VAR_KEYWORD), None)
    named = []
    for name in attributes:
        if (parameter := keywords.get(name, others)) is None:
            raise UnsupportedError(f"the attribute {name!r} is not supported")
        named.append((f"attribute {name!r}", requirement_of(parameter.annotation)))
    supplied = [name for name in SUPPLIED if name in parameters]
    try:
        operator.signature.bind(*range(inputs), **dict.fromkeys([*attributes, *supplied]))
    except TypeError as error:
        raise ModelError(f"its inputs and attributes do not fit: {error}") from None
    takers = (positional + positional[-1:] * inputs)[:inputs]
    return [(f"input {p.name!r}", requirement_of(p.annotation)) for p in takers] + named


OPERATORS: defaultdict[str, dict[int, Operator]] = defaultdict(dict)


def operator(name: str, since: int = 1) -> Callable[[F], F]:
    """Define `name` for opsets from `since` up to its next definition.

    Outside ONNX's own domain, the name starts with the domain: "com.microsoft.FusedConv".
    """

    def register(function: F) -> F:
        OPERATORS[name][since] = Operator(function)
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


def for_each_axis(
    axes: Sequence[int], rank: int, **lists: Sequence[Any]
) -> Iterator[tuple[Any, ...]]:
    """Each axis, counted from the front, with its item of each list."""
    for name, items in lists.items():
        if len(items) != len(axes):
            raise ModelError(f"its {name} are for {len(items)} axes, not for {len(axes)}")
    return zip([normalize_axis(axis, rank) for axis in axes], *lists.values(), strict=True)
