"""Stages: the parts of a model between the values that its tracing has to know.

Most models have one. Where a count, a shape or a condition depends on the data, the stage that
computes it ends, and what follows is traced for the value that is read back. So the stages for one
signature form a tree, and a run takes one path through it.
"""

from collections import OrderedDict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from clarinet.frontends.model import TensorInfo
from clarinet.ir.state import Variable
from clarinet.runtime.arrays import Value
from clarinet.runtime.executors import Compiled

MOST_STAGES = 128


class Position(NamedTuple):
    """Names a tensor in every trace that has read the same values so far."""

    depth: int
    number: int


Key: TypeAlias = str | Variable | Position
"""An input's name, a variable, or a tensor that a stage computes."""
Values: TypeAlias = dict[Key, Value]


@dataclass(frozen=True)
class Work:
    compiled: Compiled
    inputs: list[Key]
    outputs: list[Key]
    variable_extents: bool
    nodes: dict[str, str]
    """The names of the model's nodes in it, each with a primitive that stands for it."""

    def run(self, values: Values) -> None:
        results = self.compiled.run([values[key] for key in self.inputs])
        if monitor := self.compiled.monitor:
            monitor.check()
        for key, result in zip(self.outputs, results, strict=True):
            values.setdefault(key, result)  # On a second run, what has been decided stands.


@dataclass(eq=False)
class Stage:
    """Ends by reading `deciding`, a tensor that is there once `work`, if any, has run."""

    work: Work | None
    deciding: Key
    following: dict[Hashable, "Stage | LastStage"] = field(default_factory=dict)

    def decision(self, values: Values) -> bytes:
        values[self.deciding] = value = np.asarray(values[self.deciding])  # Waits, but only once.
        return value.tobytes()


@dataclass(eq=False)
class LastStage:
    """Its work gives the model's outputs, and then the new value of each of `variables`."""

    work: Work
    outputs: list[TensorInfo]
    variables: list[Variable]


class Tree:
    """The stages for one signature. The least recently used give way to new ones."""

    def __init__(self) -> None:
        self.root: Stage | LastStage | None = None
        self._places: OrderedDict[Stage | LastStage, tuple[Stage, Hashable]] = OrderedDict()

    def follow(self, values: Values) -> tuple[list[Stage], LastStage | None]:
        """Run the known stages up to the last, and return them and that, if it is known too."""
        path: list[Stage] = []
        stage = self.root
        # Another thread may have added a stage that needs more than this run has computed.
        while stage and all(key in values for key in _needs(stage)):
            if isinstance(stage, LastStage):
                return path, stage
            if stage.work:
                stage.work.run(values)
            path.append(stage)
            stage = stage.following.get(stage.decision(values))
        return path, None

    def add(self, stage: Stage | LastStage, path: Sequence[Stage], values: Values) -> None:
        if not path:
            self.root = stage
            return
        parent, decision = self._places[stage] = path[-1], path[-1].decision(values)
        if decision in parent.following:  # Two threads have traced the same.
            del self._places[parent.following[decision]]
        parent.following[decision] = stage

    def touch(self, path: Sequence[Stage | LastStage]) -> None:
        for stage in reversed(path[1:]):  # So that no stage goes before those that follow it.
            if stage in self._places:
                self._places.move_to_end(stage)
        while len(self._places) > max(MOST_STAGES, len(path)):
            _, (parent, decision) = self._places.popitem(last=False)
            del parent.following[decision]


def _needs(stage: Stage | LastStage) -> list[Key]:
    if stage.work:
        return stage.work.inputs
    assert isinstance(stage, Stage)
    return [stage.deciding]
