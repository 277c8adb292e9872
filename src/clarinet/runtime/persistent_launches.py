"""Steps that are routines of the persistent kernel, as rows in the tables of its launches."""

import itertools
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from clarinet.ir.types import INT32
from clarinet.runtime.executable import (
    Argument,
    Formula,
    KernelStep,
    LoopStep,
    Memory,
    Number,
    PersistentKernel,
    Step,
    Table,
    all_steps,
)

MOST_STEPS = 256
"""In one launch. Each has counters of its own."""
# In a table, for a row that is no routine, and for a loop without a flag or without a limit.
_LOOPS = _NONE = -1


class Crew(NamedTuple):
    """The workers that one launch starts, of `total` that share its steps."""

    first: int
    size: int
    total: int
    is_calling_thread: bool = False


class Merger:
    def __init__(
        self,
        kernel: PersistentKernel,
        addresses: Mapping[str, int],
        memory: list[Memory],
        homes: Mapping[int, tuple[int, int]],
        counters: int,
        most_steps: int = MOST_STEPS,
        crew: Crew | None = None,
    ) -> None:
        """It adds its tables to `memory`. `addresses` are those of the libraries.

        The kernel has only so many arguments, so it takes each arena once. `homes` has the memory
        that lies within another, and after how many of its bytes.
        """
        self._kernel, self._memory, self._homes = kernel, memory, homes
        self._counters, self._most_steps = counters, most_steps
        self._crew = crew or Crew(0, kernel.workers, kernel.workers)
        self._routines = {
            name: (number, _words(addresses.get(library, 0)))
            for library, routines in kernel.libraries.items()
            for number, name in enumerate(routines)
        }

    def merged(self, steps: Sequence[Step], is_body: bool = False) -> Iterator[Step]:
        for can_merge, group in itertools.groupby(steps, self._is_row):
            if can_merge:
                yield from self._launches(list(group), is_body)
                continue
            for step in group:
                yield self._with_host(step) if isinstance(step, LoopStep) else step

    def _is_row(self, step: Step) -> bool:
        if isinstance(step, LoopStep):
            return self._has_plain_bodies(step) and all(x.flag is None for x in step.loops)
        return isinstance(step, KernelStep) and step.kernel in self._routines

    def _has_plain_bodies(self, step: LoopStep) -> bool:
        inner = (x for loop in step.loops for x in loop.steps)
        return all(isinstance(x, KernelStep) and self._is_row(x) for x in inner) and self._fit(
            [step]
        )

    def _fit(self, steps: Sequence[Step]) -> bool:
        has_slots = len(self._buffers(steps)) <= self._kernel.slots
        return has_slots and len(list(all_steps(steps))) <= self._most_steps

    def _buffers(self, steps: Sequence[Step]) -> dict[int, None]:
        return dict.fromkeys(self._home(x)[0] for step in steps for x in step.memory)

    def _with_host(self, step: LoopStep) -> LoopStep:
        """Loops whose rounds the host enqueues, one by one or in pieces."""
        if self._has_plain_bodies(step):
            (loop,) = step.loops
            return LoopStep(
                (loop._replace(steps=(self._launch([step], True),), is_one_launch=True),)
            )
        return LoopStep(
            tuple(x._replace(steps=tuple(self.merged(x.steps, is_body=True))) for x in step.loops)
        )

    def _launches(self, rows: Sequence[Step], is_body: bool) -> Iterator[KernelStep]:
        steps: list[Step] = []
        buffers: dict[int, None] = {}
        count = 0
        for step in rows:
            needed, more = self._buffers([step]), len(list(all_steps([step])))
            if count + more > self._most_steps or len(buffers | needed) > self._kernel.slots:
                yield self._launch(steps, is_body)
                steps, buffers, count = [], {}, 0
            steps.append(step)
            buffers |= needed
            count += more
        yield self._launch(steps, is_body)

    def _launch(self, steps: Sequence[Step], takes_rounds: bool) -> KernelStep:
        buffers, inner = list(self._buffers(steps)), list(all_steps(steps))
        rows = [n for step in steps for n in self._row(step, buffers)]
        table, kernel, crew = len(self._memory), self._kernel, self._crew
        self._memory.append(Table((len(rows), len(inner), *rows, crew.first, crew.total), INT32))
        unused = [self._counters] * (kernel.slots - len(buffers))
        return KernelStep(
            kernel.kernel,
            crew.size * kernel.group_size,
            kernel.group_size,
            tuple(Argument(x, 1) for x in (table, self._counters, *buffers, *unused)),
            extents=(0, 0),
            node_names=tuple(y for x in inner if isinstance(x, KernelStep) for y in x.node_names),
            takes_rounds=takes_rounds,
        )

    def _row(self, step: Step, buffers: list[int]) -> list[Number]:
        """As steps.cl describes it."""
        values: list[Number] = []
        if isinstance(step, LoopStep):
            for loop in step.loops:
                body = [n for x in loop.steps for n in self._row(x, buffers)]
                flag = self._operand(loop.flag, buffers) if loop.flag else [_NONE] * 4
                values += len(body), len(loop.steps), _NONE if loop.limit is None else loop.limit
                values += *flag, *body
            return [_LOOPS, len(step.loops), step.is_serial, len(values), *values]
        assert isinstance(step, KernelStep)
        routine, address = self._routines[step.kernel]
        values += address
        values += [n for x in step.arguments for n in self._operand(x, buffers)]
        values += step.extents
        return [routine, step.work_items, step.group_size, len(values), *values]

    def _operand(self, argument: Argument, buffers: list[int]) -> list[Number]:
        home, offset = self._home(argument.memory)
        first = _plus(argument.first_element, offset // argument.itemsize)
        return [buffers.index(home), first, argument.stride, 1 if argument.alternates else ~0]

    def _home(self, memory: int) -> tuple[int, int]:
        return self._homes.get(memory, (memory, 0))


def _words(address: int) -> tuple[int, ...]:
    return struct.unpack("<ii", address.to_bytes(8, "little"))


def _plus(number: Number, more: int) -> Number:
    return (
        number._replace(plus=number.plus + more) if isinstance(number, Formula) else number + more
    )
