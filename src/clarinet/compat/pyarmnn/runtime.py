"""Optimizing a network, loading it, and running it."""

import itertools
import json
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from clarinet import tools
from clarinet.compat import routing
from clarinet.compat.pyarmnn.errors import as_runtime_errors
from clarinet.compat.pyarmnn.network import INetwork
from clarinet.compat.pyarmnn.options import (
    DEVICE_KINDS,
    BackendId,
    CreationOptions,
    IDeviceSpec,
    INetworkProperties,
    OptimizerOptions,
    tuning_keywords,
)
from clarinet.compat.pyarmnn.parsers import End, Network, deserialized
from clarinet.compat.pyarmnn.profiling import IProfiler, note_inference
from clarinet.compat.pyarmnn.serializing import serialized
from clarinet.compat.pyarmnn.tensors import DataType_Boolean, Tensor, TensorInfo, shaped
from clarinet.compat.pyarmnn.workloads import Bound
from clarinet.ir.types import Array
from clarinet.session import Session
from clarinet.session.layers import LayerOutput
from clarinet.tools.files import write_file


@dataclass(frozen=True)
class IOptimizedNetwork:
    _network: Network
    _backend: str
    _options: OptimizerOptions

    def SerializeToDot(self, fileName: str | os.PathLike[str]) -> None:
        """CpuRef optimizes nothing, so for it this is the graph of the best OpenCL device."""
        keywords = self._keywords() | ({"device": "auto"} if self._backend == "CpuRef" else {})
        with as_runtime_errors():
            found = tools.inspect(self._network.source, self._zeros(), **keywords)
            write_file(fileName, found.to_dot())

    def _keywords(self) -> dict[str, Any]:
        precision = "fp16" if self._options.m_ReduceFp32ToFp16 else "fp32"
        return {"device": DEVICE_KINDS[self._backend], "precision": precision}

    def _zeros(self) -> dict[str, Array]:
        return {name: shaped(Tensor(info)) for name, info in self._network.inputs.values()}


def Optimize(
    network: INetwork | Network,
    backendPreferences: Sequence[BackendId | str],
    deviceSpec: IDeviceSpec,
    options: OptimizerOptions | None = None,
) -> tuple[IOptimizedNetwork, tuple[str, ...]]:
    """The whole network goes to the first back end that is there. It compiles when it is loaded."""
    options = replace(options or OptimizerOptions())
    if options.m_ReduceFp32ToBf16:
        raise RuntimeError("bfloat16 is not available; use m_ReduceFp32ToFp16")
    present = [str(x) for x in deviceSpec.GetSupportedBackends()]
    wanted = [str(x) for x in backendPreferences]
    backend = next((name for name in wanted if name in present), None)
    if backend is None:
        raise RuntimeError(f"none of the back ends {wanted} is here; there are {present}")
    skipped = wanted[: wanted.index(backend)]
    messages = tuple(f"WARNING: there is no device for {x}; using {backend}" for x in skipped)
    if isinstance(network, INetwork):
        with as_runtime_errors():
            network = deserialized(serialized(network), "the network")
    return IOptimizedNetwork(network, backend, options), messages


class _Loaded(NamedTuple):
    optimized: IOptimizedNetwork
    session: Session
    profiler: IProfiler


class IRuntime:
    def __init__(self, options: CreationOptions | None = None) -> None:
        self._backend_options = list(options.m_BackendOptions) if options else []
        self._loaded: dict[int, _Loaded] = {}
        self._ids = itertools.count()

    def GetDeviceSpec(self) -> IDeviceSpec:
        return IDeviceSpec()

    def LoadNetwork(
        self, network: IOptimizedNetwork, networkProperties: INetworkProperties | None = None
    ) -> tuple[int, str]:
        groups = [*self._backend_options, *network._options.m_ModelOptions]
        tuning, warnings = tuning_keywords(groups, network._backend)
        with as_runtime_errors():
            options = routing.options_for(network._keywords() | tuning)
            session = Session(network._network.source, **options)
            session.prepare(network._zeros())
        routing.announce(network._network.source, session.device.name)
        self._loaded[number := next(self._ids)] = _Loaded(
            network, session, IProfiler(network._backend)
        )
        return number, "\n".join(warnings)

    def UnloadNetwork(self, networkId: int) -> None:
        self._find(networkId).session.close()
        del self._loaded[networkId]

    def GetInputTensorInfo(self, networkId: int, layerId: int) -> TensorInfo:
        ends = self._find(networkId).optimized._network.inputs
        return TensorInfo(_end(ends, layerId).info)

    def GetOutputTensorInfo(self, networkId: int, layerId: int) -> TensorInfo:
        ends = self._find(networkId).optimized._network.outputs
        return TensorInfo(_end(ends, layerId).info)

    def GetProfiler(self, networkId: int) -> IProfiler:
        return self._find(networkId).profiler

    def EnqueueWorkload(
        self, networkId: int, inputTensors: Sequence[Bound], outputTensors: Sequence[Bound]
    ) -> None:
        """Runs the network, and leaves the results in `outputTensors`."""
        optimized, session, profiler = self._find(networkId)
        network, start = optimized._network, time.perf_counter()
        feed, out = _arrays(network.inputs, inputTensors), _arrays(network.outputs, outputTensors)
        with as_runtime_errors():
            session.run(None, feed, out=out, debug=_print if optimized._options.m_Debug else None)
        if profiler.IsProfilingEnabled():
            microseconds = (time.perf_counter() - start) * 1e6
            kept = {name: x.copy() for name, x in feed.items()}
            has_kernels = session.device.kind != "reference"
            note_inference(
                profiler,
                microseconds,
                lambda: tools.profile(session, kept) if has_kernels else None,
            )

    def _find(self, number: int) -> _Loaded:
        if number not in self._loaded:
            raise RuntimeError(f"no network is loaded under the id {number}")
        return self._loaded[number]


def _end(ends: dict[int, End], binding: int) -> End:
    if binding not in ends:
        raise RuntimeError(f"the network has no binding {binding}")
    return ends[binding]


def _arrays(ends: dict[int, End], bound: Sequence[Bound]) -> dict[str, Array]:
    """pyarmnn's tensors cannot hold booleans, so scripts bind bytes in their place."""
    arrays = {}
    for binding, tensor in bound:
        (name, info), x = _end(ends, binding), shaped(tensor)
        are_flags = info.GetDataType() == DataType_Boolean and x.itemsize == 1
        arrays[name] = x.view(bool) if are_flags else x
    return arrays


def _print(layer: LayerOutput) -> None:
    x = layer.array
    extremes = {"min": x.min().item(), "max": x.max().item()} if x.size else {}
    print(json.dumps({"layerName": layer.node, "shape": x.shape, **extremes}))
