"""Walking an ONNX graph and calling a layer for each node."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from google.protobuf.message import DecodeError
from onnx import checker, shape_inference
from onnx import onnx_ml_pb2 as messages

import clarinet.frontends.onnx.operators  # noqa: F401  (fills the registry)
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.large_file import LargeFile
from clarinet.frontends.model import Layer, Model, NodeInfo, Traced
from clarinet.frontends.onnx import bfloat16
from clarinet.frontends.onnx.external import ExternalData
from clarinet.frontends.onnx.fallback import host_can_run, on_host
from clarinet.frontends.onnx.functions import Functions, has_standard_body
from clarinet.frontends.onnx.graphs import Body, Decoder, Instruction, check_is_closed, opsets_of
from clarinet.frontends.onnx.old_opsets import upgraded
from clarinet.frontends.onnx.operators.random import keys_of
from clarinet.frontends.onnx.outline import outline
from clarinet.frontends.onnx.outputs import Output
from clarinet.frontends.onnx.registry import Operator, Subgraph, find_operator
from clarinet.frontends.onnx.strings import Strings, on_strings
from clarinet.frontends.onnx.tensors import Reader, describe, describe_input
from clarinet.frontends.tracing import tracing_node
from clarinet.ir import limits
from clarinet.ir.reads import NotConstantError
from clarinet.ir.tensor import Tensor


def from_onnx(
    content: bytes | LargeFile, label: str, open_sibling: Callable[[str], LargeFile]
) -> Model:
    try:
        proto, left_out = _parsed(content)
    except DecodeError:
        raise ModelError(
            f"{label} is not an ONNX or TFLite model, or it is cut short or damaged"
        ) from None
    graph = proto.graph
    if not graph.output or not proto.opset_import:
        raise ModelError(f"{label} is not a whole ONNX model: it declares no outputs or no opset")
    external = ExternalData(open_sibling)
    body = Decoder(opsets_of(proto.opset_import), external).graph(graph, left_out)
    check_is_closed(body)
    interpreter = _Interpreter(Functions(proto, external))
    nodes = interpreter.survey(body)
    texts = {name for name, x in body.initializers.items() if isinstance(x, Strings)}
    inputs = [describe_input(x) for x in graph.input if x.name not in texts]
    declared = _typed_outputs(proto, body)
    outputs = {x.name: Output(x) for x in declared}
    narrow = {x.name for x in inputs if x.type == "tensor(bfloat16)"}

    def trace(given: Mapping[str, Tensor]) -> Traced:
        values: dict[str, Any] = {**body.initializers, **given}
        values |= {name: bfloat16.rounded(x) for name, x in given.items() if name in narrow}
        results: dict[str, Tensor] = {}
        for value, result in zip(declared, interpreter.run(body, values), strict=True):
            results |= outputs[value.name].tensors(result)
        layers = (
            Layer(node.name, node.operator, name, values[name])
            for node in body.instructions
            for name in node.outputs
            if name and isinstance(values.get(name), Tensor)
        )
        return results, layers

    return Model(
        trace,
        [info for info in inputs if info.name not in body.initializers],
        [describe(x) for x in declared],
        [info for info in inputs if info.name in body.initializers],
        variables=keys_of(body.walk()),
        nodes=nodes,
        packings={name: x.packing for name, x in outputs.items() if x.packing},
        metadata={
            "producer_name": proto.producer_name,
            "graph_name": graph.name,
            "graph_description": graph.doc_string,
            "domain": proto.domain,
            "description": proto.doc_string,
            "version": proto.model_version,
            "custom_metadata_map": {entry.key: entry.value for entry in proto.metadata_props},
        },
    )


def _typed_outputs(proto: messages.ModelProto, body: Body) -> Sequence[messages.ValueInfoProto]:
    """An output without a type is taken for a tensor, unless the model makes other values too."""
    has_others = any(isinstance(x, Strings) for x in body.initializers.values()) or any(
        "Sequence" in x.operator or x.operator == "Optional" or x.domain == "ai.onnx.ml"
        for x in body.walk()
    )
    if not has_others or all(x.type.WhichOneof("value") for x in proto.graph.output):
        return proto.graph.output
    try:
        return shape_inference.infer_shapes(proto).graph.output
    except (shape_inference.InferenceError, checker.ValidationError, ValueError) as error:
        raise ModelError(
            f"the outputs' types are not declared, nor can be inferred: {error}"
        ) from None


def _parsed(source: bytes | LargeFile) -> tuple[messages.ModelProto, dict[int, Reader]]:
    """The model, and how to read the initializers whose bytes are left in the file."""
    if isinstance(source, bytes):
        return messages.ModelProto.FromString(source), {}
    with source.mapped() as whole:
        content, weights = outline(whole)
    readers = {i: source.reader(x.start, len(x)) for i, x in weights.items()}
    return messages.ModelProto.FromString(content), readers


class _Interpreter:
    def __init__(self, functions: Functions) -> None:
        self._functions = functions

    def survey(self, body: Body) -> list[NodeInfo]:
        """The model's nodes. Raises one error for all that Clarinet lacks, if the host does too."""
        limits.check(self._expanded_size(body, {}), limits.MOST_NODES, "nodes")
        lacking = {node: list(self._lacking(node)) for node in body.walk()}
        needed = [inner for nodes in lacking.values() for inner in nodes]
        if blocked := next((x for x in needed if x.domain == "com.microsoft.nchwc"), None):
            raise UnsupportedError(
                f"ONNX Runtime saved this model after optimizing it for one CPU: node "
                f"{blocked.name!r} is {blocked.operator}, whose weights are in that CPU's own "
                "layout. Use the original model, or save it again with graph_optimization_level "
                "set to ORT_ENABLE_EXTENDED or lower"
            )
        if not all(map(host_can_run, needed)):
            lines = dict.fromkeys(
                f"\n  node {x.name!r}: {_not_implemented(x)}"
                + ("" if host_can_run(x) else ", nor does ONNX's reference implementation")
                for x in needed
            )
            raise UnsupportedError(f"these nodes cannot run on the device:{''.join(lines)}")
        return [
            NodeInfo(x.name, x.operator, next(map(_not_implemented, lacking.get(x, ())), None))
            for x in body.walk(with_unused=True)
        ]

    def _expanded_size(self, body: Body, known: dict[Hashable, int], depth: int = 0) -> int:
        """Its nodes with those of the functions that they call, without expanding each call."""
        size = len(body.instructions)
        for node in body.instructions:
            if depth == limits.MOST_NESTING:
                raise limits.LimitError(
                    f"node {node.name!r}: {node.operator} is nested more than {depth} deep, "
                    "or a function calls itself"
                )
            size += sum(self._expanded_size(x, known, depth + 1) for x in node.bodies)
            if function := self._functions.local(node):
                if (key := (node.proto.SerializeToString(), depth)) not in known:
                    known[key] = self._expanded_size(function, known, depth + 1)
                size += known[key]
        return size

    def _lacking(self, node: Instruction) -> Iterator[Instruction]:
        if body := self._functions.local(node):
            for inner in body.walk():
                yield from self._lacking(inner)
        elif not find_operator(node.operator, node.opset) and not has_standard_body(node):
            yield node

    def run(self, body: Body, values: dict[str, Any]) -> list[Any]:
        for node in body.instructions:
            with tracing_node(node.name, node.proto.op_type):
                results = self._call(node, values)
            values.update(zip(node.outputs, results, strict=False))
        return [values[value.name] for value in body.outputs]

    def _enter(self, body: Body, around: Mapping[str, Any], *inputs: Any) -> list[Any]:
        if len(inputs) > len(body.inputs):
            raise ModelError(f"its body takes {len(body.inputs)} inputs, but gets {len(inputs)}")
        names = [value.name for value in body.inputs]
        values = dict.fromkeys(names) | {name: around[name] for name in body.captured}
        return self.run(body, values | body.initializers | dict(zip(names, inputs, strict=False)))

    def _call(self, node: Instruction, values: Mapping[str, Any]) -> Sequence[Any]:
        inputs = [values[name] if name else None for name in node.inputs]
        while inputs and inputs[-1] is None:  # A function's caller may have left them out.
            inputs.pop()
        if body := self._functions.local(node):
            return self._expand(node, body, inputs)
        try:
            if operator := find_operator(node.operator, node.opset):
                return self._apply(operator, node, inputs, values)
            if has_standard_body(node):
                return self._expand(node, self._functions.standard(node, inputs), inputs)
            raise UnsupportedError(_not_implemented(node))
        except (NotConstantError, limits.LimitError):
            raise
        except UnsupportedError as error:
            return on_host(node, inputs, reason=str(error))

    def _apply(
        self, operator: Operator, node: Instruction, inputs: list[Any], around: Mapping[str, Any]
    ) -> Sequence[Any]:
        attributes = {
            name: Subgraph(partial(self._enter, x, around), x.inputs, x.outputs)
            if isinstance(x, Body)
            else x
            for name, x in node.attributes.items()
        }
        if "kept" in operator.signature.parameters:
            attributes["kept"] = node.kept
        call = *upgraded(node, inputs, attributes), len(node.outputs)
        if any(isinstance(x, Strings) for x in inputs):
            return on_strings(node.operator, operator, *call)
        results = operator(*call)
        if not node.bodies and node.operator not in ("Cast", "CastLike"):
            bfloat16.pass_on_mark(inputs, results)
        return results

    def _expand(self, node: Instruction, body: Body, inputs: Sequence[Any]) -> list[Any]:
        if len(body.outputs) < sum(map(bool, node.outputs)):
            raise ModelError(f"its function has only {len(body.outputs)} outputs")
        results = iter(self._enter(body, {}, *inputs))
        return [next(results) if name else None for name in node.outputs]


def _not_implemented(node: Instruction) -> str:
    return f"Clarinet does not implement the operator {node.operator}"
