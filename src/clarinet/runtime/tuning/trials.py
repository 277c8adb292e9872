"""Trials: building a task's variants, checking their output, and timing them."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clarinet.errors import DeviceError
from clarinet.ir.graph import Graph
from clarinet.ir.types import Array
from clarinet.opencl import BoundLaunch, Context, Program, driver_errors
from clarinet.runtime.assembly import assemble
from clarinet.runtime.executable import Executable, Weights
from clarinet.runtime.plan import Binding, Plan, Region
from clarinet.runtime.planner import Planner
from clarinet.runtime.schedule import Schedule, Step
from clarinet.runtime.tuning import samples
from clarinet.runtime.tuning.tasks import Task, Variant
from clarinet.symbolic import ShapeEnv

logger = logging.getLogger(__name__)

_LAUNCHES_TO_TIME = 100


class Trial(NamedTuple):
    """A variant that has given the right output, and is bound to memory."""

    variant: Variant
    plan: Plan


class Bench:
    """Runs the variants of one task, all on the same data and in the same memory."""

    def __init__(self, context: Context, task: Task, launch_seconds: float) -> None:
        self._context, self._task, self._launch_seconds = context, task, launch_seconds
        self._planner = Planner(context, task.profile)
        self._programs: set[Program] = set()
        data = samples.seeded(task)
        # A loop's window stands still here, in memory of its own.
        self._storages = {x: replace(x, window=None) for x in data}
        self._places = [Region(context.upload(values)) for values in data.values()]
        self._blank = data[task.output.storage]
        self._expected: Array | None = None

    def admit(self, variants: Sequence[Variant]) -> list[Trial]:
        """Those that work. The very first has to: it says what the output should be."""
        trials = []
        try:
            with driver_errors("build a round of variants"):
                self._programs |= self._planner.build(self._assembled(variants)[0])
        except DeviceError:
            logger.debug("A round of variants does not build; trying them one by one")
        for variant in variants:
            try:
                with driver_errors("run a variant"):
                    trials.append(self._checked(variant))
            except DeviceError as error:
                if self._expected is None:
                    raise
                logger.debug("Discarding %s for %s: %s", variant.decisions, self._task.label, error)
        return trials

    def time(self, trials: Sequence[Trial], repeats: int) -> Array:
        """Seconds by repeat and by trial. They take turns, so that a drift touches all alike."""
        launches = [launch for trial in trials for launch in trial.plan.launches]
        seconds = np.reshape(self._context.time(launches * repeats), (repeats, -1))
        starts = np.cumsum([0, *(len(trial.plan.launches) for trial in trials[:-1])])
        return np.add.reduceat(seconds + self._launch_seconds, starts, axis=1)

    def _assembled(self, variants: Sequence[Variant]) -> tuple[Executable, Weights]:
        """Each launch by itself, with the task's memory for inputs."""
        launches: list[Step] = []
        for launch in (x for variant in variants for x in variant.launches):
            memory = (
                x._replace(storage=self._storages.get(x.storage, x.storage)) for x in launch.memory
            )
            launches.append(replace(launch, routine=None, variant=None, memory=tuple(memory)))
        steps = Schedule(launches, list(self._storages.values()), [])
        profile = replace(self._task.profile, has_grid_barrier=False)
        return assemble(steps, Graph((), ()), ShapeEnv(), profile)

    def _checked(self, variant: Variant) -> Trial:
        (executable, weights), output = self._assembled([variant]), self._places[0].buffer
        self._programs |= self._planner.build(executable)
        if refused := self._planner.oversized_groups(executable):
            raise DeviceError(f"a kernel refuses groups of {refused[0]}")
        uploaded = self._planner.upload(executable, weights)
        plan, _ = self._planner.plan(executable.segments[0].block, (), uploaded, None)
        self._context.queue.write(output, self._blank)  # What an earlier variant wrote is no proof.
        plan.enqueue(Binding((), ()), self._places)
        found = self._context.read(output, self._blank.size, self._blank.dtype)
        if self._expected is None:
            self._expected = found
        elif not samples.agree(self._task, found, self._expected):
            raise DeviceError("its output differs from the default's")
        return Trial(variant, plan)


def launch_seconds(context: Context) -> float:
    """What a launch costs a run besides its kernel's time, which is all that the device reports."""
    context.programs.require_probe("idle", "kernel void idle(int unused) {}")
    kernel = context.kernel("idle")
    kernel.bind(0, 0)
    batch = context.queue.batch([BoundLaunch(kernel, 1, 1)] * _LAUNCHES_TO_TIME)

    def seconds() -> float:
        start = time.perf_counter()
        batch.enqueue()
        context.queue.finish()
        return time.perf_counter() - start

    return min(seconds() for _ in range(5)) / _LAUNCHES_TO_TIME
