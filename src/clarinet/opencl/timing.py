"""A queue that notes when the device ran each launch."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

import pyopencl as cl

from clarinet.opencl.launches import Batch, BoundLaunch
from clarinet.opencl.queues import Queue
from clarinet.opencl.staging import Staging


class Span(NamedTuple):
    """A launch's start and end, in nanoseconds of the device's clock."""

    launch: BoundLaunch
    start: int
    end: int


class TimedQueue(Queue):
    """Apart from the usual queue, because profiling slows every launch down."""

    def __init__(
        self, context: cl.Context, device: cl.Device, staging: Callable[[], Staging | None]
    ) -> None:
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        super().__init__(cl.CommandQueue(context, device, properties=profiling), staging)
        # On its own chips, Apple's driver counts the ticks of a clock of 24 MHz.
        is_apples = device.platform.name == "Apple" and device.name.startswith("Apple")
        self._tick = Fraction(125, 3) if is_apples else 1
        self._events: list[tuple[BoundLaunch, cl.Event]] = []

    def batch(self, launches: Sequence[BoundLaunch], *, is_recorded: bool = False) -> Batch:
        """It is never recorded, since a replay has one event for all its launches."""
        return _TimedBatch(self.native, launches, self._events)

    def take_spans(self) -> list[Span]:
        """Those of the batches since the last call, once they are over."""
        self.finish()
        spans = [
            Span(launch, int(x.profile.start * self._tick), int(x.profile.end * self._tick))
            for launch, x in self._events
        ]
        self._events.clear()
        return spans


class _TimedBatch(Batch):
    def __init__(
        self,
        queue: cl.CommandQueue,
        launches: Sequence[BoundLaunch],
        events: list[tuple[BoundLaunch, cl.Event]],
    ) -> None:
        super().__init__(queue, launches)
        self._events, self._enqueue = events, None  # The driver's own call makes no event.

    def enqueue(self) -> None:
        self._events += [(launch, launch.enqueue(self._queue)) for launch in self._resized()]
