"""Executors: they turn graphs into functions, on an OpenCL device or with NumPy."""

import functools
import threading
import warnings
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from clarinet.errors import FallbackWarning, UnsupportedError
from clarinet.ir.graph import Graph
from clarinet.ir.loop import all_nodes
from clarinet.ir.node import Node
from clarinet.ir.primitives import Foreign
from clarinet.ir.types import Array
from clarinet.kernels.builder import Emitter, Launch
from clarinet.kernels.lowering import wants_dot_product, wants_tensor_cores, why_unsupported
from clarinet.kernels.relay import Relays
from clarinet.opencl import Buffer, Context, Hardware, driver_errors
from clarinet.passes import optimize
from clarinet.runtime.arrays import DeviceArray, Value, buffer_of, download, memory_of
from clarinet.runtime.device import Device, hardware_of
from clarinet.runtime.plan import Plan, Region
from clarinet.runtime.planner import Planner
from clarinet.runtime.schedule import EmitUnit, HostStep, Schedule, schedule
from clarinet.runtime.streams import Run, Stream
from clarinet.runtime.tuning import Level, Task, Tuner

_RUNNING = driver_errors("run the model")
# Kernels may read bytes as words.
_LEAST_ALIGNMENT = 8


class RunInto(Protocol):
    def __call__(
        self, inputs: Sequence[Value], into: Mapping[int, DeviceArray] = ..., /
    ) -> list[DeviceArray]:
        """`into` has the arrays that some outputs are to be written to, by their positions."""


@dataclass(frozen=True)
class Compiled:
    run: RunInto
    on_host: Mapping[str, str]
    """Why, for each of the model's nodes that runs on the host."""


class Executor(Protocol):
    def compile(self, graph: Graph, *, variable_extents: bool) -> Compiled: ...

    def download(self, arrays: Sequence[DeviceArray]) -> list[Array]:
        """The values of results that nobody else holds."""

    def run_and_download(self, run: Run, inputs: Sequence[Array]) -> list[Array]: ...

    def submit(self, run: Run, inputs: Sequence[Value], *, to_host: bool) -> Future[list[Any]]:
        """Call `run`, and give its results without waiting for the device."""

    def close(self) -> None: ...


def executor_for(
    device: Device, policy: "FallbackPolicy", tuning: Level, tuning_file: Path | None
) -> Executor:
    if hardware := hardware_of(device):
        return OpenCLExecutor(hardware, policy, tuning, tuning_file)
    return ReferenceExecutor(device, policy)


class FallbackPolicy:
    """Nothing falls back silently: each node gets one warning, or all get one error."""

    def __init__(self, allowed: bool, lacking: Iterable[tuple[str, str]] = ()) -> None:
        """`lacking` has the nodes that are known to need the host, and why, for that error."""
        self._allowed = allowed
        self._lacking = [f"node {name!r}: {why}" for name, why in lacking]
        self._warned: set[str] = set()

    def admit(self, reasons: dict[Node, str]) -> None:
        lines = list(dict.fromkeys(f"node {node.label}: {why}" for node, why in reasons.items()))
        if lines and not self._allowed:
            listed = "".join(f"\n  {line}" for line in dict.fromkeys(lines + self._lacking))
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
        nodes = all_nodes(graph)
        on_host = {x: x.primitive.reason for x in nodes if isinstance(x.primitive, Foreign)}
        self.policy.admit(on_host)

        def run(inputs: Sequence[Value], into: Mapping[int, DeviceArray] = {}) -> list[DeviceArray]:
            values = graph.evaluate([np.asarray(x) for x in inputs])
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

    def submit(self, run: Run, inputs: Sequence[Value], *, to_host: bool) -> Future[list[Any]]:
        results = run(inputs)
        future: Future[list[Any]] = Future()
        future.set_result(self.download(results) if to_host else results)
        return future

    def close(self) -> None:
        pass


