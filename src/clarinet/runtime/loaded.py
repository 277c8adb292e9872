"""An executable on a device: the one way in which it is bound and run."""

import contextlib
import functools
import math
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from clarinet.errors import DeviceError
from clarinet.ir.types import Array, DType, Shape
from clarinet.kernels.codegen.layout import ALIGNMENT
from clarinet.opencl import BufferPool, Context, driver_errors
from clarinet.runtime.aliasing import AliasedOutputs
from clarinet.runtime.arrays import DeviceArray, Value, buffer_of, writable_buffer_of
from clarinet.runtime.captured import MOST_BYTES, CapturedRun, Compute, FasterOf, bytes_of
from clarinet.runtime.device import Device
from clarinet.runtime.executable import (
    Block,
    Executable,
    External,
    Formula,
    HostStep,
    LoopStep,
    Read,
    Scratch,
    Weights,
    evaluated,
)
from clarinet.runtime.guards import Stage, as_sizes, bind_known
from clarinet.runtime.memory import scratch_of
from clarinet.runtime.overflow import OverflowMonitor, OverflowRecord
from clarinet.runtime.plan import Binding, Place, Plan, Region
from clarinet.runtime.planner import Planner

_RUNNING = driver_errors("run the model")
# Laying memory out takes milliseconds, so an outgrown layout is followed by one with room to spare.
_GROWTH = 1.5
# A larger input is written to a buffer of the pool, since a new one would be slow to fill.
_LARGEST_UPLOADED = 64 << 10

Targets: TypeAlias = Callable[[list[tuple[Shape, DType]]], dict[int, DeviceArray]]
"""Given each output's shape and type, the arrays to write some into, by position."""

Outcome: TypeAlias = tuple[list[DeviceArray], OverflowMonitor | None]
"""The results, and a monitor if they are yet to be checked for an overflow of half."""

_NO_TARGETS: Mapping[int, DeviceArray] = {}


class Resources(NamedTuple):
    """What the executables of one session share."""

    device: Device
    context: Context
    planner: Planner
    pool: BufferPool
    overflows: OverflowRecord
    turn: threading.Lock
    works_in_host_memory: bool = False


class _Bound(NamedTuple):
    """What runs with the same extents share."""

    sizes: list[int]
    bindings: list[Binding]
    """Of the stages that those extents are enough for."""
    places: dict[int, Place]
    """Of the setup's results."""
    setup_numbers: list[int]
    """What those depend on."""


class ExecutableFacts:
    """What can be known of an executable without a device."""

    def __init__(self, executable: Executable) -> None:
        self.executable = executable
        self.stages = [Stage(x.known_sizes, x.formulas) for x in executable.segments]
        on_host = [step for step in executable.all_steps() if isinstance(step, HostStep)]
        self.on_host = {name: step.reason for step in on_host for name in step.node_names}

    def output_types(self, binding: Binding) -> list[tuple[Shape, DType]]:
        return [
            (tuple([evaluated(n, binding.results) for n in x.shape]), x.dtype)
            for x in self.executable.outputs
        ]


