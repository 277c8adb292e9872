"""Decoding a TFLite flatbuffer into plain objects."""

import functools
import re
from dataclasses import dataclass
from typing import Any, NoReturn

import tflite

from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.damage import DamageError
from clarinet.frontends.tflite.flatbuffer import (
    Table,
    Unnamed,
    check_indices,
    names_of,
    span,
)
from clarinet.frontends.tflite.tensors import Declared, read_tensors

_OPTIONS, _MORE_OPTIONS = names_of(tflite.BuiltinOptions), names_of(tflite.BuiltinOptions2)
_NOT_A_FIELD = re.compile(r"[^A-Z]|Init$|GetRootAs|.*(BufferHasIdentifier|Length|IsNone|AsNumpy)$")

# What the schema has gained since the `tflite` package was generated from it.
_OPERATORS = names_of(tflite.BuiltinOperator) | {209: "STABLEHLO_CASE"}
_CASE_OPTIONS = 23
_QUANT_SPEC_SLOT = 5
_BUILTIN_CODE_SLOT = 3


class Options(dict[str, Any]):
    """An operator's options, named as in TFLite's schema."""

    def __missing__(self, name: str) -> NoReturn:
        raise ModelError(f"its option {name!r} is missing")


@dataclass(frozen=True)
class Instruction:
    """An operator. Tensors are given by their index, with -1 for one that is left out."""

    name: str
    inputs: list[int]
    outputs: list[int]
    intermediates: list[int]
    options: Options
    custom_options: bytes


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
        model = Table.root(tflite.Model, content)
        names = [_operator_name(code) for code in model.tables("OperatorCodes")]
        buffers = model.tables("Buffers")
        subgraphs = [_subgraph(x, names, buffers, content) for x in model.tables("Subgraphs")]
        signatures = {
            x.text("SignatureKey"): _signature(x, subgraphs) for x in model.tables("SignatureDefs")
        }
    except DamageError:
        raise ModelError(f"{label} is a TFLite model, but it is cut short or damaged") from None
    if not subgraphs:
        raise ModelError(f"{label} is a TFLite model with no graph in it")
    return subgraphs, signatures


def _operator_name(code: Table) -> str:
    # A writer may fill in either field, and the newer one's accessor gives the older below 127.
    number = max(code.int32_slot(_BUILTIN_CODE_SLOT), code["DeprecatedBuiltinCode"])
    name = _OPERATORS.get(number, f"builtin {number}")
    return code.text("CustomCode") or name if name == "CUSTOM" else name


def _signature(table: Table, subgraphs: list[Subgraph]) -> Signature:
    inputs, outputs = (
        {entry.text("Name"): entry["TensorIndex"] for entry in table.tables(field)}
        for field in ("Inputs", "Outputs")
    )
    check_indices([index := table["SubgraphIndex"]], len(subgraphs))
    check_indices([*inputs.values(), *outputs.values()], len(subgraphs[index].tensors))
    return Signature(index, inputs, outputs)


def _subgraph(graph: Table, names: list[str], buffers: list[Table], content: bytes) -> Subgraph:
    tensors = read_tensors(graph.tables("Tensors"), buffers, content)
    instructions = [_instruction(x, names, content) for x in graph.tables("Operators")]
    inputs, outputs = graph.numbers("Inputs"), graph.numbers("Outputs")
    check_indices([*inputs, *outputs], len(tensors))
    for x in instructions:
        given = [index for index in x.inputs if index != -1]
        check_indices([*given, *x.outputs, *x.intermediates], len(tensors))
    return Subgraph(tensors, instructions, inputs, outputs)


def _instruction(operator: Table, names: list[str], content: bytes) -> Instruction:
    check_indices([index := operator["OpcodeIndex"]], len(names))
    custom = operator.array("CustomOptions")
    if (offset := operator["LargeCustomOptionsOffset"]) > 1:
        custom = span(content, offset, operator["LargeCustomOptionsSize"])
    inputs, outputs, intermediates = map(operator.numbers, ("Inputs", "Outputs", "Intermediates"))
    return Instruction(
        names[index], inputs, outputs, intermediates, _options(operator), custom.tobytes()
    )


def _options(operator: Table) -> Options:
    field, kind = "BuiltinOptions", _OPTIONS.get(operator["BuiltinOptionsType"], "NONE")
    if kind == "NONE":  # The first union of tables is full, so newer operators use a second.
        field, number = "BuiltinOptions2", operator["BuiltinOptions2Type"]
        if number == _CASE_OPTIONS and (table := operator.union(field, Unnamed)):
            return Options(branch_subgraph_indices=table.int32_vector_slot(0))
        kind = _MORE_OPTIONS.get(number, kind)
    if kind == "NONE" or (table := operator.union(field, getattr(tflite, kind))) is None:
        return Options()
    if kind == "FullyConnectedOptions" and table.slot_length(_QUANT_SPEC_SLOT):
        raise UnsupportedError("FULLY_CONNECTED with a quant_spec is not supported")
    return Options(
        (name, table.numbers(accessor) if is_vector else table[accessor])
        for name, accessor, is_vector in _fields(kind)
    )


@functools.cache
def _fields(kind: str) -> list[tuple[str, str, bool]]:
    """For each field of a table: its name in the schema, its accessor, and if it is a vector."""
    accessors = vars(getattr(tflite, kind))
    return [
        (re.sub(r"(?<!^)(?=[A-Z])", "_", x).lower(), x, f"{x}AsNumpy" in accessors)
        for x in accessors
        if not _NOT_A_FIELD.match(x)
    ]
