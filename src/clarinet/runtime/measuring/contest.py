"""Trying a profile's variants one after another, each against the best so far."""

import logging
import threading
import time
from collections.abc import Iterator

import numpy as np

from clarinet.errors import DeviceError
from clarinet.kernels.targets.profile import Profile
from clarinet.kernels.targets.variants import VARIANTS
from clarinet.opencl import Context, Hardware, driver_errors
from clarinet.runtime.arrays import DeviceArray, download
from clarinet.runtime.compiler import Compiler
from clarinet.runtime.device import Device
from clarinet.runtime.fallback import FallbackPolicy
from clarinet.runtime.guards import GuardedGraph
from clarinet.runtime.loaded import LoadedExecutable
from clarinet.runtime.measuring.layers import Sample, typical_layers
from clarinet.runtime.measuring.record import Measurement
from clarinet.runtime.overflow import OverflowRecord
from clarinet.runtime.planned_blocks import Resources
from clarinet.runtime.planner import Planner
from clarinet.runtime.tuning.samples import TOLERANCES
from clarinet.runtime.tuning.search import is_clearly_faster, repeats_for
from clarinet.symbolic import ShapeEnv

logger = logging.getLogger(__name__)


class Entrant:
    """The sample under one profile. Raises `DeviceError` if that is refused, or is wrong."""

    def __init__(
        self, hardware: Hardware, context: Context, profile: Profile, sample: Sample
    ) -> None:
        self.profile, self._queue, self._expected = profile, context.queue, sample.expected
        device, planner, overflows = Device(hardware), Planner(context, profile), OverflowRecord()
        policy, pool = FallbackPolicy(allowed=False), context.memory.pool()
        compiler = Compiler(hardware, profile, policy, None, overflows, planner, simplifications={})
        resources = Resources(device, context, planner, pool, overflows, threading.Lock())
        executable, weights = compiler.compile(GuardedGraph(sample.graph, ShapeEnv()))
        self._loaded = LoadedExecutable(executable, weights, resources)
        self.work = [x.block.steps for x in executable.segments], profile.replays_commands
        """Different profiles often come to the same."""
        x = sample.input
        self._inputs = [DeviceArray(device, x.shape, x.dtype, context.upload(x))]
        negated = [DeviceArray(device, x.shape, x.dtype, context.upload(-x))]
        # What an earlier run has left in memory is no proof, and only a later one is a replay.
        self._run(negated)
        self._check(self._run(self._inputs))

    def seconds(self) -> float:
        """By the host's clock, since the cost of launching counts too."""
        start = time.perf_counter()
        self._run(self._inputs)
        self._queue.finish()
        return time.perf_counter() - start

    def _run(self, inputs: list[DeviceArray]) -> list[DeviceArray]:
        outcome = self._loaded.run(inputs, [])
        assert outcome is not None
        return outcome[0]

    def _check(self, outputs: list[DeviceArray]) -> None:
        (found,), tolerance = download(self._queue, outputs), TOLERANCES[self._expected.itemsize]
        largest = np.abs(self._expected).max()
        if not np.allclose(found, self._expected, tolerance, tolerance * largest):
            raise DeviceError("its output differs from the reference")


def standings(hardware: Hardware, deadline: float) -> Iterator[Measurement]:
    """The result so far, after each variant. The deadline is on `time.monotonic`."""
    context, sample = hardware.open().for_trials(), typical_layers(hardware.profile)
    chosen: list[str] = []
    trials: dict[str, str] = {}
    start = time.monotonic()
    try:
        with driver_errors("measure the device"):
            context.queue = context.new_queue()  # Other threads' work is not to be timed.
            leader = Entrant(hardware, context, hardware.profile, sample)
    except DeviceError as error:
        logger.warning("%s fails on typical layers, so check it: %s", hardware.name, error)
        yield Measurement([], {"default": f"dropped: {error}"}, is_complete=False)
        return
    usual_seconds, tried = time.monotonic() - start, {leader.profile}
    for name, variant in VARIANTS.items():
        if (profile := variant(leader.profile)) in tried:
            continue
        if time.monotonic() + usual_seconds > deadline:
            return
        tried.add(profile)
        try:
            with driver_errors("run a variant"):
                challenger = Entrant(hardware, context, profile, sample)
                wins, trials[name] = _duel(leader, challenger, deadline)
        except TimeoutError:
            return
        except DeviceError as error:
            wins, trials[name] = False, f"dropped: {error}"
        if wins:
            leader = challenger
            chosen.append(name)
        logger.debug("%s, %s: %s", hardware.name, name, trials[name])
        yield Measurement(chosen.copy(), trials.copy(), is_complete=False)
    yield Measurement(chosen, trials, is_complete=True)


def _duel(holder: Entrant, challenger: Entrant, deadline: float) -> tuple[bool, str]:
    if challenger.work == holder.work:
        return False, "no difference"
    turns = []  # They alternate, so that a drift of the device's clock touches both alike.
    for _ in range(repeats_for(holder.seconds())):
        if time.monotonic() > deadline:
            raise TimeoutError
        turns.append((holder.seconds(), challenger.seconds()))
    held, challenging = np.transpose(turns)
    times = f"{np.median(challenging) * 1e3:.3f} ms against {np.median(held) * 1e3:.3f}"
    return is_clearly_faster(challenging, held), times
