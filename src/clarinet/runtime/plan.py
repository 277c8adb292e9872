"""Plans: a schedule with its memory allocated and its arguments bound, ready to replay."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from clarinet.ir.types import BOOL
from clarinet.kernels.builder import Launch, Pointer
from clarinet.kernels.operands import Storage
from clarinet.opencl import Buffer, Context, Kernel
from clarinet.runtime.schedule import HostStep, LoopStep, Schedule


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
    """Only one thread at a time may enqueue a plan, or any other that shares its memory."""

    def __init__(
        self,
        context: Context,
        schedule: Schedule,
        regions: Mapping[Storage, Region],
        flush_interval: int,
        plan_body: Callable[[Schedule], "Plan"],
    ) -> None:
        """`regions` places every storage but the inputs and outputs, which each run brings."""
        self._external = [*schedule.inputs, *schedule.outputs]
        self._buffers = [region.buffer for region in regions.values()]  # Kernels do not own them.
        # Holding on to every storage would keep the arrays that the weights were made from.
        unbound = [step for step in schedule.steps if not isinstance(step, Launch)]
        self._regions = {s: regions[s] for step in unbound for s in step.storages if s in regions}
        self._rebound: list[_Binding] = []
        self._actions: list[Callable[[], object]] = []
        for count, step in enumerate(schedule.steps, start=1):
            if isinstance(step, HostStep):
                self._actions.append(functools.partial(_run_on_host, context, step, self._regions))
            elif isinstance(step, LoopStep):
                body = plan_body(step.body)
                self._actions.append(functools.partial(_repeat, context, step, body, self._regions))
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


def _repeat(
    context: Context, step: LoopStep, body: Plan, regions: Mapping[Storage, Region]
) -> None:
    state, spare, unchanging, rows = (
        [regions[storage] for storage in storages]
        for storages in (step.state, step.spare, step.unchanging, step.rows)
    )
    current = state
    for index in step.loop.rounds():
        flag = current[0]
        if step.loop.is_conditional and not context.read(flag.buffer, 1, BOOL, flag.offset):
            break
        following = spare if current is state else state
        body.enqueue([*current, *unchanging], [*following, *rows])
        for row, stack in zip(step.rows, step.stacks, strict=True):
            buffer, start = regions[stack]
            context.copy(regions[row], (buffer, start + index * row.nbytes), row.nbytes)
        current = following
    if current is not state:
        for storage, source, target in zip(step.state, current, state, strict=True):
            context.copy(source, target, storage.nbytes)
