"""Running graphs on an OpenCL device."""

import functools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clarinet.ir.types import Array
from clarinet.kernels.targets.profile import Profile
from clarinet.opencl import Hardware, KernelRefusedError, driver_errors
from clarinet.runtime.aliasing import as_numpy
from clarinet.runtime.arrays import DeviceArray, Value, download
from clarinet.runtime.device import Device
from clarinet.runtime.executable import Executable, Weights
from clarinet.runtime.fallback import FallbackPolicy
from clarinet.runtime.guards import GuardedGraph
from clarinet.runtime.in_place import can_be_read_in_place
from clarinet.runtime.loaded import LoadedExecutable
from clarinet.runtime.measuring import measured_profile
from clarinet.runtime.overflow import OverflowRecord
from clarinet.runtime.planned_blocks import Resources
from clarinet.runtime.planner import Planner
from clarinet.runtime.profiler import Profiler
from clarinet.runtime.streams import Run, Stream
from clarinet.runtime.tuning import Level, TuningResults
from clarinet.symbolic.environment import Specialization

if TYPE_CHECKING:
    from clarinet.runtime.compiler import Compiler

_RUNNING = driver_errors("run the model")
# A generator would cost a small model's run some microseconds.
_IS_ALIASED, _SIZE = attrgetter("_is_aliased"), attrgetter("size")


def specialization_for(profile: Profile) -> Specialization:
    # A CPU's kernels hardly depend on sizes, and take the longest to build.
    return "none" if profile.runs_items_in_turn else "classes"


class OpenCLExecutor:
    def __init__(
        self,
        hardware: Hardware,
        policy: FallbackPolicy,
        tuning: Level = "none",
        tuning_file: Path | None = None,
        *,
        profile: Profile | None = None,
        profiler: Profiler | None = None,
    ) -> None:
        self.profile = profile or measured_profile(hardware)
        self.hardware, self.policy = hardware, policy
        self._context = context = profiler.context if profiler else hardware.open()
        self.tuning = TuningResults(hardware, tuning, tuning_file)
        self.resources = Resources(
            Device(hardware),
            context,
            Planner(context, self.profile, profiler),
            context.memory.pool(),
            OverflowRecord(),
            threading.Lock(),
            self.profile.reads_in_place,
        )
        self._stream: Stream | None = None
        by_device = specialization_for(self.profile)
        self.specialization: Specialization = by_device if tuning == "none" else "inputs"

    @functools.cached_property
    def compiler(self) -> "Compiler":
        # Slow to import.
        from clarinet.runtime.compiler import Compiler
        from clarinet.runtime.tuning.tuner import Tuner

        _, _, planner, _, overflows, *_ = self.resources
        tuner = Tuner(self.hardware, self.tuning)
        return Compiler(self.hardware, self.profile, self.policy, tuner, overflows, planner)

    @property
    def identity(self) -> str:
        """What an executable depends on, besides its trace, tuning results and probes."""
        return repr((self._context.programs.identity, self.profile, self.tuning.level))

    @property
    def compiles_as_new(self) -> bool:
        """Whether neither an overflow of half nor a refused kernel has changed its ways."""
        has_simplified = "compiler" in vars(self) and self.compiler.has_simplified
        return not has_simplified and not self.resources.overflows.overflowed

    def compile(self, traced: GuardedGraph) -> LoadedExecutable:
        return self.load(*self.build(traced))

    def build(self, traced: GuardedGraph) -> tuple[Executable, Weights]:
        with driver_errors("prepare the model"):
            return self.compiler.compile(traced)

    def load(self, executable: Executable, weights: Weights) -> LoadedExecutable:
        with driver_errors("prepare the model"):
            return LoadedExecutable(executable, weights, self.resources)

    def run_and_download(self, run: Run, inputs: Sequence[Array]) -> list[Array]:
        if not self.profile.reads_in_place:
            return self._download(run(inputs, None))
        with _RUNNING:
            wrapped = list(map(self._wrapped, inputs))
        outputs: list[Array] = []
        try:
            outputs = self._download(run(wrapped, None))
        finally:
            if not any(map(_SIZE, outputs)):  # Nothing has waited for the inputs to be read.
                with _RUNNING:
                    self._context.queue.finish()
        return outputs

    def submit(self, run: Run, inputs: Sequence[Value], *, to_host: bool) -> Future[list[Any]]:
        if self._stream is None:
            with self.resources.turn, driver_errors("make queues for transfers"):
                self._stream = self._stream or Stream(self.resources.device, self._context)
        return self._stream.submit(run, inputs, to_host=to_host)

    def simplify(self, refusal: KernelRefusedError) -> bool:
        return self.compiler.simplify(refusal)

    def close(self) -> None:
        self.resources.planner.close()
        self.resources.pool.close()
        if self._stream:
            self._stream.close()

    def _download(self, arrays: Sequence[DeviceArray]) -> list[Array]:
        """The values of results that nobody else holds."""
        if not any(map(_IS_ALIASED, arrays)):
            return self._copies(arrays)
        with _RUNNING:
            return as_numpy(arrays, self._copies)

    @functools.cached_property
    def _copies(self) -> Callable[[Sequence[DeviceArray]], list[Array]]:
        context = self._context
        return functools.partial(download, context.queue, may_map=context.shares_host_memory)

    def _wrapped(self, x: Array) -> Value:
        if not can_be_read_in_place(x):
            return x
        return DeviceArray(self.resources.device, x.shape, x.dtype, self._context.wrap(x), x)
