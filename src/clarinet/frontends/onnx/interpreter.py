"""Walking an ONNX graph and calling a layer for each node."""

import graphlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError

import clarinet.frontends.onnx.operators  # noqa: F401  (fills the registry)
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.model import Model, tracing_node
from clarinet.frontends.onnx.fallback import on_host
from clarinet.frontends.onnx.qdq import on_integers
from clarinet.frontends.onnx.registry import find_operator
from clarinet.frontends.onnx.tensors import describe, stored_tensor
from clarinet.ir.tensor import NotConstantError, Tensor


def from_onnx(content: bytes, label: str, find_sibling: Callable[[str], Path]) -> Model:
    try:
        proto = onnx.ModelProto.FromString(content)
    except DecodeError:
        raise ModelError(
            f"{label} is not an ONNX or TFLite model, or it is cut short or damaged"
        ) from None
    graph = proto.graph
    if not graph.output or not proto.opset_import:
        raise ModelError(f"{label} is not a whole ONNX model: it declares no outputs or no opset")
    interpreter = _Interpreter(proto, find_sibling)
    inputs = [describe(value) for value in graph.input]
    return Model(
        interpreter.trace,
        [info for info in inputs if info.name not in interpreter.initializers],
        [describe(value) for value in graph.output],
        [info for info in inputs if info.name in interpreter.initializers],
    )


@dataclass(frozen=True)
class _Instruction:
    """A node, decoded once for all traces."""

    proto: onnx.NodeProto
    name: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]


class _Interpreter:
    def __init__(self, proto: onnx.ModelProto, find_sibling: Callable[[str], Path]) -> None:
        self._find_sibling = find_sibling
        self._opsets = {_domain(entry.domain): entry.version for entry in proto.opset_import}
        graph = proto.graph
        if graph.sparse_initializer:
            raise UnsupportedError("sparse initializers are not supported")
        self.initializers = {t.name: stored_tensor(t, find_sibling) for t in graph.initializer}
        self._outputs = [value.name for value in graph.output]
        given = {"", *self.initializers, *(value.name for value in graph.input)}
        self._instructions = _in_order([self._decode(n) for n in graph.node], given, self._outputs)

    def trace(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        values = {**self.initializers, **inputs}
        for node in self._instructions:
            with tracing_node(node.name, node.proto.op_type):
                results = self._call(node, [values[x] if x else None for x in node.inputs])
            values.update(zip(node.outputs, results, strict=False))
        return {name: values[name] for name in self._outputs}

    def _call(self, node: _Instruction, inputs: Sequence[Tensor | None]) -> Sequence[Tensor]:
        domain = _domain(node.proto.domain)
        try:
            operator = find_operator(domain, node.proto.op_type, self._opsets.get(domain, 0))
            call = inputs, node.attributes, len(node.outputs)
            return on_integers(node.proto.op_type, operator, *call) or operator(*call)
        except NotConstantError:
            raise
        except UnsupportedError as error:
            return on_host(node.proto, inputs, self._opsets, reason=str(error))

    def _decode(self, node: onnx.NodeProto) -> _Instruction:
        inputs, outputs = _trimmed(node.input), _trimmed(node.output)
        attributes = {}
        for attribute in node.attribute:
            value = onnx.helper.get_attribute_value(attribute)
            if isinstance(value, onnx.TensorProto):
                value = stored_tensor(value, self._find_sibling)
            attributes[attribute.name] = (
                value.decode(errors="replace") if isinstance(value, bytes) else value
            )
        name = node.name or next(filter(None, outputs), node.op_type)
        return _Instruction(node, name, inputs, outputs, attributes)


def _in_order(nodes: list[_Instruction], given: set[str], outputs: list[str]) -> list[_Instruction]:
    """The nodes that the outputs need, producers first. Not every exporter sorts them."""
    producer = {name: index for index, node in enumerate(nodes) for name in node.outputs if name}

    def producers(names: list[str]) -> list[int]:
        if missing := [name for name in names if name not in given and name not in producer]:
            raise ModelError(f"the model uses {missing[0]!r}, but nothing in it has that name")
        return [producer[name] for name in names if name in producer]

    needs: dict[int, list[int]] = {}
    pending = producers(outputs)
    while pending:
        if (index := pending.pop()) not in needs:
            needs[index] = producers(nodes[index].inputs)
            pending += needs[index]
    try:
        return [nodes[index] for index in graphlib.TopologicalSorter(needs).static_order()]
    except graphlib.CycleError as error:
        name = nodes[error.args[1][0]].name
        raise ModelError(f"node {name!r} depends on its own output") from None


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _trimmed(names: Sequence[str]) -> list[str]:
    """An empty name marks an optional input or output that is left out."""
    kept = list(names)
    while kept and not kept[-1]:
        kept.pop()
    return kept
