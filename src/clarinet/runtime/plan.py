"""Plans: a block of steps with its memory allocated and its arguments bound, ready to replay."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from clarinet.ir.types import INT64, Array
from clarinet.kernels.targets.profile import Profile
from clarinet.opencl import Batch, BoundLaunch, Buffer, Context, IntArguments, Kernel
from clarinet.runtime.executable import (
    Argument,
    Block,
    External,
    Formula,
    HostStep,
    KernelStep,
    LoopStep,
    Number,
    Step,
    Table,
    evaluated,
)
from clarinet.runtime.rounds import Launches, Replay
from clarinet.runtime.tables import NumberArray, Tables


class Region(NamedTuple):
    """Where some memory lies: `offset` bytes into `buffer`."""

    buffer: Buffer
    offset: int = 0


Place: TypeAlias = tuple[Buffer, int]
"""A `Region`, or a plain tuple, which is quicker to make."""


class Binding(NamedTuple):
    """A run's sizes, and the results of a segment's formulas for them."""

    sizes: Sequence[int]
    results: Sequence[int]


class _Port:
    """The kernels' arguments for one memory: a buffer and an offset for each of its operands."""

    def __init__(self) -> None:
        self.binders: list[Callable[[Buffer], None]] = []
        self.fixed: list[tuple[Kernel, int, int, int]] = []
        """For each operand: a kernel, a position, the size of an element and the first of them."""
        self.moving: list[tuple[int, int]] = []
        """If that depends on the sizes: its place among the plan's numbers, and that size."""
        self._serial: int | None = None
        self._offset: int | None = None

    def point_at(self, place: Place, bases: Array) -> bool:
        """Returns whether it has changed `bases`, which the plan adds to its numbers."""
        buffer, offset = place
        serial = getattr(buffer, "serial", None)  # What comes from a pool has none.
        if serial is None or serial != self._serial:
            self._serial = None  # In case the loop is interrupted.
            for bind in self.binders:
                bind(buffer)
            self._serial = serial
        if offset == self._offset:
            return False
        self._offset = None
        for kernel, position, itemsize, first in self.fixed:
            kernel.bind(position, offset // itemsize + first)
        for index, itemsize in self.moving:
            bases[index] = offset // itemsize
        self._offset = offset
        return bool(self.moving)


class Plan:
    """Only one thread at a time may enqueue a plan, or any other that shares its memory."""

    def __init__(
        self,
        context: Context,
        block: Block,
        regions: Mapping[int, Region],
        profile: Profile,
    ) -> None:
        """`regions` places all of the block's memory but its tables and what each run brings."""
        self._context, self._flush_interval = context, profile.flush_interval
        self._places: dict[int, Place] = dict(regions.items())  # Kernels do not own them.
        self._flush = context.queue.flush
        self._binding: Binding | None = None
        self._replayed: Mapping[int, Place] | None = None
        self._is_placed = False
        self.launches: list[BoundLaunch] = []
        self._grids: list[tuple[Batch, NumberArray]] = []
        self._ports: defaultdict[int, _Port] = defaultdict(_Port)
        self._extents: list[tuple[Kernel, int, Number]] = []
        self._recorded: list[Batch] = []
        self._slots = {i: x.slot for i, x in enumerate(block.memory) if isinstance(x, External)}

        # An action takes the plan. A bound method would be a cycle, which delays freeing memory.
        self._parts_in_order = list(self._parts(block.steps, profile.replays_commands))
        self._arguments = IntArguments([(kernel, at) for kernel, at, _ in self._extents])
        self._argument_values = NumberArray([number for _, _, number in self._extents])
        tables = {i: x for i, x in enumerate(block.memory) if isinstance(x, Table)}
        self._tables = Tables(context, tables)
        self._external = [(slot, self._ports[memory]) for memory, slot in self._slots.items()]
        self._numbers, self._bases = np.zeros((2, len(self._extents)), INT64)

    @property
    def is_one_launch(self) -> bool:
        return len(self.launches) == 1 and all(type(x) is Launches for x in self._parts_in_order)

    def enqueue(self, binding: Binding, places: Mapping[int, Place] | Sequence[Place]) -> None:
        """Start a run, given the place for each slot.

        Runs can share the plan's memory because the queue keeps them in order.
        """
        # In case this is interrupted, the plan counts as unbound until its arguments are set.
        bound, self._binding, self._replayed = self._binding, None, None
        has_moved = False
        for slot, port in self._external:
            has_moved |= port.point_at(places[slot], self._bases)
        if binding is not bound:
            self.bind(binding)
        elif has_moved:
            self._arguments.set(self._numbers + self._bases)
        self._binding = binding
        self._launch(places)

    def replay(self, binding: Binding, places: Mapping[int, Place]) -> None:
        """`enqueue` for places that never change, and so are still bound from the last time."""
        if places is self._replayed and binding is self._binding:
            self._launch(places)
        else:
            self.enqueue(binding, places)
            self._replayed = places

    def _launch(self, places: Mapping[int, Place] | Sequence[Place]) -> None:
        for part in self._parts_in_order:
            if isinstance(part, Launches):
                part.batch.enqueue()
                self._flush()
            else:
                self._act(part, places)

    def _act(
        self, action: Callable[["Plan"], None], places: Mapping[int, Place] | Sequence[Place]
    ) -> None:
        """Only the steps that are no launches have to look a run's buffers up."""
        try:
            self._places |= {memory: places[slot] for memory, slot in self._slots.items()}
            action(self)
        finally:
            for memory in self._slots:
                self._places.pop(memory, None)

    def bind(self, binding: Binding) -> None:
        """All that a new shape costs: arguments, grids, and one small upload."""
        if binding is self._binding:
            return
        self._binding = None  # In case this is interrupted.
        for batch in self._recorded:
            batch.forget()
        results = np.array(binding.results, INT64)
        changed = [] if self._is_placed else list(self._places)
        if self._tables.offsets and (self._tables.varies or not self._is_placed):
            buffer = self._tables.upload(results)
            self._places |= {x: (buffer, offset) for x, offset in self._tables.offsets.items()}
            changed = [*changed, *self._tables.offsets]
        for memory in changed:
            self._ports[memory].point_at(self._places[memory], self._bases)
        if self._argument_values.varies:
            self._numbers = self._argument_values.evaluated(results)
            self._arguments.set(self._numbers + self._bases)
        for batch, work_items in self._grids:
            batch.resize(work_items.evaluated(results))
        self._binding, self._is_placed = binding, True

    def _parts(
        self, steps: Sequence[Step], may_record: bool = False
    ) -> Iterator[Launches | Callable[["Plan"], None]]:
        def kind(step: Step) -> tuple[type, bool]:
            return type(step), may_record and self._is_steady(step)

        for (_, is_steady), group in itertools.groupby(steps, kind):
            launched = []
            for step in group:
                if isinstance(step, HostStep):
                    yield functools.partial(Plan._run_on_host, step=step)
                elif isinstance(step, LoopStep):
                    for loop in step.loops:
                        replay = Replay(self._context, loop, list(self._parts(loop.steps)))
                        yield functools.partial(Plan._repeat, replay=replay)
                else:
                    launched.append(step)
            count = self._flush_interval or len(launched) or 1
            for start in range(0, len(launched), count):
                part = launched[start : start + count]
                yield self._batched(part, is_recorded=is_steady and len(part) > 1)

    def _is_steady(self, step: Step) -> bool:
        """Whether it is a launch whose arguments change only with the sizes."""
        return isinstance(step, KernelStep) and not any(
            x.memory in self._slots for x in step.arguments
        )

    def _batched(self, steps: Sequence[KernelStep], *, is_recorded: bool) -> Launches:
        launches, moving, counting = [], [], []
        for step in steps:
            kernel, positions = self._context.kernel(step.kernel), itertools.count()
            for argument in step.arguments:
                position = self._connect(kernel, positions, argument)
                if argument.stride:
                    moving.append((kernel, position, argument))
            for extent, position in zip(step.extents, positions, strict=False):
                if isinstance(extent, Formula):
                    self._extents.append((kernel, position, extent))
                else:
                    kernel.bind(position, extent)
            if step.takes_rounds:
                counting.append((kernel, position - 1))
            work_items = 0 if isinstance(step.work_items, Formula) else step.work_items
            launches.append(BoundLaunch(kernel, work_items, step.group_size))
        batch = self._context.queue.batch(launches, is_recorded=is_recorded)
        if is_recorded:
            self._recorded.append(batch)
        if (sizes := NumberArray([step.work_items for step in steps])).varies:
            self._grids.append((batch, sizes))
        self.launches += launches
        return Launches(batch, moving, counting)

    def _connect(self, kernel: Kernel, positions: Iterator[int], argument: Argument) -> int:
        """Returns the position of its offset."""
        port, first = self._ports[argument.memory], argument.first_element
        if not argument.is_offset_only:
            port.binders.append(kernel.binder(next(positions)))
        position = next(positions)
        if isinstance(first, Formula):
            port.moving.append((len(self._extents), argument.itemsize))
            self._extents.append((kernel, position, first))
        else:
            port.fixed.append((kernel, position, argument.itemsize, first))
        return position

    def _run_on_host(self, step: HostStep) -> None:
        assert self._binding is not None
        context, (sizes, results), inputs = self._context, self._binding, []
        for memory, size, dtype in step.inputs:
            buffer, offset = self._places[memory]
            inputs.append(context.read(buffer, evaluated(size, results), dtype, offset))
        for memory, value in zip(step.outputs, step.function(inputs, sizes), strict=True):
            buffer, offset = self._places[memory]
            context.queue.write(buffer, value, offset)

    def _repeat(self, replay: Replay) -> None:
        assert self._binding is not None
        replay.run(self, self._places, self._binding.results)
