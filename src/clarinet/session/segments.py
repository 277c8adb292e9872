"""Segments: the parts of a model between graph breaks, where tracing has to know a value.

Most models have one. Where a count, a shape or a condition depends on the data, the segment that
computes it ends, and what follows is traced for the value that is read back. So the segments for
one signature form a tree, and a run takes one path through it.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from clarinet.frontends.model import TensorInfo
from clarinet.ir.state import Variable
from clarinet.lru import LRUCache
from clarinet.runtime.arrays import Value
from clarinet.runtime.executors import Compiled

MOST_SEGMENTS = 128


class Position(NamedTuple):
    """Names a tensor in every trace that has read the same values so far."""

    depth: int
    number: int


Key: TypeAlias = str | Variable | Position
"""An input's name, a variable, or a tensor that a segment computes."""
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
class Segment:
    """Ends by reading `deciding`, a tensor that is there once `work`, if any, has run."""

    work: Work | None
    deciding: Key
    following: dict[Hashable, "Segment | LastSegment"] = field(default_factory=dict)

    def decision(self, values: Values) -> bytes:
        values[self.deciding] = value = np.asarray(values[self.deciding])  # Waits, but only once.
        return value.tobytes()


@dataclass(eq=False)
class LastSegment:
    """Its work gives the model's outputs, and then the new value of each of `variables`."""

    work: Work
    outputs: list[TensorInfo]
    variables: list[Variable]


class Tree:
    """The segments for one signature. The least recently used give way to new ones."""

    def __init__(self) -> None:
        self.root: Segment | LastSegment | None = None
        self._places: LRUCache[Segment | LastSegment, tuple[Segment, Hashable]] = LRUCache(
            MOST_SEGMENTS
        )

    def follow(self, values: Values) -> tuple[list[Segment], LastSegment | None]:
        """Run the known segments up to the last, and return them and that, if it is known too."""
        path: list[Segment] = []
        segment = self.root
        # Another thread may have added a segment that needs more than this run has computed.
        while segment and all(key in values for key in _needs(segment)):
            if isinstance(segment, LastSegment):
                return path, segment
            if segment.work:
                segment.work.run(values)
            path.append(segment)
            segment = segment.following.get(segment.decision(values))
        return path, None

    def add(self, segment: Segment | LastSegment, path: Sequence[Segment], values: Values) -> None:
        if not path:
            self.root = segment
            return
        parent, decision = path[-1], path[-1].decision(values)
        if decision in parent.following:  # Two threads have traced the same.
            self._places.discard(parent.following[decision])
        parent.following[decision] = segment
        self._places.capacity = max(MOST_SEGMENTS, len(path) + 1)
        self.touch(path)
        for older, its_decision in self._places.put(segment, (parent, decision)):
            del older.following[its_decision]

    def touch(self, path: Sequence[Segment | LastSegment]) -> None:
        for segment in reversed(path[1:]):  # So that no segment goes before those that follow it.
            self._places.get(segment)


def _needs(segment: Segment | LastSegment) -> list[Key]:
    if segment.work:
        return segment.work.inputs
    assert isinstance(segment, Segment)
    return [segment.deciding]
