"""Plans: a schedule with its memory allocated and its arguments bound, ready to replay."""

import functools
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from clarinet.kernels.builder import Launch, Pointer
from clarinet.kernels.operands import Storage
from clarinet.opencl import Buffer, Context, Kernel
from clarinet.runtime.schedule import HostStep, Schedule


class Region(NamedTuple):
    """Where a storage lies: `offset` bytes into `buffer`."""

    buffer: Buffer
    offset: int = 0


class _Binding(NamedTuple):
    """A kernel's pair of arguments for one operand."""

    kernel: Kernel
    position: int
    pointer: Pointer

    def point_at(self, region: Region) -> None:
        elements = region.offset // self.pointer.itemsize
        self.kernel.bind(self.position, region.buffer)
        self.kernel.bind(self.position + 1, elements + self.pointer.first_element)


class Plan:
    def __init__(
        self,
        context: Context,
        schedule: Schedule,
        regions: Mapping[Storage, Region],
        flush_interval: int,
    ) -> None:
        """`regions` places every storage but the inputs and outputs, which each run brings."""
        self._external = [*schedule.inputs, *schedule.outputs]
        self._buffers = [region.buffer for region in regions.values()]  # Kernels do not own them.
        # Holding on to every storage would keep the arrays that the weights were made from.
        on_host = [step for step in schedule.steps if isinstance(step, HostStep)]
        self._regions = {s: regions[s] for step in on_host for s in step.storages if s in regions}
        self._rebound: list[_Binding] = []
        self._actions: list[Callable[[], object]] = []
        self._lock = threading.Lock()
        for count, step in enumerate(schedule.steps, start=1):
            if isinstance(step, HostStep):
                self._actions.append(functools.partial(_run_on_host, context, step, self._regions))
            else:
                self._actions.append(self._bind(context.kernel(step.name), step, regions))
            if count == len(schedule.steps) or (flush_interval and count % flush_interval == 0):
                self._actions.append(context.flush)

    def _bind(
        self, kernel: Kernel, launch: Launch, regions: Mapping[Storage, Region]
    ) -> Callable[[], object]:
        for index, pointer in enumerate(launch.memory):
            binding = _Binding(kernel, 2 * index, pointer)
            if pointer.storage in regions:
                binding.point_at(regions[pointer.storage])
            else:
                self._rebound.append(binding)
        for position, extent in enumerate(launch.extents, start=2 * len(launch.memory)):
            kernel.bind(position, extent)
        return kernel.launcher(launch.work_items, launch.group_size)

    def enqueue(self, inputs: Sequence[Region], outputs: Sequence[Region]) -> None:
        """Start a run. Runs can share the plan's memory because the queue keeps them in order."""
        with self._lock:
            self._regions.update(zip(self._external, (*inputs, *outputs), strict=True))
            try:
                for binding in self._rebound:
                    binding.point_at(self._regions[binding.pointer.storage])
                for action in self._actions:
                    action()
            finally:
                for storage in self._external:
                    del self._regions[storage]


def _run_on_host(context: Context, step: HostStep, regions: Mapping[Storage, Region]) -> None:
    inputs = []
    for operand in step.inputs:
        buffer, offset = regions[operand.storage]
        stored = context.read(buffer, operand.storage.size, operand.dtype, offset)
        inputs.append(operand.index_map.apply(stored))
    for storage, value in zip(step.outputs, step.function(inputs), strict=True):
        buffer, offset = regions[storage]
        context.write(buffer, value, offset)