class LoadedExecutable(ExecutableFacts):
    def __init__(self, executable: Executable, weights: Weights, resources: Resources) -> None:
        super().__init__(executable)
        self._resources = resources
        self._programs = resources.planner.build(executable)
        uploaded = resources.planner.upload(executable, weights)
        self._setup, *self._segments = (
            _Planned(executable, block, uploaded, resources) for _, block in executable.blocks()
        )
        self._reads = [segment.read for segment in executable.segments if segment.read]
        self._setup_formulas = list(executable.setup.formulas())
        self._aliased = AliasedOutputs(
            executable, resources.device, resources.context, may_map=resources.works_in_host_memory
        )
        aliased = self._aliased.positions
        self._unaliased = [x for x in enumerate(executable.outputs) if x[0] not in aliased]
        self._bound: _Bound | None = None
        self._captured: tuple[_Bound | None, CapturedRun | None] = None, None
        self._outputs: tuple[Binding | None, list[tuple[int, Shape, DType, int]]] = None, []

    def reserve(self, sizes: list[int]) -> None:
        with driver_errors("prepare the model"):
            if bound := self._bind(sizes):
                with self._resources.turn:
                    for segment, binding in zip(self._segments, bound.bindings, strict=False):
                        segment.plan_for(binding).bind(binding)

    def run(
        self, inputs: Sequence[Value], sizes: list[int], targets: Targets | None = None
    ) -> Outcome | None:
        with _RUNNING:
            bound = self._bound
            if (bound is None or bound.sizes != sizes) and not (bound := self._bind(sizes)):
                return None
            binding: Binding | None = bound.bindings[0]
            places = bound.places.copy()
            if self._reads:
                binding = self._run_to_last_segment(inputs, sizes, bound.bindings, places)
            if binding is None:
                return None
            latest, outputs = self._outputs
            if binding is not latest:
                outputs = self._bind_outputs(binding)
            into = targets(self.output_types(binding)) if targets else _NO_TARGETS
            device, pool = self._resources.device, self._resources.pool
            results: list[Any] = [None] * len(self.executable.outputs)
            for index, shape, dtype, nbytes in outputs:
                target = into.get(index)
                buffer = pool.allocate(nbytes) if target is None else writable_buffer_of(target)
                places[len(inputs) + index] = buffer, 0
                results[index] = DeviceArray(device, shape, dtype, buffer, None, target is not None)
            if not self._aliased.positions:
                return results, self._segments[-1].enqueue(binding, inputs, places)
            enqueue = functools.partial(self._segments[-1].enqueue, binding, inputs, places)
            monitors = []
            aliased = self._aliased.run(
                lambda: monitors.append(enqueue()), inputs, binding.results, places, into
            )
            for index, array in aliased.items():
                results[index] = array
            return results, monitors[-1]

    def repeat(self, inputs: Sequence[Array], sizes: list[int]) -> list[Array] | None:
        bound, (captured_for, captured) = self._bound, self._captured
        if bound is None or bound.sizes != sizes:
            return None
        if captured_for is not bound:
            with _RUNNING:
                self._captured = _, captured = bound, self._capture(bound, inputs)
        return captured(inputs) if captured else None

    def _capture(self, bound: _Bound, inputs: Sequence[Array]) -> CapturedRun | None:
        executable, context = self.executable, self._resources.context
        if not (self._resources.works_in_host_memory and context.has_fine_grained_memory):
            return None
        if self._reads or self._aliased.positions or executable.overflow_flags or self.on_host:
            return None
        binding, given = bound.bindings[0], [(x.shape, x.dtype) for x in inputs]
        outputs = self.output_types(binding)
        if sum(bytes_of([*given, *outputs])) > MOST_BYTES:
            return None
        compute: Compute = functools.partial(self._segments[0].compute, binding)
        if alone := self._on_calling_thread:
            compute = FasterOf(compute, functools.partial(alone.compute_here, binding))
        return CapturedRun(context.queue, given, outputs, bound.places, compute)

    @functools.cached_property
    def _on_calling_thread(self) -> "_Planned | None":
        """None if the data decides how long a run takes, since it would hold the GIL meanwhile."""
        loops = (x for y in self.executable.all_steps() if isinstance(y, LoopStep) for x in y.loops)
        return None if any(x.flag for x in loops) else self._segments[0].on_calling_thread()

    def _bind(self, sizes: list[int]) -> _Bound | None:
        """None if a guard fails."""
        if (bindings := bind_known(self.stages, sizes)) is None:
            return None
        places: dict[int, Place] = {}
        setup_numbers = [bindings[0].results[i] for i in self._setup_formulas]
        if (before := self._bound) and before.setup_numbers == setup_numbers:
            places = before.places
        else:
            self._setup.enqueue(bindings[0], (), places)
        self._bound = bound = _Bound(sizes.copy(), bindings, places, setup_numbers)
        return bound

    def _bind_outputs(self, binding: Binding) -> list[tuple[int, Shape, DType, int]]:
        """The position, shape, type and bytes of each that needs memory of its own."""
        outputs = []
        for index, (extents, dtype) in self._unaliased:
            shape = tuple([evaluated(n, binding.results) for n in extents])
            nbytes = math.prod(shape) * dtype.itemsize
            nbytes = nbytes if shape == extents else self._resources.pool.rounded(nbytes)
            outputs.append((index, shape, dtype, nbytes))
        self._outputs = binding, outputs
        return outputs

    def _run_to_last_segment(
        self,
        inputs: Sequence[Value],
        sizes: list[int],
        known: Sequence[Binding],
        places: dict[int, Place],
    ) -> Binding | None:
        """Returns that segment's binding, or None if a guard fails."""
        binding = known[0]
        for following, read in enumerate(self._reads, start=1):
            if monitor := self._segments[following - 1].enqueue(binding, inputs, places):
                monitor.check()
            if following < len(known):
                binding = known[following]
                continue
            sizes += as_sizes(self._read(read, inputs, places))
            if (found := self.stages[following].bind(sizes)) is None:
                return None
            binding = found
        return binding

    def _read(self, read: Read, inputs: Sequence[Value], places: dict[int, Place]) -> Array:
        if read.slot < len(inputs):
            return np.asarray(inputs[read.slot])  # One on the host needs no wait.
        return self._resources.context.read(places[read.slot][0], read.length, read.dtype)


class _Planned:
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

    def compute(self, binding: Binding, places: dict[int, Place]) -> None:
        """A whole run, given the place of every slot."""
        with self._resources.turn:
            self.plan_for(binding).replay(binding, places)
        self._resources.context.queue.finish()

    def on_calling_thread(self) -> "_Planned | None":
        """The same block, for `compute_here`."""
        if (planner := self._resources.planner.on_calling_thread()) is None:
            return None
        kernel = self._executable.persistent
        executable = self._executable._replace(persistent=kernel and kernel._replace(workers=1))
        resources = self._resources._replace(planner=planner)
        return _Planned(executable, self._block, self._weights, resources)

    def compute_here(self, binding: Binding, places: dict[int, Place]) -> None:
        with self._resources.turn:
            self._resources.context.queue.finish()  # Its runs use the same scratch memory.
            self.plan_for(binding).replay(binding, places)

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
