"""Memory reuse: storages whose lifetimes do not overlap share the same bytes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from clarinet.ir.types import round_up
from clarinet.kernels.codegen.layout import ALIGNMENT, OVERFLOW_FLAGS
from clarinet.runtime.executable import Block, KernelStep, LoopStep, Scratch, Step, evaluated

# An offset into an arena has to fit a kernel's int argument.
_LARGEST_BUFFER = 2**31 - 1
_TOLERATED_WASTE = 1.1
# Orders in which to place storages, by their bytes and their lives.
_RANKS: tuple[Callable[[int, range], tuple[int, int]], ...] = (
    lambda size, life: (-size, life.start),
    lambda size, life: (-size, -life.start),
    lambda size, life: (-size * len(life), life.start),
    lambda size, life: (-life.stop, -size),
)


class Slot(NamedTuple):
    arena: int
    offset: int


class Use(NamedTuple):
    nbytes: int
    life: range
    """The steps from the first to the last that need it, with those of loops' bodies counted."""


@dataclass(frozen=True)
class MemoryPlan:
    arena_sizes: list[int]
    slots: dict[int, Slot]


def largest_arena(max_allocation: int) -> int:
    """It leaves room for the overflow flags in the same buffer."""
    return min(max_allocation, _LARGEST_BUFFER) - OVERFLOW_FLAGS


def scratch_of(block: Block, results: Sequence[int]) -> dict[int, Use]:
    """By its position in the block, for these results of the formulas."""
    lives: dict[int, range] = {}
    _extend_lives(block.steps, 0, lives)
    return {
        position: Use(evaluated(memory.nbytes, results), life)
        for position, life in lives.items()
        if isinstance(memory := block.memory[position], Scratch)
    }


def _extend_lives(steps: Sequence[Step], time: int, lives: dict[int, range]) -> int:
    """Returns the time after the steps."""
    for step in steps:
        start, time, lasting = time, time + 1, step.memory
        if isinstance(step, LoopStep):
            # Within a body, memory is reused unless it outlasts a round or other loops run beside.
            if len(step.loops) == 1:
                inner = (x for x in step.loops[0].steps if isinstance(x, KernelStep))
                moving = {y.memory for x in inner for y in x.arguments if y.stride}
                lasting = [x for x in lasting if x in lives or x in moving]
            for loop in step.loops:
                time = _extend_lives(loop.steps, time, lives)
        for x in lasting:
            lives[x] = range(min(start, lives[x].start) if x in lives else start, time)
    return time


def plan_memory(uses: Mapping[int, Use], limit: int) -> MemoryPlan:
    """Place them in arenas of up to `limit` bytes.

    Each goes to the lowest gap that is free for its whole life. No one order is best for that, so
    others are tried while the arenas are well above what is ever live at once.
    """
    plans, least = [], largest_live_set(uses)
    for rank in _RANKS:
        plans.append(_placed(dict(sorted(uses.items(), key=lambda x: rank(*x[1]))), limit))
        if sum(plans[-1].arena_sizes) <= _TOLERATED_WASTE * least:
            break
    return min(plans, key=lambda plan: sum(plan.arena_sizes))


def _placed(uses: Mapping[int, Use], limit: int) -> MemoryPlan:
    placed_at: defaultdict[int, list[int]] = defaultdict(list)
    sizes: list[int] = []
    slots: dict[int, Slot] = {}
    for memory, (nbytes, life) in uses.items():
        neighbours = {other for time in life for other in placed_at[time]}
        taken = sorted((slots[other], uses[other].nbytes) for other in neighbours)
        for time in life:
            placed_at[time].append(memory)
        slot = slots[memory] = _lowest_gap(taken, nbytes, limit)
        if slot.arena == len(sizes):
            sizes.append(0)
        sizes[slot.arena] = max(sizes[slot.arena], slot.offset + nbytes)
    return MemoryPlan(sizes, slots)


def largest_live_set(uses: Mapping[int, Use]) -> int:
    """The most bytes that are in use at one step."""
    live: Counter[int] = Counter()
    for nbytes, life in uses.values():
        for time in life:
            live[time] += nbytes
    return max(live.values(), default=0)


def _lowest_gap(taken: Sequence[tuple[Slot, int]], nbytes: int, limit: int) -> Slot:
    gap = Slot(0, 0)
    for slot, size in taken:
        if Slot(gap.arena, gap.offset + nbytes) <= slot:
            break
        end = round_up(slot.offset + size, ALIGNMENT)
        gap = max(gap, Slot(slot.arena, end) if end + nbytes <= limit else Slot(slot.arena + 1, 0))
    return gap
