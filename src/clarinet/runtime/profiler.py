"""Timing each launch of a run, by the device's own clock."""

import weakref
from collections.abc import Sequence
from typing import NamedTuple

from clarinet.opencl import BoundLaunch, Hardware, Kernel, driver_errors
from clarinet.runtime.executable import KernelStep


class Timed(NamedTuple):
    step: KernelStep
    start: int
    end: int
    """Both in nanoseconds."""


class Profiler:
    """An executor that is given one works in its context, whose queue notes the times."""

    def __init__(self, hardware: Hardware) -> None:
        self.context, self._queue = hardware.open().for_timing()
        self._steps: weakref.WeakKeyDictionary[Kernel, KernelStep] = weakref.WeakKeyDictionary()

    def watch(self, launches: Sequence[BoundLaunch], steps: Sequence[KernelStep]) -> None:
        self._steps.update(zip((x.kernel for x in launches), steps, strict=True))

    def take(self) -> list[Timed]:
        """The launches since the last call, once they are over."""
        with driver_errors("time the model"):
            spans = self._queue.take_spans()
        return [Timed(self._steps[x.launch.kernel], x.start, x.end) for x in spans]
