"""From an optimized graph to a flat list of steps over symbolic storage."""

from collections.abc import Mapping

from clarinet.ir.graph import Graph
from clarinet.ir.node import Node
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.lowering import emit_unit
from clarinet.runtime.schedule.aliases import NO_ALIASES, Alias, Aliases, find_aliases
from clarinet.runtime.schedule.loops import LoopScheduler
from clarinet.runtime.schedule.scheduler import EmitUnit, OverflowChecks
from clarinet.runtime.schedule.steps import HostStep, LoopStep, ReadStep, Schedule, Step

__all__ = [
    "NO_ALIASES",
    "Alias",
    "HostStep",
    "LoopStep",
    "OverflowChecks",
    "ReadStep",
    "Schedule",
    "Step",
    "find_aliases",
    "schedule",
]

_NO_CHECKS = OverflowChecks()


def schedule(
    graph: Graph,
    emitter: Emitter,
    on_host: Mapping[Node, str],
    emit: EmitUnit = emit_unit,
    checks: OverflowChecks = _NO_CHECKS,
    reads: int = 0,
    aliases: Aliases = NO_ALIASES,
) -> Schedule:
    """`on_host` has the nodes that the device cannot run, and why.

    A run reads the first `reads` of the graph's outputs, one after another.
    """
    return LoopScheduler(graph, emitter, on_host, emit, checks).run(reads, aliases)
