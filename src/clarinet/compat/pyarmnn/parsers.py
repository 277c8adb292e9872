"""Arm NN's parsers, and the networks that they give."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from clarinet.compat.pyarmnn.errors import as_runtime_errors
from clarinet.compat.pyarmnn.tensors import DTYPES, TensorInfo
from clarinet.compat.pyarmnn.workloads import BindingInfo
from clarinet.errors import InputError, UnsupportedError
from clarinet.frontends.armnn.interpreter import from_layers
from clarinet.frontends.armnn.reader import read
from clarinet.frontends.loading import ModelSource, armnn_content, load_model
from clarinet.frontends.model import Model
from clarinet.ir.reads import NotConstantError
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import FLOAT32, Quantization, TensorType


class End(NamedTuple):
    name: str
    info: TensorInfo


@dataclass
class Network:
    """A model at fixed shapes, with its inputs and outputs by their bindings."""

    source: ModelSource
    inputs: dict[int, End]
    outputs: dict[int, End]


def deserialized(content: bytes, label: str) -> Network:
    """Only these have bindings of their own. Those of other formats are positions."""
    layers = read(content, label)
    inputs, outputs = _ends(from_layers(layers, label), {})
    ids = {x.name: x.binding for x in layers if x.binding is not None}
    return Network(content, {ids[x.name]: x for x in inputs}, {ids[x.name]: x for x in outputs})


@dataclass
class TfLiteParserOptions:
    """They have no effect: shapes are always inferred."""

    m_InferAndValidate: bool = False
    m_StandInLayerForUnsupported: bool = False
    m_AllowExpandedDims: bool = False


class _Parser:
    _network: Network | None = None

    def _parsed(self, subgraph: int = 0) -> Network:
        if self._network is None:
            raise RuntimeError("no network has been parsed yet")
        if subgraph != 0:
            raise RuntimeError(f"only subgraph 0 can be run by itself, not {subgraph}")
        return self._network


class _ModelParser(_Parser):
    def CreateNetworkFromBinaryFile(
        self, graphFile: str | os.PathLike[str], inputShapes: Mapping[str, Sequence[int]] = {}
    ) -> Network:
        """An extent that may vary is 1, unless `inputShapes` has that input."""
        with as_runtime_errors():
            model, source = load_model(graphFile)
            inputs, outputs = (dict(enumerate(x)) for x in _ends(model, inputShapes))
            self._network = Network(source(), inputs, outputs)
        return self._network


class ITfLiteParser(_ModelParser):
    def __init__(self, options: TfLiteParserOptions | None = None) -> None:
        pass

    def GetSubgraphCount(self) -> int:
        """The others are the bodies of the first one's branches and loops."""
        return int(self._network is not None)

    def GetSubgraphInputTensorNames(self, subgraphId: int) -> tuple[str, ...]:
        return tuple(x.name for x in self._parsed(subgraphId).inputs.values())

    def GetSubgraphOutputTensorNames(self, subgraphId: int) -> tuple[str, ...]:
        return tuple(x.name for x in self._parsed(subgraphId).outputs.values())

    def GetNetworkInputBindingInfo(self, subgraphId: int, name: str) -> BindingInfo:
        return _binding(self._parsed(subgraphId).inputs, name)

    def GetNetworkOutputBindingInfo(self, subgraphId: int, name: str) -> BindingInfo:
        return _binding(self._parsed(subgraphId).outputs, name)


class IOnnxParser(_ModelParser):
    def GetNetworkInputBindingInfo(self, name: str) -> BindingInfo:
        return _binding(self._parsed().inputs, name)

    def GetNetworkOutputBindingInfo(self, name: str) -> BindingInfo:
        return _binding(self._parsed().outputs, name)


class IDeserializer(_Parser):
    def CreateNetworkFromBinary(self, graphFile: str | os.PathLike[str] | bytes) -> Network:
        with as_runtime_errors():
            self._network = deserialized(*armnn_content(graphFile))
        return self._network

    def GetNetworkInputBindingInfo(self, layerId: int, name: str) -> BindingInfo:
        """Arm NN ignores `layerId` too."""
        return _binding(self._parsed().inputs, name)

    def GetNetworkOutputBindingInfo(self, layerId: int, name: str) -> BindingInfo:
        return _binding(self._parsed().outputs, name)


def _binding(ends: Mapping[int, End], name: str) -> BindingInfo:
    for binding, end in ends.items():
        if end.name == name:
            return binding, TensorInfo(end.info)
    names = ", ".join(repr(x.name) for x in ends.values())
    raise RuntimeError(f"there is no binding {name!r}, only {names}")


def _ends(model: Model, shapes: Mapping[str, Sequence[int]]) -> tuple[list[End], list[End]]:
    """Tracing gives the outputs' shapes, which a file need not declare."""
    if unknown := shapes.keys() - {x.name for x in model.inputs}:
        raise InputError(f"the model has no input {unknown.pop()!r}")
    symbols = {}
    for x in model.inputs:
        shape = shapes.get(x.name, [n if isinstance(n, int) else 1 for n in x.shape or ()])
        symbols[x.name] = Tensor(TensorType(tuple(shape), x.dtype or FLOAT32))
    try:
        outputs = model.trace(symbols)
    except NotConstantError:
        raise UnsupportedError(
            "the model's shapes depend on its data, which bindings cannot; use clarinet.Session"
        ) from None
    return (
        [End(x.name, _described(x.name, symbols[x.name], x.quantization)) for x in model.inputs],
        [End(name, _described(name, x, x.quantization)) for name, x in outputs.items()],
    )


def _described(name: str, x: Tensor, quantization: Quantization | None) -> TensorInfo:
    data_type = next((number for number, dtype in DTYPES.items() if dtype == x.dtype), None)
    if data_type is None:
        raise UnsupportedError(f"{name!r} is {x.dtype}, which Arm NN lacks; use clarinet.Session")
    if quantization is None:
        return TensorInfo(x.extents, data_type)
    return TensorInfo(x.extents, data_type, quantization.scale[0], quantization.zero_point[0])
