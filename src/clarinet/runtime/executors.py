"""Executors: they turn graphs into functions, on an OpenCL device or with NumPy."""

import warnings
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeAlias

import numpy as np

from clarinet.errors import FallbackWarning, UnsupportedError
from clarinet.ir.graph import Graph
from clarinet.ir.node import Node
from clarinet.ir.primitives import Foreign
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import Array
from clarinet.kernels.builder import Emitter, Launch, prelude
from clarinet.kernels.lowering import wants_dot_product, why_unsupported
from clarinet.opencl import Buffer, Hardware, driver_errors
from clarinet.passes import optimize
from clarinet.runtime.arrays import DeviceArray, buffer_of
from clarinet.runtime.device import Device, hardware_of
from clarinet.runtime.memory import plan_memory
from clarinet.runtime.plan import Plan, Region
from clarinet.runtime.schedule import Schedule, schedule

Compiled: TypeAlias = Callable[[Sequence[Array | DeviceArray]], list[DeviceArray]]


class Executor(Protocol):
    def compile(self, graph: Graph, *, variable_extents: bool) -> Compiled: ...

    def close(self) -> None: ...


def executor_for(device: Device, *, fallback: bool) -> Executor:
    hardware, policy = hardware_of(device), FallbackPolicy(fallback)
    return OpenCLExecutor(hardware, policy) if hardware else ReferenceExecutor(device, policy)


class FallbackPolicy:
    """Nothing falls back silently: each node gets one warning, or all get one error."""

    def __init__(self, allowed: bool) -> None:
        self._allowed = allowed
        self._warned: set[str] = set()

    def admit(self, reasons: dict[Node, str]) -> None:
        lines = list(dict.fromkeys(f"node {node.label}: {why}" for node, why in reasons.items()))
        if lines and not self._allowed:
            listed = "".join(f"\n  {line}" for line in lines)
            raise UnsupportedError(
                f"the device cannot run these nodes, and fallback to the host is off:{listed}"
            )
        for line in lines:
            if line not in self._warned:
                self._warned.add(line)
                warnings.warn(f"{line}; it runs on the host", FallbackWarning, stacklevel=2)


@dataclass
class ReferenceExecutor:
    """Evaluates the graph as it was traced, so that it checks the passes as well as the kernels."""

    device: Device
    policy: FallbackPolicy

    def compile(self, graph: Graph, *, variable_extents: bool) -> Compiled:
        self.policy.admit(
            {n: n.primitive.reason for n in graph.nodes if isinstance(n.primitive, Foreign)}
        )

        def run(inputs: Sequence[Array | DeviceArray]) -> list[DeviceArray]:
            values = zip(
                graph.outputs, graph.evaluate([np.asarray(x) for x in inputs]), strict=True
            )
            return [DeviceArray(self.device, x.type, value.copy()) for x, value in values]

        return run

    def close(self) -> None:
        pass


class OpenCLExecutor:
    def __init__(self, hardware: Hardware, policy: FallbackPolicy) -> None:
        self.profile = hardware.profile
        self._hardware = hardware
        self._device = Device(hardware)
        self._context = hardware.open()
        self._policy = policy
        self._pool = self._context.pool()
        # Plans share weights, which live for as long as any of them does.
        self._weights: weakref.WeakValueDictionary[str, Buffer] = weakref.WeakValueDictionary()

    def compile(self, graph: Graph, *, variable_extents: bool) -> Compiled:
        with driver_errors("prepare the model"):
            plan = self.plan(self.schedule(graph, variable_extents=variable_extents))
        types = [x.type for x in graph.outputs]

        def run(inputs: Sequence[Array | DeviceArray]) -> list[DeviceArray]:
            with driver_errors("run the model"):
                sources = [Region(self._on_device(x)) for x in inputs]
                results = [self._pool.allocate(t.size * t.dtype.itemsize) for t in types]
                plan.enqueue(sources, [Region(buffer) for buffer in results])
            return [DeviceArray(self._device, *pair) for pair in zip(types, results, strict=True)]

        return run

    def schedule(self, graph: Graph, *, variable_extents: bool) -> Schedule:
        """The steps for `graph`, with their kernels built."""
        graph = optimize(graph)
        on_host = {
            node: why for node in graph.nodes if (why := why_unsupported(node, self.profile))
        }
        self._policy.admit(on_host)
        profile = self.profile
        if profile.dot_product is None and any(map(wants_dot_product, graph.nodes)):
            profile = replace(profile, dot_product=self._hardware.dot_product)
        while True:
            result = schedule(graph, Emitter(profile, variable_extents), on_host)
            launches = {step.name: step for step in result.steps if isinstance(step, Launch)}
            sources = {name: launch.source for name, launch in launches.items()}
            self._context.programs.require(sources, prelude(profile))
            refused = [
                launch.group_size
                for name, launch in launches.items()
                if launch.group_size > self._context.kernel(name).max_group_size
            ]
            if not refused:
                return result
            profile = replace(profile, max_group_size=min(refused) // 2)

    def plan(self, schedule: Schedule) -> Plan:
        external = {*schedule.inputs, *schedule.outputs}
        memory = plan_memory(schedule.steps, external, self.profile.max_allocation)
        arenas = [self._context.allocate(size) for size in memory.arena_sizes]
        regions = {s: Region(arenas[slot.arena], slot.offset) for s, slot in memory.slots.items()}
        for step in schedule.steps:
            for storage in step.storages:
                if storage.content is not None:
                    regions[storage] = Region(self._uploaded(storage.content))
        return Plan(self._context, schedule, regions, self.profile.flush_interval)

    def close(self) -> None:
        self._pool.close()

    def _uploaded(self, constant: Tensor) -> Buffer:
        buffer = self._weights.get(constant.fingerprint())
        if buffer is None:
            buffer = self._weights[constant.fingerprint()] = self._context.upload(constant.fold())
        return buffer

    def _on_device(self, x: Array | DeviceArray) -> Buffer:
        if isinstance(x, DeviceArray):
            return buffer_of(x)
        buffer = self._pool.allocate(x.nbytes)
        self._context.write(buffer, x)
        return buffer
