"""The persistent kernel: one launch for a whole plan on a CPU, with work stealing.

A driver hands out each launch's work-groups to whichever thread wakes first, so a core seldom reads
what it has just written. Here each keeps the same partition of every step. There is also one kernel
to link and to load instead of dozens.
"""

from collections.abc import Iterable
from typing import NamedTuple

from clarinet.kernels.codegen.emitter import Launch
from clarinet.kernels.codegen.rendering import rendered
from clarinet.kernels.targets.profile import Profile

# A buffer and its offset take 16 of the 1,024 bytes that a kernel's arguments may. Each costs the
# driver time in every launch, which a tiny model feels.
_FEW_SLOTS, _MOST_SLOTS = 16, 60
INTS_IN_A_LINE = 16
# Enough to even out cores of unequal speed, and too few for taking them to cost anything.
_CHUNKS_IN_A_PARTITION = 24


class Routine(NamedTuple):
    name: str
    source: str
    pointers: int
    extents: int


def persistent_kernel(
    launches: Iterable[Launch], profile: Profile, buffers: int = _MOST_SLOTS
) -> tuple[str, str, tuple[str, ...], int] | None:
    """Its name, source, routines' names and slots, if any of `launches` is a routine."""
    found = {
        Routine(x.name, x.routine, len(x.memory), len(x.extents)) for x in launches if x.routine
    }
    if not found:
        return None
    name, source = rendered(
        "codegen/persistent.cl",
        profile,
        routines=(routines := tuple(sorted(found))),
        slots=(slots := _FEW_SLOTS if buffers <= _FEW_SLOTS else _MOST_SLOTS),
        line=INTS_IN_A_LINE // 2,  # The counters are longs.
        chunks_in_a_partition=_CHUNKS_IN_A_PARTITION,
    )
    return name, source, tuple(routine.name for routine in routines), slots
