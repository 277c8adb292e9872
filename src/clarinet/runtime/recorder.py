"""An executor that keeps what the others forget: graphs, schedules, and each launch's time."""

import weakref
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from clarinet.ir.graph import Graph
from clarinet.ir.node import Node
from clarinet.kernels.codegen.emitter import Emitter, Launch
from clarinet.kernels.codegen.operands import Operand, Storage
from clarinet.kernels.fusion.units import Unit
from clarinet.kernels.targets.profile import Profile
from clarinet.opencl import Context, Hardware, Kernel, driver_errors
from clarinet.runtime.arrays import DeviceArray, Value
from clarinet.runtime.costs import Cost, cost_of
from clarinet.runtime.executors import Compiled, FallbackPolicy, OpenCLExecutor
from clarinet.runtime.plan import Plan, Region
from clarinet.runtime.planner import Planner
from clarinet.runtime.schedule import EmitUnit, OverflowChecks, Schedule
from clarinet.runtime.tuning import Level, Result


class Record(NamedTuple):
    """One compiled segment."""

    graph: Graph
    """After the passes."""
    schedule: Schedule
    profile: Profile


class Timed(NamedTuple):
    launch: Launch
    start: int
    end: int
    """Both in nanoseconds of the device's clock."""
    cost: Cost
    """Of its whole unit. The launches of one unit have the very same object."""


class Recorder(OpenCLExecutor):
    """It has a queue of its own, and waits after each segment, so others can read the results."""

    def __init__(
        self, hardware: Hardware, policy: FallbackPolicy, tuning: Level, tuning_file: Path | None
    ) -> None:
        context, self._queue = hardware.open().for_timing()
        super().__init__(hardware, policy, tuning, tuning_file, context)
        self._planner = self._steps = _StepPlanner(context)
        self._costs: dict[Launch, Cost] = {}
        self.compiled: list[Record] = []
        self._ran: list[Record] = []

    def compile(self, graph: Graph, *, variable_extents: bool) -> Compiled:
        compiled = super().compile(graph, variable_extents=variable_extents)
        record, queue, ran = self.compiled[-1], self._queue, self._ran

        def run(inputs: Sequence[Value], into: Mapping[int, DeviceArray] = {}) -> list[DeviceArray]:
            results = compiled.run(inputs, into)
            with driver_errors("run the model"):
                queue.finish()
            ran.append(record)
            return results

        return replace(compiled, run=run)

    def schedule(self, graph: Graph, *, variable_extents: bool) -> Schedule:
        result = super().schedule(graph, variable_extents=variable_extents)
        self.compiled.append(self._latest._replace(schedule=result))
        return result

    def take(self) -> tuple[list[Record], list[Timed]]:
        """The segments and the launches that have run since the last call."""
        ran = self._ran.copy()
        self._ran.clear()
        with driver_errors("time the model"):
            spans = self._queue.take_spans()
        launches = [self._steps.launch_of[span.launch.kernel] for span in spans]
        return ran, [
            Timed(launch, span.start, span.end, self._costs.get(launch) or _copying(launch))
            for launch, span in zip(launches, spans, strict=True)
        ]

    @property
    def tuning_results(self) -> Mapping[str, Result]:
        return self._tuner.used

    def _lower(
        self,
        graph: Graph,
        emitter: Emitter,
        on_host: Mapping[Node, str],
        emit: EmitUnit,
        checks: OverflowChecks,
    ) -> Schedule:
        def noted(emitter: Emitter, unit: Unit, inputs: Sequence[Operand], output: Operand) -> None:
            emit(emitter, unit, inputs, output)
            self._costs |= dict.fromkeys(emitter.launches, cost_of(unit, inputs, output))

        result = super()._lower(graph, emitter, on_host, noted, checks)
        self._latest = Record(graph, result, emitter.profile)
        return result


class _StepPlanner(Planner):
    """Makes each step of a persistent kernel a launch, and knows which that stands for."""

    def __init__(self, context: Context) -> None:
        super().__init__(context, step_by_step=True)
        self.launch_of: weakref.WeakKeyDictionary[Kernel, Launch] = weakref.WeakKeyDictionary()

    def plan(
        self, schedule: Schedule, profile: Profile, *, outer: Mapping[Storage, Region] | None = None
    ) -> Plan:
        plan = super().plan(schedule, profile, outer=outer)
        steps = [step for step in schedule.steps if isinstance(step, Launch)]
        self.launch_of.update(zip((x.kernel for x in plan.launches), steps, strict=True))
        return plan


def _copying(launch: Launch) -> Cost:
    """What is in no unit is a copy, of no more than its smaller side."""
    return Cost(0, 2 * min(storage.nbytes for storage in launch.storages))
