"""Which runs a trace holds for, stage by stage as they read further sizes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from clarinet.ir.types import Array
from clarinet.runtime.plan import Binding
from clarinet.symbolic import Formulas, ShapeEnv

if TYPE_CHECKING:
    from clarinet.ir.graph import Graph


class GuardedGraph(NamedTuple):
    """A trace. Its first outputs are those that a run has to read, in order."""

    graph: "Graph"
    env: ShapeEnv
    reads: int = 0
    may_alias: bool = False
    """Whether its outputs may take over its inputs' memory."""


class Stage:
    def __init__(self, known_sizes: int, formulas: Formulas) -> None:
        self.known_sizes, self.formulas = known_sizes, formulas
        self._evaluate = formulas.compiled()
        self._latest: Binding | None = None

    def bind(self, sizes: list[int]) -> Binding | None:
        """None if a guard fails. The latest sizes give the very same binding again."""
        known, latest = sizes[: self.known_sizes], self._latest
        if latest is not None and latest.sizes == known:
            return latest
        if (results := self._evaluate(known)) is None:
            return None
        self._latest = binding = Binding(known, results)
        return binding


def bind_known(stages: Sequence[Stage], sizes: list[int]) -> list[Binding] | None:
    """For each stage that `sizes` are enough for, or None if a guard of one fails."""
    bindings = []
    for stage in stages:
        if stage.known_sizes > len(sizes):
            break
        if (binding := stage.bind(sizes)) is None:
            return None
        bindings.append(binding)
    return bindings


def as_sizes(value: Array) -> list[int]:
    """What a read adds to a run's sizes. Those of floats are their bits."""
    flat = value.ravel()
    return list(
        map(int, (flat.view(f"i{flat.itemsize}") if flat.dtype.kind == "f" else flat).tolist())
    )
