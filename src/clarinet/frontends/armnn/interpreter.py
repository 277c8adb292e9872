"""Walking an Arm NN graph and calling a function for each layer."""

from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

import clarinet.frontends.armnn.layers  # noqa: F401  (fills the registry)
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.armnn.reader import Instruction, Source, read
from clarinet.frontends.armnn.registry import OPERATORS
from clarinet.frontends.armnn.tensors import Declared
from clarinet.frontends.model import Layer, Model, NodeInfo, TensorInfo, Traced
from clarinet.frontends.tracing import tracing_node
from clarinet.ir.tensor import Tensor, raw

_NO_NODES = "Input", "Output", "Constant"


def from_armnn(content: bytes, label: str) -> Model:
    return from_layers(read(content, label), label)


def from_layers(layers: Sequence[Instruction], label: str) -> Model:
    if missing := sorted({x.kind for x in layers} - {*OPERATORS, *_NO_NODES}):
        raise UnsupportedError(f"Clarinet does not implement {', '.join(missing)}")
    inputs, outputs = ([x for x in layers if x.kind == kind] for kind in ("Input", "Output"))
    if not outputs:
        raise ModelError(f"{label} is an Arm NN model with no output")
    for x in inputs:
        if x.inputs or len(x.outputs) != 1 or x.outputs[0] is None:
            raise ModelError(f"input {x.name!r} needs one output slot, with a shape and a type")
    for x in outputs:
        if len(x.inputs) != 1 or x.outputs:
            raise ModelError(f"output {x.name!r} needs one input slot, and no other")
    if len({(x.kind, x.binding) for x in (*inputs, *outputs)}) < len(inputs) + len(outputs):
        raise ModelError("two of the model's inputs, or two of its outputs, have the same id")
    order = _sorted(layers)

    def trace(given: Mapping[str, Tensor]) -> Traced:
        values: dict[int, list[Tensor]] = {}
        for position in order:
            layer = layers[position]
            with tracing_node(layer.name, layer.kind):
                values[position] = _results(layer, [_read(x, values) for x in layer.inputs], given)
        return {x.name: _read(x.inputs[0], values) for x in outputs}, _inner(layers, values)

    def feeding(output: Instruction) -> Declared | None:
        layer, slot, seen_as = output.inputs[0]
        return seen_as or layers[layer].outputs[slot]

    return Model(
        trace,
        [_described(x.name, x.outputs[0]) for x in inputs],
        [_described(x.name, feeding(x)) for x in outputs],
        nodes=[NodeInfo(x.name, x.kind) for x in layers if x.kind not in _NO_NODES],
    )


def _sorted(layers: Sequence[Instruction]) -> list[int]:
    sources = {i: [source.layer for source in x.inputs] for i, x in enumerate(layers)}
    try:
        return list(TopologicalSorter(sources).static_order())
    except CycleError as error:
        name = layers[error.args[1][0]].name
        raise ModelError(f"layer {name!r} is read before it is made, as in a cycle") from None


def _described(name: str, tensor: Declared | None) -> TensorInfo:
    if tensor is None:
        return TensorInfo(name)
    shape = tensor.shape
    return TensorInfo(name, None if shape is None else [*shape], tensor.dtype, tensor.quantization)


def _read(source: Source, values: Mapping[int, list[Tensor]]) -> Tensor:
    x, seen_as = values[source.layer][source.slot], source.seen_as
    if seen_as is None:
        return x
    return seen_as.label(raw(x).reshape(seen_as.static_shape or x.extents))


def _results(
    layer: Instruction, inputs: Sequence[Tensor], given: Mapping[str, Tensor]
) -> list[Tensor]:
    if layer.kind == "Output":
        return []
    if layer.kind == "Input":
        results, copies = [given[layer.name]], True
    else:
        operator = OPERATORS[layer.kind]
        results, copies = operator(inputs, layer), operator.copies
    if len(results) != len(layer.outputs):
        raise ModelError(f"it needs {len(results)} outputs, but has {len(layer.outputs)}")

    def stored(x: Tensor, out: Declared | None) -> Tensor:
        if out is None:
            return x
        return out.label(out.fit(raw(x))) if copies else out.hold(out.fit(x))

    return list(map(stored, results, layer.outputs))


def _inner(layers: Sequence[Instruction], values: Mapping[int, list[Tensor]]) -> Iterator[Layer]:
    for position, results in values.items():
        name, kind = layers[position].name, layers[position].kind
        for slot, x in enumerate(results if kind not in _NO_NODES else ()):
            yield Layer(name, kind, f"{name}:{slot}" if slot else name, x)
