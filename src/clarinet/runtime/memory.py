"""Memory reuse: storages whose lifetimes do not overlap share the same bytes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from clarinet.ir.types import round_up
from clarinet.kernels.operands import ALIGNMENT, Storage
from clarinet.runtime.schedule import Step

# An offset into an arena has to fit a kernel's int argument.
_LARGEST_ARENA = 2**31 - 1


class Slot(NamedTuple):
    arena: int
    offset: int


@dataclass(frozen=True)
class MemoryPlan:
    arena_sizes: list[int]
    slots: dict[Storage, Slot]


def plan_memory(steps: Sequence[Step], external: Collection[Storage], limit: int) -> MemoryPlan:
    """Place all storages but constants and `external` ones in arenas of up to `limit` bytes.

    The largest goes first, each to the lowest gap that is free for its whole life.
    """
    first: dict[Storage, int] = {}
    last: dict[Storage, int] = {}
    for time, step in enumerate(steps):
        for storage in step.storages:
            if storage.content is None and storage not in external:
                first.setdefault(storage, time)
                last[storage] = time

    sizes: list[int] = []
    slots: dict[Storage, Slot] = {}
    for storage in sorted(first, key=lambda storage: -storage.nbytes):
        taken = sorted(
            (slot, other.nbytes)
            for other, slot in slots.items()
            if first[other] <= last[storage] and first[storage] <= last[other]
        )
        slot = slots[storage] = _lowest_gap(taken, storage.nbytes, min(limit, _LARGEST_ARENA))
        if slot.arena == len(sizes):
            sizes.append(0)
        sizes[slot.arena] = max(sizes[slot.arena], slot.offset + storage.nbytes)
    return MemoryPlan(sizes, slots)


def _lowest_gap(taken: Sequence[tuple[Slot, int]], nbytes: int, limit: int) -> Slot:
    gap = Slot(0, 0)
    for slot, size in taken:
        if Slot(gap.arena, gap.offset + nbytes) <= slot:
            break
        end = round_up(slot.offset + size, ALIGNMENT)
        gap = max(gap, Slot(slot.arena, end) if end + nbytes <= limit else Slot(slot.arena + 1, 0))
    return gap
