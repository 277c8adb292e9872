"""Memory reuse: storages whose lifetimes do not overlap share the same bytes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from clarinet.ir.types import round_up
from clarinet.kernels.codegen.operands import ALIGNMENT, Storage
from clarinet.kernels.codegen.overflow import FLAGS
from clarinet.runtime.schedule import Step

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


@dataclass(frozen=True)
class MemoryPlan:
    arena_sizes: list[int]
    slots: dict[Storage, Slot]


def largest_arena(max_allocation: int) -> int:
    """It leaves room for the overflow flags in the same buffer."""
    return min(max_allocation, _LARGEST_BUFFER) - FLAGS.nbytes


def plan_memory(steps: Sequence[Step], external: Collection[Storage], limit: int) -> MemoryPlan:
    """Place all storages but constants and `external` ones in arenas of up to `limit` bytes.

    Each goes to the lowest gap that is free for its whole life. No one order is best for that, so
    others are tried while the arenas are well above what is ever live at once.
    """
    lives = lifetimes(steps, external)
    plans, least = [], largest_live_set(lives)
    for rank in _RANKS:
        order = sorted(lives, key=lambda storage: rank(storage.nbytes, lives[storage]))
        plans.append(_placed({storage: lives[storage] for storage in order}, limit))
        if sum(plans[-1].arena_sizes) <= _TOLERATED_WASTE * least:
            break
    return min(plans, key=lambda plan: sum(plan.arena_sizes))


def _placed(lives: Mapping[Storage, range], limit: int) -> MemoryPlan:
    placed_at: defaultdict[int, list[Storage]] = defaultdict(list)
    sizes: list[int] = []
    slots: dict[Storage, Slot] = {}
    for storage in lives:
        neighbours = {other for time in lives[storage] for other in placed_at[time]}
        taken = sorted((slots[other], other.nbytes) for other in neighbours)
        for time in lives[storage]:
            placed_at[time].append(storage)
        slot = slots[storage] = _lowest_gap(taken, storage.nbytes, limit)
        if slot.arena == len(sizes):
            sizes.append(0)
        sizes[slot.arena] = max(sizes[slot.arena], slot.offset + storage.nbytes)
    return MemoryPlan(sizes, slots)


def lifetimes(steps: Sequence[Step], external: Collection[Storage]) -> dict[Storage, range]:
    """The steps from the first to the last use of each storage that needs a place."""
    lives: dict[Storage, range] = {}
    for time, step in enumerate(steps):
        for storage in step.storages:
            if storage.content is None and storage not in external:
                lives[storage] = range(lives[storage].start if storage in lives else time, time + 1)
    return lives


def largest_live_set(lives: Mapping[Storage, range]) -> int:
    """The most bytes that are in use at one step."""
    live: Counter[int] = Counter()
    for storage, life in lives.items():
        for time in life:
            live[time] += storage.nbytes
    return max(live.values(), default=0)


def _lowest_gap(taken: Sequence[tuple[Slot, int]], nbytes: int, limit: int) -> Slot:
    gap = Slot(0, 0)
    for slot, size in taken:
        if Slot(gap.arena, gap.offset + nbytes) <= slot:
            break
        end = round_up(slot.offset + size, ALIGNMENT)
        gap = max(gap, Slot(slot.arena, end) if end + nbytes <= limit else Slot(slot.arena + 1, 0))
    return gap
