"""Decoding a TFLite flatbuffer into plain objects."""

import re
import struct
from dataclasses import dataclass
from typing import Any

import tflite
from flatbuffers import flexbuffers

from clarinet.errors import ModelError
from clarinet.frontends.tflite.tensors import Declared, names_of, read_tensor
from clarinet.ir.limits import MOST_NODES

_OPERATORS, _OPTIONS = names_of(tflite.BuiltinOperator), names_of(tflite.BuiltinOptions)
_MORE_OPTIONS = names_of(tflite.BuiltinOptions2)
# What the generated accessors raise on offsets and lengths that lead nowhere.
_SIGNS_OF_DAMAGE = (struct.error, ArithmeticError, LookupError, TypeError, ValueError)
_NOT_A_FIELD = re.compile(r"[^A-Z]|Init$|GetRootAs|.*(BufferHasIdentifier|Length|IsNone|AsNumpy)$")


@dataclass(frozen=True)
class Instruction:
    """An operator. Tensors are given by their index, with -1 for one that is left out."""

    name: str
    inputs: list[int]
    outputs: list[int]
    intermediates: list[int]
    options: dict[str, Any]


@dataclass(frozen=True)
class Subgraph:
    tensors: list[Declared]
    instructions: list[Instruction]
    inputs: list[int]
    outputs: list[int]


@dataclass(frozen=True)
class Signature:
    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


def read(content: bytes, label: str) -> tuple[list[Subgraph], dict[str, Signature]]:
    try:
        model = tflite.Model.GetRootAs(content)
        subgraphs = [_subgraph(model, graph, content) for graph in _items(model, "Subgraphs")]
        signatures = {
            (x.SignatureKey() or b"").decode(): _signature(x)
            for x in _items(model, "SignatureDefs")
        }
        for signature in signatures.values():
            ends = [*signature.inputs.values(), *signature.outputs.values()]
            _check_indices(ends, len(subgraphs[signature.subgraph].tensors))
    except _SIGNS_OF_DAMAGE:
        raise ModelError(f"{label} is a TFLite model, but it is cut short or damaged") from None
    if not subgraphs:
        raise ModelError(f"{label} is a TFLite model with no graph in it")
    return subgraphs, signatures


def _items(table: Any, field: str) -> list[Any]:
    if (length := getattr(table, f"{field}Length")()) > min(len(table._tab.Bytes), MOST_NODES):
        raise IndexError
    return [getattr(table, field)(i) for i in range(length)]


def _signature(table: Any) -> Signature:
    inputs, outputs = (
        {entry.Name().decode(): entry.TensorIndex() for entry in _items(table, field)}
        for field in ("Inputs", "Outputs")
    )
    return Signature(table.SubgraphIndex(), inputs, outputs)


def _subgraph(model: Any, graph: Any, content: bytes) -> Subgraph:
    tensors = [read_tensor(model, tensor, content) for tensor in _items(graph, "Tensors")]
    instructions = [_instruction(model, operator) for operator in _items(graph, "Operators")]
    inputs, outputs = _items(graph, "Inputs"), _items(graph, "Outputs")
    _check_indices([*inputs, *outputs], len(tensors))
    for x in instructions:
        _check_indices(
            [*(i for i in x.inputs if i != -1), *x.outputs, *x.intermediates], len(tensors)
        )
    return Subgraph(tensors, instructions, inputs, outputs)


def _check_indices(indices: list[int], count: int) -> None:
    if not all(0 <= index < count for index in indices):
        raise IndexError


def _instruction(model: Any, operator: Any) -> Instruction:
    _check_indices([operator.OpcodeIndex()], model.OperatorCodesLength())
    code = model.OperatorCodes(operator.OpcodeIndex())
    number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
    name = _OPERATORS.get(number, f"builtin {number}")
    if name == "CUSTOM":
        name = code.CustomCode().decode(errors="replace")
        options = {"custom_options": bytes(_items(operator, "CustomOptions"))}
    else:
        options = _options(operator)
    inputs, outputs = _items(operator, "Inputs"), _items(operator, "Outputs")
    return Instruction(name, inputs, outputs, _items(operator, "Intermediates"), options)


def _options(operator: Any) -> dict[str, Any]:
    """The fields of the operator's table of options, named as in TFLite's schema."""
    table, kind = operator.BuiltinOptions(), _OPTIONS.get(operator.BuiltinOptionsType(), "NONE")
    if kind == "NONE":  # The first union of tables is full, so newer operators use a second.
        table, kind = (
            operator.BuiltinOptions2(),
            _MORE_OPTIONS.get(operator.BuiltinOptions2Type(), kind),
        )
    if table is None or kind == "NONE":
        return {}
    options = getattr(tflite, kind)()
    options.Init(table.Bytes, table.Pos)
    return {
        re.sub(r"(?<!^)(?=[A-Z])", "_", field).lower(): (
            _items(options, field)
            if hasattr(options, f"{field}Length")
            else getattr(options, field)()
        )
        for field in vars(type(options))
        if not _NOT_A_FIELD.match(field)
    }


def read_flexbuffer(content: bytes) -> dict[str, Any]:
    """The options of a custom operator."""
    try:
        return dict(flexbuffers.Loads(content))
    except _SIGNS_OF_DAMAGE:
        raise ModelError("its options are damaged") from None
