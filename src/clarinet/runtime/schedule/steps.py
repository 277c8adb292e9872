"""A schedule: steps over storages, whose extents may be symbolic."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from clarinet.ir.types import Array
from clarinet.kernels.codegen.emitter import Launch
from clarinet.kernels.codegen.operands import Operand, Storage
from clarinet.runtime.costs import Cost
from clarinet.runtime.schedule.aliases import NO_ALIASES, Aliases
from clarinet.symbolic import Extent


@dataclass(frozen=True)
class HostStep:
    """Reads its inputs back, calls `function`, and writes each result over a whole storage."""

    function: Callable[[Sequence[Array], Callable[[Extent], int]], list[Array]]
    """It also gets what gives the run's value of a symbolic extent."""
    inputs: tuple[Operand, ...]
    outputs: tuple[Storage, ...]
    node_names: tuple[str, ...]
    reason: str

    @property
    def storages(self) -> list[Storage]:
        return [*(operand.storage for operand in self.inputs), *self.outputs]


@dataclass(frozen=True)
class Rounds:
    """Runs `steps` up to `limit` times, and only while `flag` holds. Windows move meanwhile."""

    steps: list["Step"]
    limit: Extent | None
    flag: Storage | None
    cost: Cost
    """Of one round."""


@dataclass(frozen=True)
class LoopStep:
    """Loops that do not depend on each other."""

    loops: list[Rounds]
    is_serial: Extent
    """1 if each is better off on a core of its own than with all cores sharing each step."""

    @property
    def storages(self) -> list[Storage]:
        inner = [x for loop in self.loops for step in loop.steps for x in step.storages]
        return [x.home for x in (*inner, *(loop.flag for loop in self.loops if loop.flag))]


@dataclass(frozen=True)
class ReadStep:
    """A graph break: the later steps depend on the sizes in `storage`."""

    storage: Storage

    @property
    def storages(self) -> list[Storage]:
        return [self.storage]


Step: TypeAlias = Launch | HostStep | LoopStep | ReadStep


@dataclass(frozen=True)
class Schedule:
    steps: list[Step]
    inputs: list[Storage]
    outputs: list[Storage]
    costs: Mapping[int, tuple[int, Cost]] = field(default_factory=dict)
    """By a launch's `id`: the number of its unit, and that unit's cost."""
    setup: Sequence[Step] = ()
    """Steps that need no data, and so are run only when the inputs' extents change."""
    aliases: Aliases = NO_ALIASES

    def all_steps(self) -> Iterator[Step]:
        """With those in the bodies of loops."""
        return _all_steps([*self.setup, *self.steps])


def _all_steps(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        for loop in step.loops if isinstance(step, LoopStep) else ():
            yield from _all_steps(loop.steps)
