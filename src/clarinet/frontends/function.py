"""A Python function of tensors as a model."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from clarinet.errors import InputError, ModelError
from clarinet.frontends.model import Layer, Model, TensorInfo, Traced
from clarinet.ir.captures import Captures
from clarinet.ir.node import ancestors
from clarinet.ir.tensor import Tensor, as_tensor


def from_function(function: Callable[..., Any], input_names: Sequence[str] | None = None) -> Model:
    """It returns a tensor, a sequence or a dict. Those of `input_names` are passed by position."""
    signature = inspect.signature(function)
    positional, keywords = (
        _required(signature) if input_names is None else (_checked(input_names, signature), [])
    )
    captures = Captures()

    @captures.tracing()
    def trace(inputs: Mapping[str, Tensor]) -> Traced:
        returned = function(*(inputs[x] for x in positional), **{x: inputs[x] for x in keywords})
        if returned is None:
            raise ModelError("the function returned None; it has to return its outputs")
        if not isinstance(returned, Mapping):
            outputs = returned if isinstance(returned, list | tuple) else [returned]
            returned = {f"output_{i}": output for i, output in enumerate(outputs)}
        results = {str(name): as_tensor(output) for name, output in returned.items()}
        return results, _layers(results.values())

    return Model(trace, [TensorInfo(name) for name in (*positional, *keywords)], [])


def _required(signature: inspect.Signature) -> tuple[list[str], list[str]]:
    """The parameters with no default: those that go by position, and those that need a keyword."""
    parameters = signature.parameters.values()
    required = [p for p in parameters if p.default is p.empty and p.kind != p.VAR_KEYWORD]
    if any(p.kind == p.VAR_POSITIONAL for p in required):
        raise ModelError(
            "a function's inputs are named after its parameters, so with *args it needs input_names"
        )
    keywords = [p.name for p in required if p.kind == p.KEYWORD_ONLY]
    return [p.name for p in required if p.name not in keywords], keywords


def _checked(names: Sequence[str], signature: inspect.Signature) -> list[str]:
    is_listed = isinstance(names, list | tuple) and all(isinstance(x, str) for x in names)
    if not is_listed or len(set(names)) < len(names):
        raise InputError(f"input_names has to be a list of different names, not {names!r}")
    try:
        signature.bind(*names)
    except TypeError as error:
        raise InputError(f"the function cannot take {len(names)} input_names: {error}") from None
    return list(names)


def _layers(outputs: Iterable[Tensor]) -> Iterator[Layer]:
    """A function names nothing, so its layers are its primitives, numbered."""
    nodes = ancestors(outputs, lambda x: x.is_constant)
    made = [(node, tensor) for node in nodes for tensor in node.outputs]
    for number, (node, tensor) in enumerate(made):
        operator = type(node.primitive).__name__
        name = f"{operator}_{number}"
        yield Layer(node.names[0] if node.names else name, operator, name, tensor)
