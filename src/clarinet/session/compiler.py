"""Compiling a session's stages, with a memory of the recent ones."""

from collections import OrderedDict
from collections.abc import Hashable

from clarinet.ir.graph import Graph
from clarinet.opencl import KernelRefusedError
from clarinet.runtime.executors import Compiled, Executor
from clarinet.session.stages import Key

_MOST_GRAPHS = 512


class Compiler:
    """A detector reads many counts. Few runs have them all alike, but each stage soon repeats."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._recent: OrderedDict[str, Compiled] = OrderedDict()
        self.has_compiled = False
        self.handed_over: dict[Hashable, list[Key]] = {}
        """For a kind of stage, what later ones have needed of it, and so are likely to again."""

    def compile(self, graph: Graph, *, variable_extents: bool, may_repeat: bool) -> Compiled:
        if not may_repeat:
            return self._compile(graph, variable_extents)
        key = graph.fingerprint()
        if key not in self._recent:
            self._recent[key] = self._compile(graph, variable_extents)
        self._recent.move_to_end(key)
        if len(self._recent) > _MOST_GRAPHS:
            self._recent.popitem(last=False)
        return self._recent[key]

    def simplify(self, refusal: KernelRefusedError) -> bool:
        return self._executor.simplify(refusal)

    def forget(self) -> None:
        self._recent.clear()

    def close(self) -> None:
        self._executor.close()

    def _compile(self, graph: Graph, variable_extents: bool) -> Compiled:
        compiled = self._executor.compile(graph, variable_extents=variable_extents)
        self.has_compiled = True
        return compiled
