"""Arm NN's parsers, and the networks that they give."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from clarinet.compat.pyarmnn.errors import as_runtime_errors
from clarinet.compat.pyarmnn.tensors import DTYPES, TensorInfo
from clarinet.compat.pyarmnn.workloads import BindingInfo
from clarinet.errors import InputError, UnsupportedError
from clarinet.frontends.loading import ModelSource, load_model
from clarinet.frontends.model import Model
from clarinet.ir.reads import NotConstantError
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import FLOAT32, Quantization, TensorType


@dataclass
class Network:
    """A model at fixed shapes. A binding is a position among its inputs, or among its outputs."""

    source: ModelSource
    inputs: dict[str, TensorInfo]
    outputs: dict[str, TensorInfo]


@dataclass
class TfLiteParserOptions:
    """They have no effect: shapes are always inferred."""

    m_InferAndValidate: bool = False
    m_StandInLayerForUnsupported: bool = False
    m_AllowExpandedDims: bool = False


class _Parser:
    _network: Network | None = None

    def CreateNetworkFromBinaryFile(
        self, graphFile: str | os.PathLike[str], inputShapes: Mapping[str, Sequence[int]] = {}
    ) -> Network:
        """An extent that may vary is 1, unless `inputShapes` has that input."""
        with as_runtime_errors():
            model, source = load_model(graphFile)
            self._network = Network(source(), *_ends(model, inputShapes))
        return self._network

    def _parsed(self, subgraph: int = 0) -> Network:
        if self._network is None:
            raise RuntimeError("no network has been parsed yet")
        if subgraph != 0:
            raise RuntimeError(f"only subgraph 0 can be run by itself, not {subgraph}")
        return self._network


class ITfLiteParser(_Parser):
    def __init__(self, options: TfLiteParserOptions | None = None) -> None:
        pass

    def GetSubgraphCount(self) -> int:
        """The others are the bodies of the first one's branches and loops."""
        return int(self._network is not None)

    def GetSubgraphInputTensorNames(self, subgraphId: int) -> tuple[str, ...]:
        return tuple(self._parsed(subgraphId).inputs)

    def GetSubgraphOutputTensorNames(self, subgraphId: int) -> tuple[str, ...]:
        return tuple(self._parsed(subgraphId).outputs)

    def GetNetworkInputBindingInfo(self, subgraphId: int, name: str) -> BindingInfo:
        return _binding(self._parsed(subgraphId).inputs, name)

    def GetNetworkOutputBindingInfo(self, subgraphId: int, name: str) -> BindingInfo:
        return _binding(self._parsed(subgraphId).outputs, name)


class IOnnxParser(_Parser):
    def GetNetworkInputBindingInfo(self, name: str) -> BindingInfo:
        return _binding(self._parsed().inputs, name)

    def GetNetworkOutputBindingInfo(self, name: str) -> BindingInfo:
        return _binding(self._parsed().outputs, name)


def _binding(ends: Mapping[str, TensorInfo], name: str) -> BindingInfo:
    if name not in ends:
        raise RuntimeError(f"there is no binding {name!r}, only {', '.join(map(repr, ends))}")
    return list(ends).index(name), TensorInfo(ends[name])


def _ends(
    model: Model, shapes: Mapping[str, Sequence[int]]
) -> tuple[dict[str, TensorInfo], dict[str, TensorInfo]]:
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
        {x.name: _described(x.name, symbols[x.name], x.quantization) for x in model.inputs},
        {name: _described(name, x, x.quantization) for name, x in outputs.items()},
    )


def _described(name: str, x: Tensor, quantization: Quantization | None) -> TensorInfo:
    data_type = next((number for number, dtype in DTYPES.items() if dtype == x.dtype), None)
    if data_type is None:
        raise UnsupportedError(f"{name!r} is {x.dtype}, which Arm NN lacks; use clarinet.Session")
    if quantization is None:
        return TensorInfo(x.extents, data_type)
    return TensorInfo(x.extents, data_type, quantization.scale[0], quantization.zero_point[0])
