"""Operators that are defined by a body of other operators, in the model or by ONNX itself."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import onnx
from onnx import helper
from onnx import onnx_ml_pb2 as messages

from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.onnx.errors import ONNX_ERRORS
from clarinet.frontends.onnx.external import ExternalData
from clarinet.frontends.onnx.graphs import Body, Decoder, Instruction, check_is_closed, opsets_of
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import DType
from clarinet.symbolic import is_static

ADOPTED = "com.microsoft.CausalConvWithState", "com.microsoft.LinearAttention"
_ADOPTING_OPSET = 29
# Of the attributes that ONNX did not adopt with them.
_OWN_DEFAULTS = {"ndim": 1, "state_channels_last": -1} | dict.fromkeys(
    (
        *("channels_last", "input_channel_offset", "input_channels"),
        *("state_length", "state_update_capacity", "state_window"),
    ),
    0,
)

_Declared: TypeAlias = tuple[DType, list[int | None]]


class Functions:
    def __init__(self, model: messages.ModelProto, external: ExternalData) -> None:
        self._local = {(f.domain, f.name, f.overload): f for f in model.functions}
        self._external = external

    def local(self, node: Instruction) -> Body | None:
        """The body, if the model itself defines this operator."""
        function = self._local.get((node.proto.domain, node.proto.op_type, node.proto.overload))
        if function is not None and "body" not in node.kept:
            node.kept["body"] = self._bound(function, node, function.attribute_proto)
        return None if function is None else node.kept["body"]

    def standard(self, node: Instruction, inputs: Sequence[Tensor | None]) -> Body:
        """The body that ONNX gives the operator, which `has_standard_body`, for these inputs."""
        if not all(isinstance(x, Tensor | None) for x in inputs):
            raise UnsupportedError("its inputs can only be numeric tensors")
        node, types = _as_standard(node), [None if x is None else _declared(x) for x in inputs]
        latest: tuple[object, Body] | None = node.kept.get("standard body")
        if latest is None or latest[0] != types:
            schema = _schema(node)
            defaults = [x.default_value for x in schema.attributes.values() if x.default_value.name]
            body = self._bound(_definition(schema, node, types), node, defaults)
            latest = node.kept["standard body"] = types, body
        return latest[1]

    def _bound(
        self,
        function: messages.FunctionProto,
        node: Instruction,
        defaults: Iterable[messages.AttributeProto],
    ) -> Body:
        """The function's body with the node's attributes, and only the outputs that it takes."""
        if not all(isinstance(x, str) for x in (*function.input, *function.output)):
            raise ModelError(f"the function {node.operator} has a damaged name among its ends")
        copy = messages.FunctionProto()
        copy.CopyFrom(function)
        _substitute(copy.node, {x.name: x for x in (*defaults, *node.proto.attribute)})
        wanted = [inner for inner, outer in zip(copy.output, node.outputs, strict=False) if outer]
        opsets = {**node.opsets, **opsets_of(copy.opset_import)}
        inputs, outputs = (
            [messages.ValueInfoProto(name=x) for x in xs] for xs in (copy.input, wanted)
        )
        body = Decoder(opsets, self._external, node.name).body(copy.node, inputs, outputs, {})
        check_is_closed(body)
        return body


def has_standard_body(node: Instruction) -> bool:
    schema = _schema(_as_standard(node))
    return schema is not None and (schema.has_function or schema.has_context_dependent_function)


def _as_standard(node: Instruction) -> Instruction:
    """The node in ONNX's domain, if ONNX has adopted its operator with all the options it uses."""
    if node.operator not in ADOPTED:
        return node
    proto = messages.NodeProto()
    proto.CopyFrom(node.proto)
    proto.domain = ""
    standard = replace(node, proto=proto, opsets={"": _ADOPTING_OPSET})
    schema = _schema(standard)
    changed = {name for name, x in node.attributes.items() if x != _OWN_DEFAULTS.get(name)}
    return standard if schema and changed.issubset(schema.attributes) else node


def _schema(node: Instruction) -> Any:
    """An `OpSchema`, whose type stubs leave out its functions, or None."""
    try:
        return onnx.defs.get_schema(node.proto.op_type, node.opset, node.domain)
    except onnx.defs.SchemaError:
        return None


def _declared(x: Tensor) -> _Declared:
    """A body for a free axis serves all its sizes."""
    return x.dtype, [int(n) if is_static(n) else None for n in x.extents]


def _definition(
    schema: Any, node: Instruction, inputs: Sequence[_Declared | None]
) -> messages.FunctionProto:
    def version(offered: Sequence[int]) -> int:  # Each says the same with another opset's means.
        return max((n for n in offered if n <= node.opset), default=min(offered))

    if not schema.has_context_dependent_function:
        content = schema.get_function_with_opset_version(version(schema.function_opset_versions))
        return messages.FunctionProto.FromString(content)
    types = [
        messages.TypeProto()
        if x is None
        else helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(x[0]), x[1])
        for x in inputs
    ]
    opset = version(schema.context_dependent_function_opset_versions)
    arguments = node.proto.SerializeToString(), [type.SerializeToString() for type in types]
    try:
        content = schema.get_context_dependent_function_with_opset_version(opset, *arguments)
    except ONNX_ERRORS as error:
        raise ModelError(str(error)) from None
    if not content:
        raise UnsupportedError(f"ONNX does not define {node.operator} for these inputs and options")
    return messages.FunctionProto.FromString(content)


def _substitute(
    nodes: Iterable[messages.NodeProto], given: Mapping[str, messages.AttributeProto]
) -> None:
    """Fill in the attributes that refer to the caller's, and drop those that it leaves out."""
    for node in nodes:
        for position, attribute in reversed(list(enumerate(node.attribute))):
            if not attribute.ref_attr_name:
                _substitute(attribute.g.node, given)
            elif attribute.ref_attr_name in given:
                if not isinstance(name := attribute.name, str):
                    raise ModelError(f"the attribute name {name!r} is damaged")
                attribute.CopyFrom(given[attribute.ref_attr_name])
                attribute.name = name
            else:
                del node.attribute[position]
