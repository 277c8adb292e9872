"""Plans: a schedule with its memory allocated and its arguments bound, ready to replay."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from clarinet.ir.types import BOOL
from clarinet.kernels.codegen.emitter import Launch
from clarinet.kernels.codegen.operands import Storage
from clarinet.kernels.codegen.overflow import FLAGS
from clarinet.kernels.codegen.parameters import Pointer
from clarinet.opencl import BoundLaunch, Buffer, Context, Kernel, Queue
from clarinet.runtime.schedule import HostStep, LoopStep, Schedule

# Each queued command takes the driver's memory, and Ctrl-C cannot take it back.
_MOST_QUEUED_ROUNDS = 1024


class Region(NamedTuple):
    """Where a storage lies: `offset` bytes into `buffer`."""

    buffer: Buffer
    offset: int = 0


Place: TypeAlias = tuple[Buffer, int]
"""A `Region`, or a plain tuple, which is quicker to make."""


class _Port:
    """The kernels' arguments for one storage: a buffer and an offset for each of its operands."""

    def __init__(self) -> None:
        self._operands: list[tuple[Kernel, int, Pointer]] = []
        self._binders: list[Callable[[Buffer], None]] = []
        self._serial: int | None = None
        self._offset: int | None = None

    def add(self, kernel: Kernel, positions: Iterator[int], pointer: Pointer) -> None:
        if not pointer.is_offset_only:
            self._binders.append(kernel.binder(next(positions)))
        self._operands.append((kernel, next(positions), pointer))

    def point_at(self, place: Place) -> None:
        buffer, offset = place
        serial = getattr(buffer, "serial", None)  # What comes from a pool has none.
        if serial is None or serial != self._serial:
            self._serial = None  # In case the loop is interrupted.
            for bind in self._binders:
                bind(buffer)
            self._serial = serial
        if offset != self._offset:
            self._offset = None
            for kernel, position, pointer in self._operands:
                kernel.bind(position, offset // pointer.itemsize + pointer.first_element)
            self._offset = offset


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
        self._buffers = [region.buffer for region in regions.values()]  # Kernels do not own them.
        self.overflow_flags = regions.get(FLAGS)
        self.launches: list[BoundLaunch] = []
        """Without those in the bodies of loops."""
        self._actions: list[Callable[[], object]] = []
        # Holding on to every storage would keep the arrays that the weights were made from.
        unbound = {s for x in schedule.steps if not isinstance(x, Launch) for s in x.storages}
        self._places: dict[Storage, Place] = {s: regions[s] for s in unbound if s in regions}
        external = [*schedule.inputs, *schedule.outputs]
        self._unbound = [(i, s) for i, s in enumerate(external) if s in unbound]

        ports: defaultdict[Storage, _Port] = defaultdict(_Port)
        for _, steps in itertools.groupby(schedule.steps, type):
            launches = []
            for step in steps:
                if isinstance(step, HostStep):
                    self._add(_run_on_host, context, step, self._places)
                elif isinstance(step, LoopStep):
                    self._add(_repeat, context, step, plan_body(step.body), self._places)
                else:
                    launches.append(_bound(context.kernel(step.name), step, ports))
            self._add_launches(context.queue, launches, flush_interval)
        for storage, region in regions.items():
            ports[storage].point_at(region)
        self._ports = [ports[storage] for storage in external]

    def _add(self, action: Callable[..., None], *arguments: object) -> None:
        self._actions.append(functools.partial(action, *arguments))

    def _add_launches(self, queue: Queue, launches: list[BoundLaunch], flush_interval: int) -> None:
        self.launches += launches
        count = flush_interval or len(launches) or 1
        for start in range(0, len(launches) or 1, count):
            self._actions += [queue.batch(launches[start : start + count]).enqueue, queue.flush]

    def bind(self, places: Sequence[Place]) -> None:
        """Point the launches at the inputs and then the outputs."""
        for index, port in enumerate(self._ports):
            port.point_at(places[index])

    def enqueue(self, places: Sequence[Place]) -> None:
        """Start a run. Runs can share the plan's memory because the queue keeps them in order."""
        self.bind(places)
        for index, storage in self._unbound:
            self._places[storage] = places[index]
        try:
            for action in self._actions:
                action()
        finally:
            for _, storage in self._unbound:
                del self._places[storage]


def _bound(kernel: Kernel, launch: Launch, ports: Mapping[Storage, _Port]) -> BoundLaunch:
    positions = itertools.count()
    for pointer in launch.memory:
        ports[pointer.storage].add(kernel, positions, pointer)
    for extent in launch.extents:
        kernel.bind(next(positions), extent)
    return BoundLaunch(kernel, launch.work_items, launch.group_size)


def _run_on_host(context: Context, step: HostStep, regions: Mapping[Storage, Place]) -> None:
    inputs = []
    for operand in step.inputs:
        buffer, offset = regions[operand.storage]
        stored = context.read(buffer, operand.storage.size, operand.dtype, offset)
        inputs.append(operand.index_map.apply(stored))
    for storage, value in zip(step.outputs, step.function(inputs), strict=True):
        buffer, offset = regions[storage]
        context.queue.write(buffer, value, offset)


def _repeat(context: Context, step: LoopStep, body: Plan, regions: Mapping[Storage, Place]) -> None:
    state, spare, unchanging, rows = (
        [regions[storage] for storage in storages]
        for storages in (step.state, step.spare, step.unchanging, step.rows)
    )
    current = state
    for index in step.loop.rounds():
        flag, offset = current[0]
        if step.loop.is_conditional and not context.read(flag, 1, BOOL, offset):
            break
        following = spare if current is state else state
        body.enqueue([*current, *unchanging, *following, *rows])
        for row, stack in zip(step.rows, step.stacks, strict=True):
            buffer, start = regions[stack]
            context.queue.copy(regions[row], (buffer, start + index * row.nbytes), row.nbytes)
        current = following
        if (index + 1) % _MOST_QUEUED_ROUNDS == 0:
            context.queue.finish()
    if current is not state:
        for storage, source, target in zip(step.state, current, state, strict=True):
            context.queue.copy(source, target, storage.nbytes)
