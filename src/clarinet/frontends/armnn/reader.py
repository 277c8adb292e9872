"""Decoding an `.armnn` file into layers that are the same in all its schemes."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from clarinet.errors import ModelError
from clarinet.frontends.armnn import schema
from clarinet.frontends.armnn.records import Choice, Record, Table, decode
from clarinet.frontends.armnn.tensors import Declared, constant, declared, name_of
from clarinet.frontends.damage import DamageError
from clarinet.ir import limits
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import UINT8, Quantization

_ENDS = "Input", "Output"


class Source(NamedTuple):
    """What an input slot is connected to."""

    layer: int
    """Its position in the file."""
    slot: int
    seen_as: Declared | None
    """Arm NN's optimizer leaves this in place of a reshape."""


@dataclass(frozen=True)
class Instruction:
    """A layer."""

    name: str
    """No other has it."""
    kind: str
    inputs: list[Source]
    outputs: list[Declared | None]
    options: dict[str, Any]
    tensors: dict[str, Tensor]
    """The constants that it holds itself."""
    binding: int | None


def read(content: bytes, label: str) -> list[Instruction]:
    try:
        return _instructions(decode(content, schema.GRAPH))
    except DamageError:
        raise ModelError(f"{label} is an Arm NN model, but it is cut short or damaged") from None


def _instructions(graph: Record) -> list[Instruction]:
    limits.check(len(graph.layers), limits.MOST_NODES, "nodes")
    kinds = [name_of(x.kind, "layer") for x in graph.layers]
    ends = [_present(x.value) for x in graph.layers]
    layers = [_present(x.bound) if k in _ENDS else x for k, x in zip(kinds, ends, strict=True)]
    positions = {_present(x.common).number: i for i, x in enumerate(layers)}
    if len(positions) < len(layers):
        raise DamageError
    has_old_layout = graph.schemes is None or not graph.schemes.weights_layout

    def source(slot: Record) -> Source:
        number, output = _present(slot.source)
        if number not in positions or output >= len(layers[positions[number]].common.outputs):
            raise DamageError
        return Source(
            positions[number], output, declared(slot.info) if slot.is_overridden else None
        )

    return [
        Instruction(
            name,
            kind,
            [source(x) for x in _in_order(layer.common.inputs)],
            [x.info and _output(kind, x.info) for x in _in_order(layer.common.outputs)],
            _options(layer, schema.LAYERS[kind].fields.get("options")),
            _tensors(layer, has_old_layout and kind == "DepthwiseConvolution2d"),
            getattr(layer, "binding", None),
        )
        for name, kind, layer in zip(_names(kinds, layers), kinds, layers, strict=True)
    ]


def _output(kind: str, info: Record) -> Declared:
    found = declared(info)
    if kind == "Softmax" and found.dtype == UINT8:  # Arm NN overrides what is declared here.
        return replace(found, quantization=Quantization(1 / 256))
    return found


def _present(value: Any) -> Any:
    if value is None:
        raise DamageError
    return value


def _in_order(slots: list[Record]) -> list[Record]:
    ordered = sorted(slots, key=lambda x: x.position)
    if any(x.position != i for i, x in enumerate(ordered)):
        raise DamageError
    return ordered


def _names(kinds: list[str], layers: list[Record]) -> list[str]:
    """Arm NN does not insist on names, nor that they differ. The ends have the first choice."""
    taken: dict[str, int] = {}
    for i in sorted(range(len(layers)), key=lambda i: kinds[i] not in _ENDS):
        kind, layer = kinds[i], layers[i]
        name = layer.common.name or f"{kind.lower()}_{layer.binding if kind in _ENDS else i}"
        while name in taken:
            name = f"{name}#{i}"
        taken[name] = i
    return sorted(taken, key=taken.__getitem__)


def _options(layer: Record, table: object) -> dict[str, Any]:
    # Some kinds of layer got their options only in a later release.
    if not isinstance(table, Table) or layer.options is None:
        return {}
    return {
        name: name_of(x, name) if isinstance(table.fields[name], Choice) else _plain(x)
        for name, x in vars(layer.options).items()
    }


def _plain(value: Any) -> Any:
    """Vectors as lists, and vectors of vectors as lists of lists."""
    if isinstance(value, np.ndarray):
        limits.check(value.size, 2 * limits.MOST_AXES, "numbers for a shape or an option")
        return value.tolist()
    if isinstance(value, list):
        return [_plain(row.values) for row in value]
    return _plain(value.origins) if isinstance(value, Record) else value


def _tensors(layer: Record, is_old_depthwise: bool) -> dict[str, Tensor]:
    fields = vars(getattr(layer, "parameters", None) or layer)
    return {
        name: constant(x, is_old_depthwise and name == "weights")
        for name, x in fields.items()
        if isinstance(x, Record) and name not in ("common", "options")
    }
