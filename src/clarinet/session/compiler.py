"""Compiling a session's segments, with a memory of the recent ones."""

from collections.abc import Hashable

from clarinet.ir.graph import Graph
from clarinet.lru import LRUCache
from clarinet.opencl import KernelRefusedError
from clarinet.runtime.executors import Compiled, Executor
from clarinet.session.segments import Key

_MOST_GRAPHS = 512


class Compiler:
    """A detector reads many counts. Few runs have them all alike, but each segment soon repeats."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._recent: LRUCache[str, Compiled] = LRUCache(_MOST_GRAPHS)
        self.has_compiled = False
        self.handed_over: dict[Hashable, list[Key]] = {}
        """For a kind of segment, what later ones have needed of it, and so are likely to again."""

    def compile(self, graph: Graph, *, variable_extents: bool, may_repeat: bool) -> Compiled:
        if not may_repeat:
            return self._compile(graph, variable_extents)
        if (compiled := self._recent.get(key := graph.fingerprint())) is None:
            self._recent.put(key, compiled := self._compile(graph, variable_extents))
        return compiled

    def simplify(self, refusal: KernelRefusedError) -> bool:
        return self._executor.simplify(refusal)

    def forget(self, *, has_seen_other_shapes: bool) -> None:
        """Compiling the same shape again is no sign that more will follow."""
        self._recent.clear()
        self.has_compiled = has_seen_other_shapes

    def close(self) -> None:
        self._executor.close()

    def _compile(self, graph: Graph, variable_extents: bool) -> Compiled:
        compiled = self._executor.compile(graph, variable_extents=variable_extents)
        self.has_compiled = True
        return compiled
