"""Who computes a captured run: the driver's workers, the calling thread, or both together.

Which is fastest depends on the model, the machine and its load, so they are timed now and then. The
kernels are the same, and so are the results.
"""

import functools
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from clarinet.opencl import KeepingThisCore, KernelRefusedError, Queue
from clarinet.runtime.executable import Block, Executable, KernelStep, LoopStep
from clarinet.runtime.persistent_launches import Crew
from clarinet.runtime.plan import Binding, Place, Plan, Region
from clarinet.runtime.planner import Planner

# A longer run would hold the GIL for longer than Python lets a thread do.
_LONGEST_JOINED = 5e-3
# A longer one gains more from further cores than it loses in waking them.
_LONGEST_ALONE = 0.25e-3
_RUNS_IN_A_TRIAL, _RUNS_BETWEEN_TRIALS = 7, 1000

Compute: TypeAlias = Callable[[dict[int, Place]], None]
"""Runs the kernels on these places, and waits for them."""


class Way(NamedTuple):
    compute: Compute
    longest: float = float("inf")
    """It is tried only if an earlier way takes fewer seconds than this."""


class CallingThread:
    """Its ways to compute a block for one binding. Each is planned when it is first taken."""

    def __init__(
        self,
        executable: Executable,
        block: Block,
        weights: Mapping[str, Region],
        binding: Binding,
        planner: Planner,
        queue: Queue,
        turn: threading.Lock,
    ) -> None:
        self._executable, self._block, self._binding = executable, block, binding
        self._planner, self._queue, self._turn = planner, queue, turn
        self._plan = functools.partial(
            planner.plan, block, binding.results, weights, executable.persistent
        )
        self._workers = executable.persistent.workers if executable.persistent else 1

    def ways(self, is_one_launch: bool) -> list[Way]:
        """None if the data decides how long a run takes."""
        steps, launched = list(self._block.all_steps()), self._executable.launched
        if any(loop.flag for x in steps if isinstance(x, LoopStep) for loop in x.loops):
            return []
        are_routines = not any(x.kernel in launched for x in steps if isinstance(x, KernelStep))
        may_join = is_one_launch and are_routines and self._workers > 1
        return [*[Way(self._joined, _LONGEST_JOINED)] * may_join, Way(self._alone, _LONGEST_ALONE)]

    def _alone(self, places: dict[int, Place]) -> None:
        with self._turn:
            self._queue.finish()  # Its runs use the same scratch memory.
            self._whole_plan.replay(self._binding, places)

    def _joined(self, places: dict[int, Place]) -> None:
        """It starts at once as the persistent kernel's first worker, while the others wake."""
        with self._turn:
            own, others = self._shared_plans
            self._queue.finish()
            try:
                with KeepingThisCore():
                    others.replay(self._binding, places)
                    own.replay(self._binding, places)
            except BaseException:  # Only the last of all workers would have done that.
                self._planner.clear_counters()
                raise
        self._queue.finish()

    @functools.cached_property
    def _whole_plan(self) -> Plan:
        return self._plan(Crew(0, 1, 1, is_calling_thread=True))[0]

    @functools.cached_property
    def _shared_plans(self) -> tuple[Plan, Plan]:
        own = Crew(0, 1, self._workers, is_calling_thread=True)
        return self._plan(own)[0], self._plan(Crew(1, self._workers - 1, self._workers))[0]


class FastestOf:
    """Computes in the way that was fastest in the latest trial."""

    def __init__(self, ways: Sequence[Way]) -> None:
        """The first has to work wherever a general run does."""
        self._ways = list(ways)
        self._fastest, self._runs_left = ways[0].compute, 0
        self._seconds: list[float] = []

    def __call__(self, places: dict[int, Place]) -> None:
        if self._runs_left > 0:
            self._runs_left -= 1
            self._fastest(places)
        else:
            self._try(places)

    def _try(self, places: dict[int, Place]) -> None:
        """A trial times a few runs in each way, one way after another."""
        seconds, start = self._seconds, time.perf_counter()
        try:
            self._ways[len(seconds) // _RUNS_IN_A_TRIAL].compute(places)
        except KernelRefusedError:
            if len(seconds) < _RUNS_IN_A_TRIAL:
                raise
            self._seconds, self._ways = [], self._ways[:1]
            self._ways[0].compute(places)
            return
        # A copy, so that an interrupt cannot leave a trial that is over but has no winner.
        seconds = [*seconds, time.perf_counter() - start]
        if len(seconds) % _RUNS_IN_A_TRIAL:
            self._seconds = seconds
            return
        starts = range(0, len(seconds), _RUNS_IN_A_TRIAL)
        medians = [sorted(seconds[i : i + _RUNS_IN_A_TRIAL])[_RUNS_IN_A_TRIAL // 2] for i in starts]
        untried, least = self._ways[len(medians) :], min(medians)
        if not untried or least > untried[0].longest:
            self._fastest = self._ways[medians.index(least)].compute
            self._runs_left, seconds = _RUNS_BETWEEN_TRIALS, []
        self._seconds = seconds
