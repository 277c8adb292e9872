"""An executable on a device: the one way in which it is bound and run."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from clarinet.ir.types import Array, DType, Shape
from clarinet.opencl import driver_errors
from clarinet.runtime.aliasing import AliasedOutputs
from clarinet.runtime.arrays import DeviceArray, Value, writable_buffer_of
from clarinet.runtime.captured import MOST_BYTES, CapturedRun, bytes_of
from clarinet.runtime.executable import (
    Executable,
    HostStep,
    Read,
    Weights,
    evaluated,
)
from clarinet.runtime.guards import Stage, as_sizes, bind_known
from clarinet.runtime.in_place import MOST_OUTPUT_BYTES, InPlaceRun
from clarinet.runtime.overflow import OverflowMonitor
from clarinet.runtime.plan import Binding, Place
from clarinet.runtime.planned_blocks import PlannedBlock, Resources

_RUNNING = driver_errors("run the model")

Targets: TypeAlias = Callable[[list[tuple[Shape, DType]]], dict[int, DeviceArray]]
"""Given each output's shape and type, the arrays to write some into, by position."""

Outcome: TypeAlias = tuple[list[DeviceArray], OverflowMonitor | None]
"""The results, and a monitor if they are yet to be checked for an overflow of half."""

_Run: TypeAlias = CapturedRun | InPlaceRun
_NO_TARGETS: Mapping[int, DeviceArray] = {}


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
            PlannedBlock(executable, block, uploaded, resources) for _, block in executable.blocks()
        )
        self._reads = [segment.read for segment in executable.segments if segment.read]
        self._setup_formulas = list(executable.setup.formulas())
        self._aliased = AliasedOutputs(
            executable, resources.device, resources.context, may_map=resources.works_in_host_memory
        )
        aliased = self._aliased.positions
        self._unaliased = [x for x in enumerate(executable.outputs) if x[0] not in aliased]
        self._bound: _Bound | None = None
        self._captured: tuple[_Bound | None, Binding | None, _Run | None] = None, None, None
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
        bound, (captured_for, captured_binding, captured) = self._bound, self._captured
        if bound is None or bound.sizes != sizes:
            return None
        binding = self._binding_after_reads(inputs, sizes) if self._reads else bound.bindings[0]
        if binding is None:
            return None
        if captured_for is not bound or captured_binding is not binding:
            with _RUNNING:
                captured = self._capture(bound, binding, inputs)
            self._captured = bound, binding, captured
        return captured(inputs) if captured else None

    def _binding_after_reads(self, inputs: Sequence[Array], sizes: list[int]) -> Binding | None:
        """The latest run's, if all reads are of inputs, and those have the same values again."""
        latest, _ = self._outputs
        for read, segment in zip(self._reads, self.executable.segments, strict=False):
            if read.slot >= len(inputs) or segment.block.steps:
                return None
            sizes = sizes + as_sizes(np.asarray(inputs[read.slot]))
        return latest if latest and latest.sizes == sizes else None

    def _capture(self, bound: _Bound, binding: Binding, inputs: Sequence[Array]) -> _Run | None:
        executable, context = self.executable, self._resources.context
        if not (self._resources.works_in_host_memory and context.has_fine_grained_memory):
            return None
        if self._aliased.positions or executable.overflow_flags or self.on_host:
            return None
        given = [(x.shape, x.dtype) for x in inputs]
        outputs = self.output_types(binding)
        if sum(bytes_of(outputs)) > MOST_OUTPUT_BYTES:
            return None
        compute = self._segments[-1].fastest_way(binding)
        if sum(bytes_of([*given, *outputs])) > MOST_BYTES:
            return InPlaceRun(context, outputs, bound.places, compute)
        return CapturedRun(context.queue, given, outputs, bound.places, compute)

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
