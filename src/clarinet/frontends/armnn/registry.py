"""The table of Arm NN's layers.

A layer is a function. It takes its inputs by position, and by keyword whichever options and
constants of its own it names. It may also name `options` and `tensors` for all of those, `slots`
for the number of its outputs, and `out` for what is declared about the first, if anything. It
computes on real values, which the interpreter then stores as declared.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from inspect import Parameter
from typing import Any, NoReturn, TypeVar

from clarinet.errors import ModelError
from clarinet.frontends.armnn.reader import Instruction
from clarinet.ir.tensor import Tensor
from clarinet.nn.arguments import Layout

F = TypeVar("F", bound=Callable[..., Any])


class Named(dict[str, Any]):
    """A layer's options, or its constants."""

    def __missing__(self, name: str) -> NoReturn:
        raise ModelError(f"its {name} is missing")


@dataclass(frozen=True)
class Operator:
    function: Callable[..., Any]
    parameters: list[Parameter]
    rank: int | None
    copies: bool

    def __call__(self, inputs: Sequence[Tensor], layer: Instruction) -> list[Tensor]:
        self._check(inputs)
        given = Named(layer.options | layer.tensors)
        given.update(options=Named(layer.options), tensors=Named(layer.tensors))
        given.update(out=layer.outputs[0] if layer.outputs else None, slots=len(layer.outputs))
        keywords = {
            x.name: given[x.name]
            for x in self.parameters
            if x.kind == x.KEYWORD_ONLY and (x.name in given or x.default is x.empty)
        }
        result = self.function(*inputs, **keywords)
        return [result] if isinstance(result, Tensor) else list(result)

    def _check(self, inputs: Sequence[Tensor]) -> None:
        single = [x for x in self.parameters if x.kind == x.POSITIONAL_OR_KEYWORD]
        takes_more = any(x.kind == x.VAR_POSITIONAL for x in self.parameters)
        least, count = sum(x.default is x.empty for x in single), len(inputs)
        if count < least or (count > len(single) and not takes_more):
            bound = f"at least {least}" if count < least else f"at most {len(single)}"
            raise ModelError(f"it takes {bound} inputs, but has {count}")
        if self.rank and inputs[0].ndim != self.rank:
            raise ModelError(
                f"its input needs {self.rank} axes, but has the shape {inputs[0].extents}"
            )


OPERATORS: dict[str, Operator] = {}


def operator(*kinds: str, rank: int | None = None, copies: bool = False) -> Callable[[F], F]:
    """`rank` is that of the first input.

    With `copies`, the result has the input's stored numbers, whatever scale is declared for it.
    """

    def register(function: F) -> F:
        parameters = list(inspect.signature(function).parameters.values())
        OPERATORS.update(dict.fromkeys(kinds, Operator(function, parameters, rank, copies)))
        return function

    return register


def layout_of(data_layout: str) -> Layout:
    return "channels_last" if data_layout.endswith("C") else "channels_first"
