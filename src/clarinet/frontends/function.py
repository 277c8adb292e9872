"""A Python function of tensors as a model."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from clarinet.errors import ModelError
from clarinet.frontends.model import Layer, Model, TensorInfo, Traced
from clarinet.ir.captures import Captures
from clarinet.ir.node import ancestors
from clarinet.ir.tensor import Tensor, as_tensor


def from_function(function: Callable[..., Any]) -> Model:
    """Its inputs are the parameters with no default. It returns a tensor, a sequence or a dict."""
    parameters = inspect.signature(function).parameters.values()
    required = [p for p in parameters if p.default is p.empty and p.kind != p.VAR_KEYWORD]
    if any(p.kind == p.VAR_POSITIONAL for p in required):
        raise ModelError(
            "a function's inputs are named after its parameters, so it cannot take *args"
        )
    captures = Captures()

    @captures.tracing()
    def trace(inputs: Mapping[str, Tensor]) -> Traced:
        by_position = [inputs[p.name] for p in required if p.kind != p.KEYWORD_ONLY]
        by_keyword = {p.name: inputs[p.name] for p in required if p.kind == p.KEYWORD_ONLY}
        returned = function(*by_position, **by_keyword)
        if returned is None:
            raise ModelError("the function returned None; it has to return its outputs")
        if not isinstance(returned, Mapping):
            outputs = returned if isinstance(returned, list | tuple) else [returned]
            returned = {f"output_{i}": output for i, output in enumerate(outputs)}
        results = {str(name): as_tensor(output) for name, output in returned.items()}
        return results, _layers(results.values())

    return Model(trace, [TensorInfo(p.name) for p in required], [])


def _layers(outputs: Iterable[Tensor]) -> Iterator[Layer]:
    """A function names nothing, so its layers are its primitives, numbered."""
    nodes = ancestors(outputs, lambda x: x.is_constant)
    made = [(node, tensor) for node in nodes for tensor in node.outputs]
    for number, (node, tensor) in enumerate(made):
        operator = type(node.primitive).__name__
        name = f"{operator}_{number}"
        yield Layer(node.names[0] if node.names else name, operator, name, tensor)
