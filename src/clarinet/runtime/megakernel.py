"""Which launches a GPU's megakernel takes over."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from clarinet.kernels.codegen.emitter import Launch
from clarinet.kernels.codegen.megakernel import (
    MOST_BYTES,
    MOST_ITEMS,
    MOST_OPERATIONS,
    NARROW,
    WIDE,
    Routine,
    megakernel,
    routine_of,
)
from clarinet.kernels.targets.profile import Profile
from clarinet.runtime.executable import PersistentKernel
from clarinet.runtime.schedule import Schedule, Step
from clarinet.symbolic import typical

SHORTEST_RUN = 8
"""Fewer steps do not make up for the megakernel's own start."""
# Of a run's mean step without tensor cores, for each compute unit. Routines multiply more slowly
# than kernels do.
_MOST_MEAN_OPERATIONS = 1 << 19
# Each makes its launch slower.
_MOST_SLOTS = 60
_REGISTERS_IN_A_UNIT = 65536


class SmallSteps(NamedTuple):
    routines: dict[int, Routine]
    """By their launches' identities."""
    group_size: int = NARROW

    def megakernel(self, buffers: int, profile: Profile) -> tuple[PersistentKernel, str]:
        """With its source, for runs of steps that need up to so many `buffers`."""
        routines = sorted(set(self.routines.values()))
        slots = max(min(buffers, _MOST_SLOTS), *(len(x.operands) for x in routines))
        name, source = megakernel(routines, slots, self.group_size, profile)
        names = {name: tuple(x.name for x in routines)}
        return PersistentKernel(
            name, names, profile.compute_units, slots, 1, self.group_size
        ), source


def small_steps(schedule: Schedule, profile: Profile) -> SmallSteps:
    """The launches in long runs of small ones."""
    if not profile.has_grid_barrier:
        return SmallSteps({})

    def routine(step: Step) -> tuple[Launch, Routine] | None:
        if not isinstance(step, Launch) or len(step.memory) > _MOST_SLOTS:
            return None
        operations, nbytes = cost[1] if (cost := schedule.costs.get(id(step))) else (0, 0)
        sizes = step.work_items, nbytes, operations
        limits = zip(sizes, (MOST_ITEMS, MOST_BYTES, MOST_OPERATIONS), strict=True)
        is_small = all(typical(n) <= most * profile.compute_units for n, most in limits)
        return (step, found) if is_small and (found := routine_of(step)) else None

    def gains(run: Sequence[Launch]) -> bool:
        plain = (x for x in run if not x.uses_tensor_cores)
        by_unit = dict(cost for x in plain if (cost := schedule.costs.get(id(x))))
        operations = sum(typical(cost.operations) for cost in by_unit.values())
        most = _MOST_MEAN_OPERATIONS * profile.compute_units * len(run)
        return len(run) >= SHORTEST_RUN and operations <= most

    groups = itertools.groupby(map(routine, schedule.steps), bool)
    runs = (list(filter(None, group)) for _, group in groups)
    chosen = [pair for run in runs if gains([launch for launch, _ in run]) for pair in run]
    group_size = _group_size([launch for launch, _ in chosen], profile)
    return SmallSteps({id(launch): found for launch, found in chosen}, group_size)


def _group_size(launches: Sequence[Launch], profile: Profile) -> int:
    """A wide one halves the rounds of a large step, but also every step's registers."""
    large = sum(typical(x.work_items) > NARROW * profile.compute_units for x in launches)
    have_room = all(x.registers <= _REGISTERS_IN_A_UNIT // WIDE for x in launches)
    return WIDE if have_room and 5 * large > len(launches) else NARROW
