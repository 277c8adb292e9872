"""From a schedule to a plan: building its kernels, and finding memory for its tensors."""

import itertools
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from clarinet.ir.tensor import Tensor
from clarinet.ir.types import UINT8
from clarinet.kernels.codegen.emitter import Launch
from clarinet.kernels.codegen.operands import ALIGNMENT, Storage
from clarinet.kernels.codegen.overflow import FLAGS
from clarinet.kernels.codegen.parameters import Pointer
from clarinet.kernels.codegen.persistent import PersistentKernel
from clarinet.kernels.codegen.rendering import prelude
from clarinet.kernels.targets.profile import Profile
from clarinet.opencl import Buffer, Context, Program
from clarinet.runtime.arenas import SharedArenas
from clarinet.runtime.memory import largest_arena, lifetimes, plan_memory
from clarinet.runtime.plan import Plan, Region
from clarinet.runtime.schedule import Schedule, Step


class Planner:
    """Its plans share weights and scratch memory, so they have to take turns."""

    def __init__(self, context: Context, *, step_by_step: bool = False) -> None:
        """With `step_by_step`, each step of a persistent kernel is a launch, and can be timed."""
        self._context, self._step_by_step = context, step_by_step
        # A weight lives for as long as any plan that reads it.
        self._weights: weakref.WeakValueDictionary[str, Buffer] = weakref.WeakValueDictionary()
        self._arenas = SharedArenas(context)
        self._programs: set[Program] = set()

    def build(
        self,
        launches: Iterable[Launch],
        profile: Profile,
        persistent: PersistentKernel | None = None,
    ) -> list[Launch]:
        """Build the kernels as one program, and return the launches whose group is too large."""
        by_name = {x.name: x for x in launches if not (persistent and x.routine)}
        sources = kernel_sources(by_name.values(), persistent)
        self._programs |= self._context.programs.require(sources, prelude(profile))
        kernel = self._context.kernel
        return [x for x in by_name.values() if x.group_size > kernel(x.name).max_group_size]

    def plan(
        self, schedule: Schedule, profile: Profile, *, outer: Mapping[Storage, Region] | None = None
    ) -> Plan:
        """For a loop's body, `outer` has the regions of the plan that runs the loop."""
        limit = largest_arena(profile.max_allocation)
        memory = plan_memory(schedule.steps, schedule.external, limit)
        arenas = [
            self._arenas.get(index, size, limit)
            if outer is None
            else Region(self._context.allocate(size))
            for index, size in enumerate(memory.arena_sizes)
        ]
        regions = {
            storage: Region(arenas[index].buffer, arenas[index].offset + offset)
            for storage, (index, offset) in memory.slots.items()
        }
        if any(FLAGS in step.storages for step in schedule.all_steps()):
            regions[FLAGS] = outer[FLAGS] if outer else self._flags_before(arenas, limit)
        if schedule.persistent:
            # It has only so many arguments, so it takes each arena and each constant once.
            wholes = [Storage(size, UINT8) for size in memory.arena_sizes]
            regions |= zip(wholes, arenas, strict=True)
            homes = {s: (wholes[slot.arena], slot.offset) for s, slot in memory.slots.items()}
            constants: dict[str, Storage] = {}
            for storage in (x for step in schedule.steps for x in step.storages):
                if storage.content is not None:
                    homes[storage] = constants.setdefault(storage.content.fingerprint(), storage), 0
            steps = _merged(schedule.steps, schedule.persistent, homes, self._step_by_step)
            schedule = replace(schedule, steps=list(steps))
        for step in schedule.steps:
            for storage in step.storages:
                if storage.content is not None:
                    regions[storage] = Region(self._uploaded(storage.content))

        def plan_body(body: Schedule) -> Plan:
            return self.plan(replace(body, persistent=schedule.persistent), profile, outer=regions)

        return Plan(self._context, schedule, regions, profile.flush_interval, plan_body)

    def close(self) -> None:
        self._arenas.close()
        self._programs.clear()

    def _flags_before(self, arenas: Sequence[Region], limit: int) -> Region:
        return self._arenas.overflow_flags(arenas[0] if arenas else self._arenas.get(0, 0, limit))

    def _uploaded(self, constant: Tensor) -> Buffer:
        buffer = self._weights.get(constant.fingerprint())
        if buffer is None:
            buffer = self._weights[constant.fingerprint()] = self._context.upload(constant.fold())
        return buffer


def needs_only_one_arena(schedule: Schedule, profile: Profile) -> bool:
    """Whether that is certain, however well its memory is reused."""
    storages = lifetimes(schedule.steps, schedule.external)
    return sum(x.nbytes + ALIGNMENT for x in storages) <= largest_arena(profile.max_allocation)


def kernel_sources(
    launches: Iterable[Launch], persistent: PersistentKernel | None
) -> dict[str, str]:
    """What has to be built to run `launches`, by name."""
    alone = [x for x in launches if not (persistent and x.routine)]
    return {x.name: x.source for x in (*alone, persistent) if x}


def _merged(
    steps: Iterable[Step],
    persistent: PersistentKernel,
    homes: Mapping[Storage, tuple[Storage, int]],
    step_by_step: bool,
) -> Iterator[Step]:
    """`homes` has the storages that lie within another, and after how many of its bytes."""

    def has_routine(step: Step) -> bool:
        return isinstance(step, Launch) and step.routine is not None

    def rebased(x: Pointer) -> Pointer:
        storage, offset = homes.get(x.storage, (x.storage, 0))
        return Pointer(storage, x.itemsize, x.first_element + offset // x.itemsize)

    for can_merge, group in itertools.groupby(steps, has_routine):
        if can_merge:
            launches = (x for x in group if isinstance(x, Launch))
            moved = [replace(x, memory=tuple(map(rebased, x.memory))) for x in launches]
            yield from persistent.merge(moved, step_by_step=step_by_step)
        else:
            yield from group
