"""Plans: a block of steps with its memory allocated and its arguments bound, ready to replay."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from clarinet.ir.loop import rounds
from clarinet.ir.types import BOOL, INT64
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
    Table,
    evaluated,
)
from clarinet.runtime.tables import NumberArray, Tables

# Each queued command takes the driver's memory, and Ctrl-C cannot take it back.
_MOST_QUEUED_ROUNDS = 1024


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
        self._operands: list[tuple[Kernel, int, Argument]] = []
        self._binders: list[Callable[[Buffer], None]] = []
        self._serial: int | None = None
        self._offset: int | None = None
        self._results: Sequence[int] = ()
        self.moving: list[tuple[Kernel, int, Argument]] = []
        """The operands whose offsets depend on the sizes."""

    def add(self, kernel: Kernel, positions: Iterator[int], argument: Argument) -> None:
        if not argument.is_offset_only:
            self._binders.append(kernel.binder(next(positions)))
        self._operands.append((kernel, next(positions), argument))
        if isinstance(argument.first_element, Formula):
            self.moving.append(self._operands[-1])

    def point_at(self, place: Place, results: Sequence[int]) -> None:
        buffer, offset = place
        serial = getattr(buffer, "serial", None)  # What comes from a pool has none.
        if serial is None or serial != self._serial:
            self._serial = None  # In case the loop is interrupted.
            for bind in self._binders:
                bind(buffer)
            self._serial = serial
        if offset != self._offset or results is not self._results:
            stale = self.moving if offset == self._offset else self._operands
            self._offset = None
            for kernel, position, argument in stale:
                first = evaluated(argument.first_element, results)
                kernel.bind(position, offset // argument.itemsize + first)
            self._offset, self._results = offset, results


class Plan:
    """Only one thread at a time may enqueue a plan, or any other that shares its memory."""

    def __init__(
        self,
        context: Context,
        block: Block,
        regions: Mapping[int, Region],
        flush_interval: int,
        plan_body: Callable[[Block], "Plan"],
    ) -> None:
        """`regions` places all of the block's memory but its tables and what each run brings."""
        self._context, self._memory = context, block.memory
        self._places: dict[int, Place] = dict(regions.items())  # Kernels do not own them.
        self._binding: Binding | None = None
        self._is_placed = False
        self.launches: list[BoundLaunch] = []
        """Without those in the bodies of loops."""
        # Each takes the plan. A bound method would be a cycle, which delays freeing its memory.
        self._actions: list[Callable[[Plan], None]] = []
        self._grids: list[tuple[Batch, NumberArray]] = []
        self._ports: defaultdict[int, _Port] = defaultdict(_Port)
        self._extents: list[tuple[Kernel, int, Number]] = []

        for _, steps in itertools.groupby(block.steps, type):
            launched = []
            for step in steps:
                if isinstance(step, HostStep):
                    self._actions.append(functools.partial(Plan._run_on_host, step=step))
                elif isinstance(step, LoopStep):
                    body = plan_body(step.body)
                    self._actions.append(functools.partial(Plan._repeat, step=step, body=body))
                else:
                    launched.append(step)
            self._add_launches(launched, flush_interval)
        self._arguments = IntArguments([(kernel, at) for kernel, at, _ in self._extents])
        self._argument_values = NumberArray([number for _, _, number in self._extents])
        tables = {i: x for i, x in enumerate(block.memory) if isinstance(x, Table)}
        self._tables = Tables(context, tables)
        external = [(i, x.slot) for i, x in enumerate(block.memory) if isinstance(x, External)]
        self._external = [(memory, slot, self._ports[memory]) for memory, slot in external]
        self._moving = [memory for memory in regions if self._ports[memory].moving]

    def enqueue(self, binding: Binding, places: Mapping[int, Place] | Sequence[Place]) -> None:
        """Start a run, given the place for each slot.

        Runs can share the plan's memory because the queue keeps them in order.
        """
        self.bind(binding)
        try:
            for memory, slot, port in self._external:
                self._places[memory] = place = places[slot]
                port.point_at(place, binding.results)
            for action in self._actions:
                action(self)
        finally:
            for memory, _, _ in self._external:
                self._places.pop(memory, None)

    def bind(self, binding: Binding) -> None:
        """All that a new shape costs: arguments, grids, and one small upload."""
        if binding is self._binding:
            return
        self._binding = None  # In case this is interrupted.
        results = np.array(binding.results, INT64)
        changed = self._moving if self._is_placed else list(self._places)
        if self._tables.offsets and (self._tables.varies or not self._is_placed):
            buffer = self._tables.upload(results)
            self._places |= {x: (buffer, offset) for x, offset in self._tables.offsets.items()}
            changed = [*changed, *self._tables.offsets]
        for memory in changed:
            self._ports[memory].point_at(self._places[memory], binding.results)
        if self._argument_values.varies:
            self._arguments.set(self._argument_values.evaluated(results))
        for batch, work_items in self._grids:
            batch.resize(work_items.evaluated(results))
        self._binding, self._is_placed = binding, True

    def _add_launches(self, steps: Sequence[KernelStep], flush_interval: int) -> None:
        queue, count = self._context.queue, flush_interval or len(steps) or 1
        for start in range(0, len(steps), count):
            part = steps[start : start + count]
            batch = queue.batch(launches := list(map(self._bound, part)))
            if (work_items := NumberArray([step.work_items for step in part])).varies:
                self._grids.append((batch, work_items))
            self.launches += launches
            self._actions.append(functools.partial(Plan._launch, batch=batch))

    def _bound(self, step: KernelStep) -> BoundLaunch:
        kernel, positions = self._context.kernel(step.kernel), itertools.count()
        for argument in step.arguments:
            self._ports[argument.memory].add(kernel, positions, argument)
        for extent, position in zip(step.extents, positions, strict=False):
            if isinstance(extent, Formula):
                self._extents.append((kernel, position, extent))
            else:
                kernel.bind(position, extent)
        work_items = 0 if isinstance(step.work_items, Formula) else step.work_items
        return BoundLaunch(kernel, work_items, step.group_size)

    def _launch(self, batch: Batch) -> None:
        batch.enqueue()
        self._context.queue.flush()

    def _run_on_host(self, step: HostStep) -> None:
        assert self._binding is not None
        context, (sizes, results), inputs = self._context, self._binding, []
        for memory, size, dtype in step.inputs:
            buffer, offset = self._places[memory]
            inputs.append(context.read(buffer, evaluated(size, results), dtype, offset))
        for memory, value in zip(step.outputs, step.function(inputs, sizes), strict=True):
            buffer, offset = self._places[memory]
            context.queue.write(buffer, value, offset)

    def _repeat(self, step: LoopStep, body: "Plan") -> None:
        context, binding, places = self._context, self._binding, self._places
        assert binding is not None

        def nbytes(memory: int) -> int:
            return evaluated(self._memory[memory].nbytes, binding.results)  # type: ignore[union-attr]

        state, spare, unchanging, rows = (
            [places[memory] for memory in group]
            for group in (step.state, step.spare, step.unchanging, step.rows)
        )
        current = state
        for index in rounds(step.limit and evaluated(step.limit, binding.results)):
            flag, offset = current[0]
            if step.is_conditional and not context.read(flag, 1, BOOL, offset):
                break
            following = spare if current is state else state
            body.enqueue(binding, [*current, *unchanging, *following, *rows])
            for row, stack in zip(step.rows, step.stacks, strict=True):
                buffer, start = places[stack]
                context.queue.copy(places[row], (buffer, start + index * nbytes(row)), nbytes(row))
            current = following
            if (index + 1) % _MOST_QUEUED_ROUNDS == 0:
                context.queue.finish()
        if current is not state:
            for memory, source, target in zip(step.state, current, state, strict=True):
                context.queue.copy(source, target, nbytes(memory))
