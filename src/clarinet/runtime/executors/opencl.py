"""Running graphs on an OpenCL device."""

import functools
import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any

from clarinet.ir.graph import Graph
from clarinet.ir.loop import all_nodes
from clarinet.ir.node import Node
from clarinet.ir.types import Array
from clarinet.kernels.codegen.emitter import Emitter, Launch
from clarinet.kernels.codegen.overflow import flag_at
from clarinet.kernels.codegen.persistent import PersistentKernels
from clarinet.kernels.lowering import (
    emit_unit,
    wants_dot_product,
    wants_tensor_cores,
    why_unsupported,
)
from clarinet.kernels.targets.profile import Profile
from clarinet.kernels.targets.simplifications import SIMPLIFICATIONS
from clarinet.opencl import Buffer, Context, Hardware, KernelRefusedError, driver_errors
from clarinet.passes import Label, optimize, widen
from clarinet.runtime.arrays import DeviceArray, Value, buffer_of, download
from clarinet.runtime.device import Device
from clarinet.runtime.executors.base import Compiled
from clarinet.runtime.executors.fallback import FallbackPolicy
from clarinet.runtime.overflow import OverflowMonitor, OverflowRecord
from clarinet.runtime.plan import Plan
from clarinet.runtime.planner import Planner, needs_only_one_arena
from clarinet.runtime.schedule import EmitUnit, HostStep, OverflowChecks, Schedule, schedule
from clarinet.runtime.streams import Recovery, Run, Stream
from clarinet.runtime.tuning import Level, Task, Tuner

logger = logging.getLogger(__name__)

_RUNNING = driver_errors("run the model")
# Kernels may read bytes as words.
_LEAST_ALIGNMENT = 8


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
        self._pool = self._context.memory.pool()
        self._stream: Stream | None = None
        self._planner = Planner(self._context)
        self._persistent_kernels = PersistentKernels()
        self._tuner = Tuner(hardware, tuning, tuning_file)
        self._overflows = OverflowRecord()
        self._turn = threading.Lock()
        self._simplifications = iter(SIMPLIFICATIONS.items())
        self._simplified: Callable[[Profile], Profile] | None = None

    def compile(self, graph: Graph, *, variable_extents: bool) -> Compiled:
        with driver_errors("prepare the model"):
            steps = self.schedule(graph, variable_extents=variable_extents)
            plan = self.plan(steps)
        types = [(x.extents, x.dtype, x.numel * x.dtype.itemsize) for x in graph.outputs]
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
        reasons = {name: step.reason for step in on_host for name in step.node_names}
        flags = plan.overflow_flags
        monitor = flags and OverflowMonitor(self._context, flags, steps.flagged, self._overflows)
        return Compiled(run, reasons, monitor)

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

    def submit(
        self, run: Run, inputs: Sequence[Value], *, to_host: bool, recovery: Recovery | None = None
    ) -> Future[list[Any]]:
        if self._stream is None:
            with self._turn, driver_errors("make queues for transfers"):
                self._stream = self._stream or Stream(self._device, self._context)
        return self._stream.submit(run, inputs, to_host=to_host, recovery=recovery)

    def schedule(self, graph: Graph, *, variable_extents: bool) -> Schedule:
        """The steps for `graph`, with their kernels built."""
        graph = optimize(graph, half_is_faster=self.profile.half_is_faster)
        graph, at_risk = widen(graph, self._overflows.overflowed)
        nodes = list(all_nodes(graph))
        on_host = {node: why for node in nodes if (why := why_unsupported(node, self.profile))}
        self._policy.admit(on_host)
        probed = self.profile
        if probed.dot_product is None and any(map(wants_dot_product, nodes)):
            probed = replace(probed, dot_product=self._hardware.dot_product)
        if probed.schedule == "local" and any(map(wants_tensor_cores, nodes)):
            probed = replace(probed, has_tensor_cores=self._hardware.has_tensor_cores)
        while True:
            profile = self._simplified(probed) if self._simplified else probed
            try:
                return self._built(graph, profile, variable_extents, on_host, at_risk)
            except KernelRefusedError as refusal:
                if not self.simplify(refusal):
                    raise

    def simplify(self, refusal: KernelRefusedError) -> bool:
        if (step := next(self._simplifications, None)) is None:
            return False
        how, self._simplified = step
        logger.warning("Trying slower kernels, %s, because %s", how, refusal)
        return True

    def plan(self, schedule: Schedule) -> Plan:
        return self._planner.plan(schedule, self.profile)

    def close(self) -> None:
        self._planner.close()
        self._pool.close()
        if self._stream:
            self._stream.close()

    def _built(
        self,
        graph: Graph,
        profile: Profile,
        variable_extents: bool,
        on_host: Mapping[Node, str],
        at_risk: Mapping[Node, Label],
    ) -> Schedule:
        flags = {node: flag_at(self._overflows.position(x)) for node, x in at_risk.items()}
        checks = OverflowChecks(flags, bool(flags) and not profile.has_persistent_kernel)
        while True:
            untuned: dict[str, Task] = {}
            # A tuned choice may be the very thing that the driver refused.
            emit = emit_unit if self._simplified else functools.partial(self._tuner.emit, untuned)
            result = self._lower(graph, Emitter(profile, variable_extents), on_host, emit, checks)
            if checks.in_one_arena and not needs_only_one_arena(result, profile):
                checks = checks._replace(in_one_arena=False)
                continue
            result = replace(result, flagged=list(at_risk.values()))
            launches = [step for step in result.all_steps() if isinstance(step, Launch)]
            result = replace(result, persistent=self._persistent_kernels.find(launches, profile))
            if refused := self._planner.build(launches, profile, result.persistent):
                profile = replace(profile, max_group_size=min(x.group_size for x in refused) // 2)
            elif untuned:
                self._tuner.tune(list(untuned.values()))
            else:
                return result

    def _lower(
        self,
        graph: Graph,
        emitter: Emitter,
        on_host: Mapping[Node, str],
        emit: EmitUnit,
        checks: OverflowChecks,
    ) -> Schedule:
        return schedule(graph, emitter, on_host, emit, checks)

    def _wrapped(self, x: Array) -> Value:
        if not x.size or not x.flags.c_contiguous or x.ctypes.data % _LEAST_ALIGNMENT:
            return x
        return DeviceArray(self._device, x.shape, x.dtype, self._context.wrap(x))

    def _upload(self, array: Array) -> Buffer:
        buffer = self._pool.allocate(array.nbytes)
        self._context.queue.write(buffer, array)
        return buffer
