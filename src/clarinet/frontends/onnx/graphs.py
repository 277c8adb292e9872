"""ONNX's graphs and functions, decoded once for all traces."""

import graphlib
from collections.abc import Iterable, Iterator, Mapping, MutableSequence, Sequence
from dataclasses import dataclass, field
from typing import Any

from onnx import onnx_ml_pb2 as messages

from clarinet.errors import ModelError
from clarinet.frontends.onnx.external import ExternalData
from clarinet.frontends.onnx.strings import Strings
from clarinet.frontends.onnx.tensors import Reader, sparse_tensor, stored_value
from clarinet.ir.tensor import Tensor

_SHORT_FIELDS = {
    "FLOAT": "f",
    "INT": "i",
    "STRING": "s",
    "TENSOR": "t",
    "GRAPH": "g",
    "TYPE_PROTO": "tp",
}
# The field that has the value of each type of attribute.
_FIELDS = {
    number: _SHORT_FIELDS.get(name, name.lower())
    for name, number in messages.AttributeProto.AttributeType.items()
    if number
}


@dataclass(frozen=True, eq=False)
class Instruction:
    """A node. An attribute that is a graph has become a `Body`."""

    proto: messages.NodeProto
    name: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]
    opsets: Mapping[str, int]
    kept: dict[str, Any] = field(default_factory=dict)
    """What its operator keeps from one trace to the next."""

    @property
    def domain(self) -> str:
        return _domain(self.proto.domain)

    @property
    def opset(self) -> int:
        return self.opsets.get(self.domain, 0)

    @property
    def operator(self) -> str:
        return f"{self.domain}.{self.proto.op_type}" if self.domain else self.proto.op_type

    @property
    def bodies(self) -> list["Body"]:
        return [value for value in self.attributes.values() if isinstance(value, Body)]

    @property
    def reads(self) -> list[str]:
        return [*self.inputs, *(name for body in self.bodies for name in body.captured)]


@dataclass(frozen=True, eq=False)
class Body:
    inputs: Sequence[messages.ValueInfoProto]
    outputs: Sequence[messages.ValueInfoProto]
    initializers: dict[str, Tensor | Strings]
    instructions: list[Instruction]
    """Those that the outputs need, producers first."""
    captured: list[str]
    """The names that it takes from the graphs around it."""
    unused: list[Instruction]

    def walk(self, *, with_unused: bool = False) -> Iterator[Instruction]:
        for instruction in [*self.instructions, *(self.unused if with_unused else ())]:
            yield instruction
            for body in instruction.bodies:
                yield from body.walk(with_unused=with_unused)


@dataclass(frozen=True)
class Decoder:
    opsets: Mapping[str, int]
    external: ExternalData
    caller: str = ""
    """Within a function, the node that calls it, whose name all of its nodes go by."""

    def graph(self, graph: messages.GraphProto, left_out: Mapping[int, Reader] = {}) -> Body:
        """`left_out` reads the bytes of the initializers, by position, that `graph` lacks."""
        initializers = {
            tensor.name: stored_value(tensor, self.external, left_out.get(position))
            for position, tensor in enumerate(graph.initializer)
        }
        for sparse in graph.sparse_initializer:
            initializers[sparse.values.name] = sparse_tensor(sparse, self.external)
        return self.body(graph.node, graph.input, graph.output, initializers)

    def body(
        self,
        nodes: Iterable[messages.NodeProto],
        inputs: Sequence[messages.ValueInfoProto],
        outputs: Sequence[messages.ValueInfoProto],
        initializers: dict[str, Tensor | Strings],
    ) -> Body:
        if not all(value.name for value in outputs):
            raise ModelError("an output of a graph or function has no name")
        decoded, results = [self._node(node) for node in nodes], [value.name for value in outputs]
        needed = _in_order(decoded, results)
        given = [value.name for value in inputs]
        defined = {"", *given, *initializers, *(name for x in needed for name in x.outputs)}
        read = dict.fromkeys([*(name for x in needed for name in x.reads), *results])
        captured = [name for name in read if name not in defined]
        kept = set(needed)
        unused = [x for x in decoded if x not in kept]
        return Body(inputs, outputs, initializers, needed, captured, unused)

    def _node(self, node: messages.NodeProto) -> Instruction:
        inputs, outputs = _trimmed(node.input), _trimmed(node.output)
        attributes = {x.name: self._attribute(x) for x in node.attribute}
        name = self.caller or node.name or next(filter(None, outputs), node.op_type)
        # Protobuf gives bytes for a name that is not UTF-8.
        if not all(isinstance(x, str) for x in (node.op_type, node.domain, *attributes)):
            raise ModelError(f"node {name!r} has a damaged name for its operator or an attribute")
        return Instruction(node, name, inputs, outputs, attributes, self.opsets)

    def _attribute(self, attribute: messages.AttributeProto) -> Any:
        if attribute.ref_attr_name:
            raise ModelError(
                f"the attribute {attribute.name!r} refers to another, outside a function"
            )
        if (field := _FIELDS.get(attribute.type)) is None:
            return None
        value = getattr(attribute, field)
        if isinstance(value, MutableSequence):
            return list(value)
        if isinstance(value, messages.TensorProto):
            return stored_value(value, self.external)
        if isinstance(value, messages.GraphProto):
            return self.graph(value)
        return value.decode(errors="replace") if isinstance(value, bytes) else value


def opsets_of(imports: Iterable[messages.OperatorSetIdProto]) -> dict[str, int]:
    opsets = {_domain(entry.domain): entry.version for entry in imports}
    for domain, version in opsets.items():
        if not isinstance(domain, str) or not 0 <= version < 2**31:
            raise ModelError(f"there is no opset {version} of the domain {domain or 'ai.onnx'!r}")
    return opsets


def check_is_closed(body: Body) -> None:
    if body.captured:
        raise ModelError(f"the model uses {body.captured[0]!r}, but nothing in it has that name")


def _in_order(nodes: list[Instruction], outputs: list[str]) -> list[Instruction]:
    """Not every exporter sorts them."""
    producer: dict[str, int] = {}
    for index, node in enumerate(nodes):
        for name in filter(None, node.outputs):
            if producer.setdefault(name, index) != index:
                raise ModelError(f"two nodes make the tensor {name!r}")

    def producers(names: list[str]) -> list[int]:
        return [producer[name] for name in names if name in producer]

    needs: dict[int, list[int]] = {}
    pending = producers(outputs)
    while pending:
        if (index := pending.pop()) not in needs:
            needs[index] = producers(nodes[index].reads)
            pending += needs[index]
    if all(earlier < index for index in needs for earlier in needs[index]):
        return [nodes[index] for index in sorted(needs)]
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
