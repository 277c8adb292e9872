"""The table of TFLite operators.

An operator is a function. It takes its inputs by position, with None for those left out, and by
keyword whichever options it names. It may also name `options` for all of them, `out` for what the
file declares about its first output, and `call`. The interpreter gives each result the quantization
that the file declares.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

from clarinet.errors import ModelError
from clarinet.frontends.tflite.tensors import Declared
from clarinet.ir.tensor import Tensor, raw


class Complex(NamedTuple):
    """A complex64 tensor."""

    real: Tensor
    imaginary: Tensor


Value: TypeAlias = Tensor | Complex
Options: TypeAlias = dict[str, Any]
Function: TypeAlias = Callable[..., Any]
F = TypeVar("F", bound=Function)


@dataclass(frozen=True)
class Call:
    """An operator's place in its graph."""

    inputs: list[Declared | None]
    outputs: list[Declared]
    intermediates: list[Declared]
    update: Callable[[int, Tensor], None]
    """Gives the variable that is the input at this position a new value."""


@dataclass(frozen=True)
class Operator:
    function: Function
    signature: inspect.Signature
    only_moves: bool

    def __call__(self, inputs: Sequence[Value | None], options: Options, call: Call) -> list[Value]:
        if self.only_moves and any(isinstance(x, Complex) for x in inputs):
            real, imaginary = (
                self([x[part] if isinstance(x, Complex) else x for x in inputs], options, call)
                for part in range(2)
            )
            return list(map(Complex._make, zip(real, imaginary, strict=True)))
        if self.only_moves:
            inputs = [raw(x) if isinstance(x, Tensor) else x for x in inputs]
        offered = {**options, "options": options, "call": call, "out": call.outputs[0]}
        parameters = self.signature.parameters
        keywords = {
            name: value
            for name, value in offered.items()
            if name in parameters and parameters[name].kind == inspect.Parameter.KEYWORD_ONLY
        }
        for name, value in self.signature.bind(*inputs, **keywords).arguments.items():
            if value is None and parameters[name].default is not None:
                raise ModelError(f"its input {name!r} is missing")
        result = self.function(*inputs, **keywords)
        return [result] if isinstance(result, Tensor | Complex) else list(result)


OPERATORS: dict[str, Operator] = {}


def operator(*names: str, only_moves: bool = False) -> Callable[[F], F]:
    """With `only_moves`, the function sees stored numbers, whether quantized or complex."""

    def register(function: F) -> F:
        for name in names:
            OPERATORS[name] = Operator(function, inspect.signature(function), only_moves)
        return function

    return register