class OpenCLExecutor:
    def __init__(
        self,
        hardware: Hardware,
        policy: FallbackPolicy,
        tuning: Level = "none",
        tuning_file: Path | None = None,
        context: Context | None = None,
    ) -> None:
        self.profile = hardware.profile
        self._hardware = hardware
        self._device = Device(hardware)
        self._context = context or hardware.open()
        self._policy = policy
        self._pool = self._context.queue.pool()
        self._stream: Stream | None = None
        self._planner = Planner(self._context)
        self._relays = Relays()
        self._tuner = Tuner(hardware, tuning, tuning_file)
        self._turn = threading.Lock()

    def compile(self, graph: Graph, *, variable_extents: bool) -> Compiled:
        with driver_errors("prepare the model"):
            steps = self.schedule(graph, variable_extents=variable_extents)
            plan = self.plan(steps)
        types = [(x.shape, x.dtype, x.size * x.dtype.itemsize) for x in graph.outputs]
        device, allocate, turn = self._device, self._pool.allocate, self._turn

        def run(inputs: Sequence[Value], into: Mapping[int, DeviceArray] = {}) -> list[DeviceArray]:
            places, results = [], []
            with _RUNNING:
                for x in inputs:
                    buffer = buffer_of(x) if isinstance(x, DeviceArray) else self._upload(x)
                    places.append((buffer, 0))
                for index, (shape, dtype, nbytes) in enumerate(types):
                    buffer = buffer_of(into[index]) if index in into else allocate(nbytes)
                    places.append((buffer, 0))
                    results.append(DeviceArray(device, shape, dtype, buffer))
                with turn:
                    plan.enqueue(places)
            return results

        on_host = [step for step in steps.all_steps() if isinstance(step, HostStep)]
        return Compiled(run, {name: step.reason for step in on_host for name in step.node_names})

    def download(self, arrays: Sequence[DeviceArray]) -> list[Array]:
        return download(self._context.queue, arrays, may_map=self._context.shares_host_memory)

    def run_and_download(self, run: Run, inputs: Sequence[Array]) -> list[Array]:
        if not self.profile.reads_in_place:
            return self.download(run(inputs))
        with _RUNNING:
            wrapped = [self._wrapped(x) for x in inputs]
        outputs: list[Array] = []
        try:
            outputs = self.download(run(wrapped))
        finally:
            if not any(x.size for x in outputs):  # Nothing has waited for the inputs to be read.
                self._device.synchronize()
        return outputs

    def submit(self, run: Run, inputs: Sequence[Value], *, to_host: bool) -> Future[list[Any]]:
        if self._stream is None:
            with self._turn, driver_errors("make queues for transfers"):
                self._stream = self._stream or Stream(self._device, self._context)
        return self._stream.submit(run, inputs, to_host=to_host)

    def schedule(self, graph: Graph, *, variable_extents: bool) -> Schedule:
        """The steps for `graph`, with their kernels built."""
        graph = optimize(graph, half_is_faster=self._hardware.kind != "cpu")
        nodes = list(all_nodes(graph))
        on_host = {node: why for node in nodes if (why := why_unsupported(node, self.profile))}
        self._policy.admit(on_host)
        profile = self.profile
        if profile.dot_product is None and any(map(wants_dot_product, nodes)):
            profile = replace(profile, dot_product=self._hardware.dot_product)
        if profile.schedule == "local" and any(map(wants_tensor_cores, nodes)):
            profile = replace(profile, has_tensor_cores=self._hardware.has_tensor_cores)
        while True:
            untuned: dict[str, Task] = {}
            emit = functools.partial(self._tuner.emit, untuned)
            result = self._lower(graph, Emitter(profile, variable_extents), on_host, emit)
            launches = [step for step in result.all_steps() if isinstance(step, Launch)]
            result = replace(result, relay=self._relays.find(launches, profile))
            if refused := self._planner.build(launches, profile, result.relay):
                profile = replace(profile, max_group_size=min(x.group_size for x in refused) // 2)
            elif untuned:
                self._tuner.tune(list(untuned.values()))
            else:
                return result

    def plan(self, schedule: Schedule) -> Plan:
        return self._planner.plan(schedule, self.profile)

    def time(self, schedule: Schedule, repeats: int = 10) -> list[tuple[Launch, float]]:
        """The median device seconds of each launch outside a loop, on inputs of zeros."""
        external = [*schedule.inputs, *schedule.outputs]
        with driver_errors("time the model"):
            plan = self._planner.plan(schedule, self.profile, step_by_step=True)
            places = [Region(self._context.upload(np.zeros(s.size, s.dtype))) for s in external]
            with self._turn:
                plan.enqueue(places)
                seconds = np.median([self._context.time(plan.launches) for _ in range(repeats)], 0)
        launches = [step for step in schedule.steps if isinstance(step, Launch)]
        return list(zip(launches, seconds.tolist(), strict=True))

    def close(self) -> None:
        self._planner.close()
        self._pool.close()
        if self._stream:
            self._stream.close()

    def _lower(
        self, graph: Graph, emitter: Emitter, on_host: Mapping[Node, str], emit: EmitUnit
    ) -> Schedule:
        return schedule(graph, emitter, on_host, emit)

    def _wrapped(self, x: Array) -> Value:
        if not x.size or not x.flags.c_contiguous or x.ctypes.data % _LEAST_ALIGNMENT:
            return x
        return DeviceArray(self._device, x.shape, x.dtype, self._context.wrap(x))

    def _upload(self, array: Array) -> Buffer:
        buffer = self._pool.allocate(array.nbytes)
        self._context.queue.write(buffer, array)
        return buffer
