"""Steps that are routines of the persistent kernel, as rows in the tables of its launches."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from clarinet.ir.types import INT32
from clarinet.runtime.executable import (
    Argument,
    Formula,
    KernelStep,
    Memory,
    Number,
    PersistentKernel,
    Step,
    Table,
)

MOST_STEPS = 256
"""In one launch. Each has counters of its own."""


class Merger:
    def __init__(
        self,
        kernel: PersistentKernel,
        memory: list[Memory],
        homes: Mapping[int, tuple[int, int]],
        counters: int,
        most_steps: int = MOST_STEPS,
    ) -> None:
        """It adds its tables to `memory`.

        The kernel has only so many arguments, so it takes each arena once. `homes` has the memory
        that lies within another, and after how many of its bytes.
        """
        self._kernel, self._memory, self._homes = kernel, memory, homes
        self._counters, self._most_steps = counters, most_steps
        self._routines = {name: number for number, name in enumerate(kernel.routines)}

    def merged(self, steps: Sequence[Step]) -> Iterator[Step]:
        def is_routine(step: Step) -> bool:
            return isinstance(step, KernelStep) and step.kernel in self._routines

        for can_merge, group in itertools.groupby(steps, is_routine):
            if can_merge:
                yield from self._launches([x for x in group if isinstance(x, KernelStep)])
            else:
                yield from group

    def _launches(self, routines: Sequence[KernelStep]) -> Iterator[KernelStep]:
        steps: list[KernelStep] = []
        buffers: dict[int, None] = {}
        for step in routines:
            needed = dict.fromkeys(self._home(x)[0] for x in step.memory)
            if len(steps) == self._most_steps or len(buffers | needed) > self._kernel.slots:
                yield self._launch(steps, list(buffers))
                steps, buffers = [], {}
            steps.append(step)
            buffers |= needed
        yield self._launch(steps, list(buffers))

    def _launch(self, steps: Sequence[KernelStep], buffers: list[int]) -> KernelStep:
        rows: list[Number] = [len(steps)]
        for step in steps:
            values: list[Number] = []
            for argument in step.arguments:
                home, offset = self._home(argument.memory)
                first = _plus(argument.first_element, offset // argument.itemsize)
                values += buffers.index(home), first
            values += step.extents
            routine = self._routines[step.kernel]
            rows += routine, step.work_items, step.group_size, len(values), *values
        table, kernel = len(self._memory), self._kernel
        self._memory.append(Table(tuple(rows), INT32))
        unused = [self._counters] * (kernel.slots - len(buffers))
        return KernelStep(
            kernel.kernel,
            kernel.workers,
            1,
            tuple(Argument(x, 1) for x in (table, self._counters, *buffers, *unused)),
            node_names=tuple(name for step in steps for name in step.node_names),
        )

    def _home(self, memory: int) -> tuple[int, int]:
        return self._homes.get(memory, (memory, 0))


def _plus(number: Number, more: int) -> Number:
    return (
        number._replace(plus=number.plus + more) if isinstance(number, Formula) else number + more
    )
