"""Running graphs with NumPy."""

import itertools
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import numpy as np

from clarinet.errors import DeviceError
from clarinet.ir.loop import all_nodes
from clarinet.ir.primitives import Foreign
from clarinet.ir.types import Array
from clarinet.opencl import KernelRefusedError
from clarinet.runtime.arrays import DeviceArray, Value, memory_of
from clarinet.runtime.device import Device
from clarinet.runtime.fallback import FallbackPolicy
from clarinet.runtime.guards import GuardedGraph, Stage, as_sizes, bind_known
from clarinet.runtime.loaded import Outcome, Targets
from clarinet.runtime.streams import Run
from clarinet.symbolic.environment import Specialization


@dataclass
class ReferenceExecutor:
    """Evaluates each graph as it was traced, and with plain extents.

    So it checks the guards and the passes as well as the kernels. The one pass that it takes is
    `lower_qdq`, without which a QDQ model's sums would not be exact.
    """

    device: Device
    policy: FallbackPolicy
    specialization: Specialization = "exact"

    def compile(self, traced: GuardedGraph) -> "_Evaluation":
        from clarinet.passes import lower_qdq  # Slow to import.

        traced = traced._replace(graph=lower_qdq(traced.graph))
        nodes = all_nodes(traced.graph)
        on_host = {x: x.primitive.reason for x in nodes if isinstance(x.primitive, Foreign)}
        self.policy.admit(on_host)
        reasons = {name: why for node, why in on_host.items() for name in node.names}
        return _Evaluation(traced, self.device, reasons)

    def run_and_download(self, run: Run, inputs: Sequence[Array]) -> list[Array]:
        return [x.numpy() for x in run(inputs, None)]

    def submit(self, run: Run, inputs: Sequence[Value], *, to_host: bool) -> Future[list[Any]]:
        results = run(inputs, None)
        future: Future[list[Any]] = Future()
        future.set_result([x.numpy() for x in results] if to_host else results)
        return future

    def simplify(self, refusal: KernelRefusedError) -> bool:
        return False

    def close(self) -> None:
        pass


class _Evaluation:
    def __init__(self, traced: GuardedGraph, device: Device, on_host: dict[str, str]) -> None:
        self._graph, env, reads, _ = traced
        self._device, self.on_host = device, on_host
        lengths = [x.size for x in self._graph.outputs[:reads]]
        known = itertools.accumulate(lengths, initial=len(env.sizes) - sum(lengths))
        self.stages = [Stage(count, env.formulas(stage)) for stage, count in enumerate(known)]
        self._types = [(x.shape, x.dtype) for x in self._graph.outputs[reads:]]

    def reserve(self, sizes: list[int]) -> None:
        pass

    def output_types(self, binding: object) -> list[tuple[tuple[int, ...], Any]]:
        return self._types

    def repeat(self, inputs: Sequence[Array], sizes: list[int]) -> None:
        return None

    def run(
        self, inputs: Sequence[Value], sizes: list[int], targets: Targets | None = None
    ) -> Outcome | None:
        if bind_known(self.stages, sizes) is None:
            return None
        outputs = self._graph.evaluate_in_turn([np.asarray(x) for x in inputs])
        try:
            for stage, value in zip(self.stages[1:], outputs, strict=False):
                if stage.known_sizes > len(sizes):
                    sizes += as_sizes(value)
                    if stage.bind(sizes) is None:
                        return None
            into = targets(self._types) if targets else {}
            values = list(outputs)
        except MemoryError as error:
            raise DeviceError(f"the host is out of memory: {error}") from None
        for index, target in into.items():
            np.copyto(memory_of(target), values[index])  # type: ignore[arg-type]
        results = [
            into.get(i) or DeviceArray(self._device, x.shape, x.dtype, None, x.copy())
            for i, x in enumerate(values)
        ]
        return results, None
