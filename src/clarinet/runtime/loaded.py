"""An executable on a device: the one way in which it is bound and run."""

import contextlib
import math
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from clarinet.errors import DeviceError
from clarinet.ir.types import Array
from clarinet.kernels.codegen.layout import ALIGNMENT
from clarinet.opencl import Buffer, BufferPool, Context, driver_errors
from clarinet.runtime.arrays import DeviceArray, Value, buffer_of
from clarinet.runtime.device import Device
from clarinet.runtime.executable import (
    Executable,
    External,
    Formula,
    HostStep,
    Read,
    Scratch,
    Segment,
    Weights,
    evaluated,
)
from clarinet.runtime.guards import Stage, as_sizes, bind_known
from clarinet.runtime.memory import scratch_of
from clarinet.runtime.overflow import OverflowMonitor, OverflowRecord
from clarinet.runtime.plan import Binding, Place, Plan
from clarinet.runtime.planner import Planner

_RUNNING = driver_errors("run the model")
# Laying memory out takes milliseconds, so an outgrown layout is followed by one with room to spare.
_GROWTH = 1.5

Targets = Callable[[list[tuple[tuple[int, ...], Any]]], dict[int, DeviceArray]]
"""Given each output's shape and type, the arrays to write some into, by position."""


class Outcome(NamedTuple):
    results: list[DeviceArray]
    monitor: OverflowMonitor | None = None
    """If the results are yet to be checked for an overflow of half."""


class Resources(NamedTuple):
    """What the executables of one session share."""

    device: Device
    context: Context
    planner: Planner
    pool: BufferPool
    overflows: OverflowRecord
    turn: threading.Lock


class LoadedExecutable:
    def __init__(self, executable: Executable, weights: Weights, resources: Resources) -> None:
        self.executable, self._resources = executable, resources
        self._programs = resources.planner.build(executable)
        uploaded = resources.planner.upload(executable, weights)
        self.stages = [Stage(x.known_sizes, x.formulas) for x in executable.segments]
        self._segments = [_Planned(executable, x, uploaded, resources) for x in executable.segments]
        on_host = [step for step in executable.all_steps() if isinstance(step, HostStep)]
        self.on_host = {name: step.reason for step in on_host for name in step.node_names}
        self._output_types: tuple[Binding | None, list[Any]] = None, []

    def reserve(self, sizes: list[int]) -> None:
        with driver_errors("prepare the model"), self._resources.turn:
            bindings = bind_known(self.stages, sizes) or ()
            for segment, binding in zip(self._segments, bindings, strict=False):
                segment.plan_for(binding).bind(binding)

    def run(
        self, inputs: Sequence[Value], sizes: list[int], targets: Targets | None = None
    ) -> Outcome | None:
        if (bindings := bind_known(self.stages, sizes)) is None:
            return None
        places: dict[int, Place] = {}
        with _RUNNING:
            for number, segment in enumerate(self._segments[:-1]):
                if monitor := segment.enqueue(bindings[number], inputs, places):
                    monitor.check()
                if number + 1 == len(bindings):
                    assert segment.read is not None
                    sizes += as_sizes(self._read(segment.read, inputs, places))
                    if (binding := self.stages[number + 1].bind(sizes)) is None:
                        return None
                    bindings.append(binding)
            results = self._outputs(bindings[-1], targets, places)
            return Outcome(results, self._segments[-1].enqueue(bindings[-1], inputs, places))

    def output_types(self, binding: Binding) -> list[tuple[tuple[int, ...], Any]]:
        latest, types = self._output_types
        if binding is not latest:
            types = [
                (tuple([evaluated(n, binding.results) for n in x.shape]), x.dtype)
                for x in self.executable.outputs
            ]
            self._output_types = binding, types
        return types

    def _read(self, read: Read, inputs: Sequence[Value], places: dict[int, Place]) -> Array:
        if read.slot < len(inputs):
            return np.asarray(inputs[read.slot])  # One on the host needs no wait.
        return self._resources.context.read(places[read.slot][0], read.length, read.dtype)

    def _outputs(
        self, binding: Binding, targets: Targets | None, places: dict[int, Place]
    ) -> list[DeviceArray]:
        types, first = self.output_types(binding), self.executable.inputs
        into = targets(types) if targets else {}
        device, allocate = self._resources.device, self._resources.pool.allocate
        results = []
        for index, (shape, dtype) in enumerate(types):
            if index in into:
                buffer = buffer_of(into[index])
            else:
                buffer = allocate(math.prod(shape) * dtype.itemsize)
            places[first + index] = buffer, 0
            results.append(DeviceArray(device, shape, dtype, buffer))
        return results


class _Planned:
    """A segment, and its plan for the largest sizes so far."""

    def __init__(
        self,
        executable: Executable,
        segment: Segment,
        weights: dict[str, Buffer],
        resources: Resources,
    ) -> None:
        self._executable, self._block, self.read = executable, segment.block, segment.read
        self._weights, self._resources = weights, resources
        self._external = [x for x in segment.block.memory if isinstance(x, External)]
        sizes = (x.nbytes for x in segment.block.memory if isinstance(x, Scratch))
        self._scratch = list({n.index for n in sizes if isinstance(n, Formula)})
        self._capacities: Sequence[int] = ()
        self._plan: Plan | None = None
        self._monitor: OverflowMonitor | None = None
        self._fitted: Binding | None = None

    def enqueue(
        self, binding: Binding, inputs: Sequence[Value], places: dict[int, Place]
    ) -> OverflowMonitor | None:
        """It adds the buffers that it is the first to need to `places`."""
        if not self._block.steps:
            return None
        _, context, _, pool, _, turn = self._resources
        for slot, nbytes in self._external:
            if slot in places:
                continue
            if slot < len(inputs) and isinstance(x := inputs[slot], DeviceArray):
                places[slot] = buffer_of(x), 0
                continue
            places[slot] = buffer, _ = pool.allocate(evaluated(nbytes, binding.results)), 0
            if slot < len(inputs):
                context.queue.write(buffer, np.asarray(inputs[slot]))
        with turn:
            self.plan_for(binding).enqueue(binding, places)
            return self._monitor

    def plan_for(self, binding: Binding) -> Plan:
        if self._plan is None:
            self._plan = self._laid_out(binding.results)
        elif binding is not self._fitted:
            needed, room = binding.results, self._capacities
            if any(needed[i] > room[i] for i in self._scratch):
                self._plan = None
                self._plan = self._grown(needed, room)
        self._fitted = binding
        return self._plan

    def _grown(self, needed: Sequence[int], room: Sequence[int]) -> Plan:
        limit = self._resources.planner.limit
        ample = [max(n, m, min(int(n * _GROWTH), limit)) for n, m in zip(needed, room, strict=True)]
        # Kernels may count on the flags and all scratch memory being in one arena.
        uses = scratch_of(self._block, ample).values()
        if sum(x.nbytes + ALIGNMENT for x in uses) <= limit or not self._executable.overflow_flags:
            with contextlib.suppress(DeviceError):
                return self._laid_out(ample)
        return self._laid_out(needed)

    def _laid_out(self, capacities: Sequence[int]) -> Plan:
        resources, executable = self._resources, self._executable
        plan, flags = resources.planner.plan(
            self._block, capacities, self._weights, executable.persistent
        )
        positions = dict(executable.overflow_flags)
        monitor = flags and OverflowMonitor(
            resources.context, flags, positions, resources.overflows
        )
        self._capacities, self._monitor = capacities, monitor
        return plan
