"""A block of an executable, with memory that grows as runs need it."""

import contextlib
import functools
import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clarinet.errors import DeviceError
from clarinet.kernels.codegen.layout import ALIGNMENT
from clarinet.opencl import BufferPool, Context
from clarinet.runtime.arrays import DeviceArray, Value, buffer_of
from clarinet.runtime.crews import CallingThread, Compute, FastestOf, Way
from clarinet.runtime.device import Device
from clarinet.runtime.executable import (
    Block,
    Executable,
    External,
    Formula,
    Scratch,
    evaluated,
)
from clarinet.runtime.memory import scratch_of
from clarinet.runtime.overflow import OverflowMonitor, OverflowRecord
from clarinet.runtime.plan import Binding, Place, Plan, Region
from clarinet.runtime.planner import Planner

# Laying memory out takes milliseconds, so an outgrown layout is followed by one with room to spare.
_GROWTH = 1.5
# A larger input is written to a buffer of the pool, since a new one would be slow to fill.
_LARGEST_UPLOADED = 64 << 10


class Resources(NamedTuple):
    """What the executables of one session share."""

    device: Device
    context: Context
    planner: Planner
    pool: BufferPool
    overflows: OverflowRecord
    turn: threading.Lock
    works_in_host_memory: bool = False


class PlannedBlock:
    """A block, and its plan for the largest sizes so far."""

    def __init__(
        self,
        executable: Executable,
        block: Block,
        weights: dict[str, Region],
        resources: Resources,
    ) -> None:
        self._executable, self._block = executable, block
        self._weights, self._resources = weights, resources
        self._external = [x for x in block.memory if isinstance(x, External)]
        sizes = (x.nbytes for x in block.memory if isinstance(x, Scratch))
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
        _, context, _, pool, _, turn, _ = self._resources
        for slot, nbytes in self._external:
            if slot in places:
                continue
            if slot < len(inputs) and isinstance(x := inputs[slot], DeviceArray):
                places[slot] = buffer_of(x), 0
                continue
            if isinstance(nbytes, Formula):
                nbytes = pool.rounded(evaluated(nbytes, binding.results))
            # Where memory is shared, a write would wait for the device.
            if slot < len(inputs) and context.shares_host_memory and nbytes <= _LARGEST_UPLOADED:
                places[slot] = context.upload(np.asarray(inputs[slot])), 0
                continue
            places[slot] = buffer, _ = pool.allocate(nbytes), 0
            if slot < len(inputs):
                context.queue.write(buffer, np.asarray(inputs[slot]))
        with turn:
            plan = self._plan if binding is self._fitted else None
            (plan or self.plan_for(binding)).enqueue(binding, places)
            return self._monitor

    def fastest_way(self, binding: Binding) -> Compute:
        """For captured runs."""
        _, context, planner, _, _, turn, _ = self._resources
        on_workers = functools.partial(self._compute, binding)
        if not planner.may_use_calling_thread:
            return on_workers
        with turn:
            is_one_launch = self.plan_for(binding).is_one_launch
        here = CallingThread(
            self._executable, self._block, self._weights, binding, planner, context.queue, turn
        )
        return FastestOf([Way(on_workers), *here.ways(is_one_launch)])

    def _compute(self, binding: Binding, places: dict[int, Place]) -> None:
        with self._resources.turn:
            self.plan_for(binding).replay(binding, places)
        self._resources.context.queue.finish()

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
