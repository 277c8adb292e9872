"""The table of TFLite operators.

An operator is a function. It takes its inputs by position, with None for those left out, and by
keyword whichever options it names. It may also name `options` for all of them, `out` for what the
file declares about its first output, and `call`. The interpreter gives each result the quantization
that the file declares.

The annotations say what it takes (see `operands`), and every call is checked against them. Where a
tensor has a quantization that the function does not declare, it is called on real numbers instead.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from inspect import Parameter
from types import NoneType
from typing import Annotated, Any, TypeAlias, TypeVar, get_args, get_origin

from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.tflite import quantized as q
from clarinet.frontends.tflite.operands import Complex, Operand, Value
from clarinet.frontends.tflite.reader import Instruction, Options, Subgraph
from clarinet.frontends.tflite.tensors import Declared
from clarinet.ir.tensor import Tensor, raw

Function: TypeAlias = Callable[..., Any]
Decoder: TypeAlias = Callable[[bytes], dict[str, Any]]
F = TypeVar("F", bound=Function)


@dataclass(frozen=True)
class Call:
    """An operator's place in its graph."""

    inputs: list[Declared | None]
    outputs: list[Declared]
    intermediates: list[Declared]
    subgraphs: list[Subgraph]
    update: Callable[[int, Tensor], None]
    """Gives the variable that is the input at this position a new value."""


@dataclass(frozen=True)
class Operator:
    function: Function
    signature: inspect.Signature
    only_moves: bool
    shares_scale: bool
    custom_options: Decoder | None

    def __call__(
        self, inputs: Sequence[Value | None], instruction: Instruction, call: Call
    ) -> list[Value]:
        options = instruction.options
        if self.custom_options:
            options = Options(self.custom_options(instruction.custom_options))
        self._check_output_count(call)
        if self._heeds_quantization(options, call):
            return self._apply(inputs, options, call)
        return self._apply_to_real_numbers(inputs, options, call)

    def _check_output_count(self, call: Call) -> None:
        result = self.signature.return_annotation
        if not call.outputs:
            raise ModelError("it has no output")
        if get_origin(result) is tuple:
            check_count("outputs", call.outputs, len(get_args(result)))

    def _parameters(self, count: int) -> list[Parameter]:
        """The parameter that takes each of so many inputs."""
        declared = self.signature.parameters.values()
        single = [x for x in declared if x.kind == Parameter.POSITIONAL_OR_KEYWORD]
        repeated = [x for x in declared if x.kind == Parameter.VAR_POSITIONAL]
        least = max(sum(x.default is Parameter.empty for x in single), 1)
        if count < least or (count > len(single) and not repeated):
            bound = f"at least {least}" if count < least else f"at most {len(single)}"
            raise ModelError(f"it takes {bound} inputs, but has {count}")
        return (single + repeated * count)[:count]

    def _heeds_quantization(self, options: Options, call: Call) -> bool:
        parameters = self._parameters(len(call.inputs))
        given = [
            (_operand(parameter.annotation), x)
            for parameter, x in zip(parameters, call.inputs, strict=True)
            if x is not None
        ]
        made = [*call.outputs, *call.intermediates]
        if self.shares_scale:
            tensors = [*(x for _, x in given), *made]
            if (
                len({x.quantization for x in tensors if x.quantization and x.dtype.itemsize <= 2})
                > 1
            ):
                return False
        has_floats = any(x.dtype.kind == "f" for _, x in given)
        result = _operand(self.signature.return_annotation)
        return all(operand.heeds(x, options, has_floats) for operand, x in given) and all(
            result.heeds(x, options) for x in made
        )

    def _apply_to_real_numbers(
        self, inputs: Sequence[Value | None], options: Options, call: Call
    ) -> list[Value]:
        if any(x and x.is_variable and x.is_quantized for x in call.inputs):
            raise UnsupportedError("with a quantized state, each tensor needs a single scale")
        reals = [
            q.real(x, declared) if declared and isinstance(x, Tensor) else x
            for x, declared in zip(inputs, call.inputs, strict=True)
        ]
        in_floats = replace(
            call,
            inputs=[x and q.as_real(x) for x in call.inputs],
            outputs=[q.as_real(x) for x in call.outputs],
        )
        results = self._apply(reals, options, in_floats)
        return [
            q.from_real(x, out) if isinstance(x, Tensor) else x
            for x, out in zip(results, call.outputs, strict=True)
        ]

    def _apply(self, inputs: Sequence[Value | None], options: Options, call: Call) -> list[Value]:
        if self.only_moves and any(isinstance(x, Complex) for x in inputs):
            real, imaginary = (
                self._apply([x[i] if isinstance(x, Complex) else x for x in inputs], options, call)
                for i in range(2)
            )
            return list(map(Complex._make, zip(real, imaginary, strict=True)))
        if self.only_moves:
            inputs = [raw(x) if isinstance(x, Tensor) else x for x in inputs]
        for parameter, value in zip(self._parameters(len(inputs)), inputs, strict=True):
            if value is not None:
                _operand(parameter.annotation).check(parameter.name, value)
            elif NoneType not in get_args(parameter.annotation):
                raise ModelError(f"its input {parameter.name!r} is missing")
        result = self.function(*inputs, **self._keywords(options, call))
        results = [result] if isinstance(result, Tensor | Complex) else list(result)
        check_count("outputs", call.outputs, len(results))
        return results

    def _keywords(self, options: Options, call: Call) -> dict[str, Any]:
        context = {"options": options, "call": call, "out": call.outputs[0]}
        keywords = {}
        for name, parameter in self.signature.parameters.items():
            if parameter.kind != Parameter.KEYWORD_ONLY:
                continue
            if name in context:
                keywords[name] = context[name]
            elif name in options or parameter.default is Parameter.empty:
                keywords[name] = options[name]
                if not _is_a(options[name], parameter.annotation):
                    raise ModelError(f"its option {name!r} cannot be {options[name]!r}")
        return keywords


@functools.cache
def _operand(annotation: Any) -> Operand:
    """What an annotation declares, also if it is optional."""
    for option in (annotation, *get_args(annotation)):
        if get_origin(option) is Annotated:
            operand: Operand = get_args(option)[1]
            return operand
    return Operand()


def _is_a(value: object, annotation: Any) -> bool:
    if get_origin(annotation) in (list, Sequence):
        return isinstance(value, list) and all(_is_a(x, *get_args(annotation)) for x in value)
    return isinstance(value, {float: int | float, bool: int}.get(annotation, annotation))


def check_count(what: str, items: Sequence[object], count: int) -> None:
    if len(items) != count:
        raise ModelError(f"it needs {count} {what}, but has {len(items)}")


OPERATORS: dict[str, Operator] = {}


def operator(
    *names: str,
    only_moves: bool = False,
    shares_scale: bool = False,
    custom_options: Decoder | None = None,
) -> Callable[[F], F]:
    """With `only_moves`, the function sees stored numbers, whether quantized or complex.

    With `shares_scale`, it implements only one quantization for all its inputs and outputs. That is
    where LiteRT demands one; elsewhere both move the stored numbers whatever their scales.
    `custom_options` decodes the options of a custom operator.
    """

    def register(function: F) -> F:
        signature = inspect.signature(function)
        for name in names:
            OPERATORS[name] = Operator(
                function, signature, only_moves, shares_scale, custom_options
            )
        return function

    return register
