"""Running graphs with NumPy."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import numpy as np

from clarinet.errors import DeviceError
from clarinet.ir.graph import Graph
from clarinet.ir.loop import all_nodes
from clarinet.ir.primitives import Foreign
from clarinet.ir.types import Array
from clarinet.opencl import KernelRefusedError
from clarinet.runtime.arrays import DeviceArray, Value, memory_of
from clarinet.runtime.device import Device
from clarinet.runtime.executors.base import Compiled
from clarinet.runtime.executors.fallback import FallbackPolicy
from clarinet.runtime.streams import Recovery, Run


@dataclass
class ReferenceExecutor:
    """Evaluates the graph as it was traced, so that it checks the passes as well as the kernels."""

    device: Device
    policy: FallbackPolicy

    def compile(self, graph: Graph, *, variable_extents: bool) -> Compiled:
        nodes = all_nodes(graph)
        on_host = {x: x.primitive.reason for x in nodes if isinstance(x.primitive, Foreign)}
        self.policy.admit(on_host)

        def run(inputs: Sequence[Value], into: Mapping[int, DeviceArray] = {}) -> list[DeviceArray]:
            try:
                values = graph.evaluate([np.asarray(x) for x in inputs])
            except MemoryError as error:
                raise DeviceError(f"the host is out of memory: {error}") from None
            for index, target in into.items():
                np.copyto(memory_of(target), values[index])  # type: ignore[arg-type]
            return [
                into.get(i) or DeviceArray(self.device, x.shape, x.dtype, None, x.copy())
                for i, x in enumerate(values)
            ]

        return Compiled(run, {name: why for node, why in on_host.items() for name in node.names})

    def download(self, arrays: Sequence[DeviceArray]) -> list[Array]:
        return [x.numpy() for x in arrays]

    def run_and_download(self, run: Run, inputs: Sequence[Array]) -> list[Array]:
        return self.download(run(inputs))

    def submit(
        self, run: Run, inputs: Sequence[Value], *, to_host: bool, recovery: Recovery | None = None
    ) -> Future[list[Any]]:
        results = run(inputs)
        future: Future[list[Any]] = Future()
        future.set_result(self.download(results) if to_host else results)
        return future

    def simplify(self, refusal: KernelRefusedError) -> bool:
        return False

    def close(self) -> None:
        pass
