"""The persistent kernel: one launch for a whole plan on a CPU, with work stealing.

A driver hands out each launch's work-groups to whichever thread wakes first, so a core seldom reads
what it has just written. Here each keeps the same partition of every step. There is also one kernel
to link and to load instead of dozens.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from clarinet.ir.tensor import as_tensor
from clarinet.ir.types import INT32, Array, ceil_div
from clarinet.kernels.codegen.emitter import Launch
from clarinet.kernels.codegen.operands import Operand, Storage
from clarinet.kernels.codegen.parameters import Pointer
from clarinet.kernels.codegen.rendering import rendered
from clarinet.kernels.targets.profile import Profile

# A buffer and its offset take 16 of the 1,024 bytes that a kernel's arguments may.
_SLOTS = 60
_MOST_STEPS = 256
_MOST_KERNELS = 256
_INTS_IN_A_LINE = 16
# Enough to even out cores of unequal speed, and too few for taking them to cost anything.
_CHUNKS_IN_A_PARTITION = 24


class Routine(NamedTuple):
    name: str
    source: str
    pointers: int
    extents: int


class PersistentKernels:
    """Those of one session. A new shape mostly finds all of its routines in an earlier one."""

    def __init__(self) -> None:
        self._recent: deque[PersistentKernel] = deque(maxlen=_MOST_KERNELS)

    def find(self, launches: Iterable[Launch], profile: Profile) -> "PersistentKernel | None":
        """One that has the routines of `launches`, if they have any."""
        needed = {
            Routine(x.name, x.routine, len(x.memory), len(x.extents)) for x in launches if x.routine
        }
        if not needed:
            return None
        nearest = min(self._recent, key=lambda x: len(needed - x.routines), default=None)
        if nearest and needed <= nearest.routines:
            return nearest
        # The shapes to come may well need those of both.
        if nearest and 2 * len(needed & nearest.routines) >= len(nearest.routines):
            needed |= nearest.routines
            self._recent.remove(nearest)
        self._recent.append(PersistentKernel(needed, profile))
        return self._recent[-1]


class PersistentKernel:
    def __init__(self, routines: Iterable[Routine], profile: Profile) -> None:
        self.routines = frozenset(routines)
        ordered = tuple(sorted(self.routines))
        self._numbers = {routine.name: number for number, routine in enumerate(ordered)}
        self._workers = profile.compute_units
        self.name, self.source = rendered(
            "codegen/persistent.cl", profile, routines=ordered, slots=_SLOTS, line=_INTS_IN_A_LINE
        )
        # Each launch leaves them zero again.
        self._counters = _table(np.zeros((_MOST_STEPS + 1, self._workers + 1, _INTS_IN_A_LINE)))

    def merge(self, launches: Sequence[Launch], *, step_by_step: bool = False) -> Iterator[Launch]:
        """Launches of the persistent kernel that do the work of `launches`."""
        most_steps = 1 if step_by_step else _MOST_STEPS
        steps: list[Launch] = []
        storages: dict[Storage, None] = {}
        for launch in launches:
            needed = dict.fromkeys(launch.storages)
            if len(steps) == most_steps or len(storages | needed) > _SLOTS:
                yield self._launch(steps, list(storages))
                steps, storages = [], {}
            steps.append(launch)
            storages |= needed
        yield self._launch(steps, list(storages))

    def _launch(self, steps: Sequence[Launch], storages: list[Storage]) -> Launch:
        rows = [len(steps)]
        for step in steps:
            arguments = [
                n for x in step.memory for n in (storages.index(x.storage), x.first_element)
            ]
            arguments += step.extents
            rows += self._numbers[step.name], *self._chunks(step), len(arguments), *arguments
        table = _table(np.array(rows))
        memory = [table, self._counters, *storages, *[table] * (_SLOTS - len(storages))]
        return Launch(
            self.name,
            self.source,
            self._workers,
            1,
            tuple(Pointer(storage, 1, 0) for storage in memory),
            (),
            tuple(name for step in steps for name in step.node_names),
        )

    def _chunks(self, step: Launch) -> tuple[int, int]:
        """How many there are, and how many work-items are in one.

        A work-group is a fair amount of work, whatever the kernel.
        """
        even = step.work_items // (self._workers * _CHUNKS_IN_A_PARTITION)
        size = min(max(even, step.group_size // 8, 1), 2 * step.group_size)
        return ceil_div(step.work_items, size), size


def _table(numbers: Array) -> Storage:
    return Operand.constant(as_tensor(numbers.ravel(), INT32)).storage
