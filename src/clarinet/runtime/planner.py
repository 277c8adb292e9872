"""From an executable's blocks to plans: finding memory for their tensors."""

from collections.abc import Mapping, Sequence

import numpy as np

from clarinet.ir.types import INT32
from clarinet.kernels.targets.profile import Profile
from clarinet.opencl import Buffer, Context, Program
from clarinet.runtime.arenas import SharedArenas
from clarinet.runtime.executable import (
    Block,
    Executable,
    Flags,
    KernelStep,
    PersistentKernel,
    Scratch,
    Step,
    Weight,
    Weights,
)
from clarinet.runtime.memory import MemoryPlan, largest_arena, plan_memory, scratch_of
from clarinet.runtime.persistent_launches import MOST_STEPS, Crew, Merger
from clarinet.runtime.plan import Plan, Region
from clarinet.runtime.profiler import Profiler
from clarinet.runtime.weights import SharedWeights

# From here on, a board is more likely to be short of memory than of the time to start a compiler.
_LARGE_WEIGHTS = 64 << 20


class Planner:
    """Its plans share weights and scratch memory, so they have to take turns."""

    def __init__(
        self, context: Context, profile: Profile, profiler: Profiler | None = None
    ) -> None:
        self._context, self._profile, self._profiler = context, profile, profiler
        self.limit = largest_arena(profile.max_allocation)
        self._weights = SharedWeights(context, self.limit, profile)
        self._arenas = SharedArenas(context)
        self._counters: dict[int, Buffer] = {}

    def build(self, executable: Executable) -> set[Program]:
        """Its kernels are there for as long as the result is held."""
        return self._context.programs.require(executable.launched, executable.prelude)

    def oversized_groups(self, executable: Executable) -> list[int]:
        """Builds its kernels, and gives the sizes of the work-groups that they refuse."""
        _held = self.build(executable)
        launched, kernel = executable.launched, self._context.kernel
        steps = (x for x in executable.all_steps() if isinstance(x, KernelStep))
        sizes = {x.kernel: x.group_size for x in steps if x.kernel in launched}
        return [size for name, size in sizes.items() if size > kernel(name).max_group_size]

    def upload(self, executable: Executable, weights: Weights) -> dict[str, Region]:
        if sum(executable.weight_sizes.values()) > _LARGE_WEIGHTS:
            self._context.programs.free_compiler()
        return self._weights.upload(executable.weights.values(), weights)

    def plan(
        self,
        block: Block,
        capacities: Sequence[int],
        weights: Mapping[str, Region],
        persistent: PersistentKernel | None,
        crew: Crew | None = None,
    ) -> tuple[Plan, Region | None]:
        """With room for formulas' results up to `capacities`, and where its overflow flags are."""
        layout = plan_memory(scratch_of(block, capacities), self.limit)
        arenas = [
            self._arenas.get(index, size, self.limit)
            for index, size in enumerate(layout.arena_sizes)
        ]
        regions = {
            memory: Region(arenas[index].buffer, arenas[index].offset + offset)
            for memory, (index, offset) in layout.slots.items()
        }
        flags = None
        if any(type(x) is Flags for x in block.memory):
            first = arenas[0] if arenas else self._arenas.get(0, 0, self.limit)
            flags = self._arenas.overflow_flags(first)
        for position, memory in enumerate(block.memory):
            if isinstance(memory, Weight):
                regions[position] = weights[memory.key]
            elif isinstance(memory, Flags) and flags:
                regions[position] = flags

        merged = block
        if persistent:
            merged = self._merged(block, persistent, crew, layout, arenas, regions)
        context = self._context
        if crew and crew.is_calling_thread:
            assert context.on_calling_thread is not None
            context = context.on_calling_thread
        plan = Plan(context, merged, regions, self._profile)
        if self._profiler:
            steps = [x for x in block.all_steps() if isinstance(x, KernelStep)]
            self._profiler.watch(plan.launches, steps)
        return plan, flags

    @property
    def may_use_calling_thread(self) -> bool:
        return not self._profiler and self._context.on_calling_thread is not None

    def clear_counters(self) -> None:
        """After a launch of the persistent kernel that some of its workers have missed."""
        for buffer in self._counters.values():
            self._context.queue.fill(buffer, 0, 0, buffer.size)

    def close(self) -> None:
        self._arenas.close()
        self._counters.clear()

    def _merged(
        self,
        block: Block,
        kernel: PersistentKernel,
        crew: Crew | None,
        layout: MemoryPlan,
        arenas: Sequence[Region],
        regions: dict[int, Region],
    ) -> Block:
        """With launches of the persistent kernel, whose further memory it adds to `regions`."""
        first = len(block.memory)
        homes = {x: (first + slot.arena, slot.offset) for x, slot in layout.slots.items()}
        firsts: dict[int, int] = {}
        for position, weight in enumerate(block.memory):
            if isinstance(weight, Weight):
                home = firsts.setdefault(id(regions[position].buffer), position)
                homes[position] = home, regions[position].offset - regions[home].offset
        count = (MOST_STEPS + 1) * kernel.counters_per_step
        if count not in self._counters:  # Each launch leaves them zero again.
            self._counters[count] = self._context.upload(np.zeros(count, INT32))
        regions |= enumerate([*arenas, Region(self._counters[count])], start=first)
        memory = [*block.memory, *map(Scratch, [*layout.arena_sizes, count * INT32.itemsize])]
        # To be timed, each step has to be a launch.
        most_steps = 1 if self._profiler else MOST_STEPS
        apart = (name for name in kernel.libraries if name != kernel.kernel)
        addresses = {name: self._context.address_of(name) for name in apart}
        merger = Merger(kernel, addresses, memory, homes, len(memory) - 1, most_steps, crew)
        steps: tuple[Step, ...] = tuple(merger.merged(block.steps))
        return Block(tuple(memory), steps)
