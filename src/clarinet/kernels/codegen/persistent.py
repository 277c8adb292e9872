"""The persistent kernel: one launch for a whole plan on a CPU, with work stealing.

A driver hands out each launch's work-groups to whichever thread wakes first, so a core seldom reads
what it has just written. Here each keeps the same partition of every step. The steps' routines are
in a few libraries, which are built apart from it and from each other. It calls them by address.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from clarinet.kernels.codegen.emitter import Launch
from clarinet.kernels.codegen.merging import Outline, Variant, merged
from clarinet.kernels.codegen.partition import balanced_parts
from clarinet.kernels.codegen.rendering import rendered
from clarinet.kernels.targets.profile import Profile

# A buffer and its offset take 16 of the 1,024 bytes that a kernel's arguments may. Each costs the
# driver time in every launch, which a tiny model feels.
_FEW_SLOTS, _MOST_SLOTS = 16, 60
INTS_IN_A_LINE = 16
# Enough to even out cores of unequal speed.
_CHUNKS_IN_A_PARTITION = 64
# A worker takes one of so many shares of what is left, which allows for a core that much slower.
_SHARES = 3
# Each one costs every later start a few milliseconds.
_MOST_LIBRARIES = 8


class Routine(NamedTuple):
    name: str
    source: str
    pointers: int
    extents: int


class Library(NamedTuple):
    name: str
    source: str
    routines: tuple[str, ...]


def with_merged_routines(launches: Iterable[Launch], profile: Profile) -> dict[int, Launch]:
    """What replaces those whose routines are similar to others, by their identities."""
    groups: dict[Outline, list[tuple[Launch, Variant]]] = {}
    for launch in launches:
        if launch.variant:
            groups.setdefault(launch.variant.outline, []).append((launch, launch.variant))
    found = {}
    for group in groups.values():
        kernel, arguments = merged([variant for _, variant in group], profile)
        for (launch, _), extents in zip(group, arguments, strict=True):
            found[id(launch)] = replace(launch, **kernel._asdict(), extents=extents)
    return found


def libraries(launches: Iterable[Launch], profile: Profile) -> list[Library]:
    """The routines among `launches`, in parts that the cores can build at the same time."""
    found = {
        x.name: Routine(x.name, x.routine, len(x.memory), len(x.extents))
        for x in launches
        if x.routine
    }
    sources = {name: x.source for name, x in found.items()}
    parts = balanced_parts(sources, min(profile.compute_units, _MOST_LIBRARIES))
    return [
        Library(*rendered("codegen/library.cl", profile, routines=tuple(map(found.get, x))), x)
        for x in map(tuple, parts)
        if x
    ]


def persistent_kernel(buffers: int) -> tuple[str, str, int]:
    """Its name, its source and its slots. Models share it, as it has nothing else of theirs."""
    name, source = rendered(
        "codegen/persistent.cl",
        None,
        slots=(slots := _FEW_SLOTS if buffers <= _FEW_SLOTS else _MOST_SLOTS),
        line=INTS_IN_A_LINE // 2,  # The counters are longs.
        shares=_SHARES,
        chunks_in_a_partition=_CHUNKS_IN_A_PARTITION,
    )
    return name, source, slots
