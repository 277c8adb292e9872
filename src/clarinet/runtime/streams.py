"""Streams of runs, in which one frame's transfers overlap another's computing."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeAlias

from clarinet.ir.types import Array
from clarinet.opencl import Context, Event, driver_errors
from clarinet.runtime.arrays import DeviceArray, Value, buffer_of, start_download
from clarinet.runtime.device import Device
from clarinet.runtime.overflow import OverflowMonitor

Defer: TypeAlias = Callable[[OverflowMonitor], None]
"""Takes over the check for an overflow of half, for which a run would have to wait."""
Run: TypeAlias = Callable[[Sequence[Value], Defer | None], list[DeviceArray]]

# Three keep both transfers and the computing busy. More only take up memory.
MOST_FRAMES_IN_FLIGHT = 8
# An input this small may decide a shape, and reading it back would wait for earlier frames.
_LARGEST_KEPT_INPUT = 512


class Stream:
    """The caller's thread queues all of a frame's work, and another one waits for the results."""

    def __init__(self, device: Device, context: Context) -> None:
        self._device, self._computing = device, context.queue
        self._uploads, self._downloads = context.new_queue(), context.new_queue()
        # No queue's order guards these, so each is held until its frame has been computed.
        self._inputs = context.memory.pool()
        self._in_flight: deque[Event] = deque()
        self._lock = threading.Lock()
        # One thread, so that futures are done in order. Python waits for it before it exits.
        self._waiter = ThreadPoolExecutor(1, "clarinet")

    def submit(self, run: Run, inputs: Sequence[Value], *, to_host: bool) -> Future[list[Any]]:
        unchecked: list[OverflowMonitor] = []
        with driver_errors("run the model"):
            self._wait_for_room()
            uploaded = [x if isinstance(x, DeviceArray) else self._upload(x) for x in inputs]
            self._computing.wait_for(self._uploads.mark())
            results = run(
                uploaded, unchecked.append if to_host else OverflowMonitor.check_at_next_read
            )
            for x in results if to_host else ():
                buffer_of(x)  # A cache is copied out of its room, on the queue that computes.
            self._in_flight.append(computed := self._computing.mark())
            downloads, flags = [], []
            if to_host:
                self._downloads.wait_for(computed)
                downloads = [start_download(self._downloads, x) for x in results]
                flags = [(monitor, monitor.start_read(self._downloads)) for monitor in unchecked]
                self._downloads.flush()

        def delivered() -> list[Any]:
            with driver_errors("compute or read back a result"):
                computed.wait()
                outputs = [x.finish() for x in downloads] if to_host else results
                has_overflowed = any(monitor.shows_overflow(x.finish()) for monitor, x in flags)
            return [x.numpy() for x in run(uploaded, None)] if has_overflowed else outputs

        future: Future[list[Any]] = Future()
        future.set_running_or_notify_cancel()
        self._waiter.submit(_fulfil, future, delivered)
        return future

    def close(self) -> None:
        """Frames in flight are still delivered."""
        self._inputs.close()

    def _wait_for_room(self) -> None:
        """For the device, not for the waiter: a future's callback may submit the next frame."""
        with self._lock:
            while len(self._in_flight) >= MOST_FRAMES_IN_FLIGHT:
                self._in_flight.popleft().wait()

    def _upload(self, array: Array) -> DeviceArray:
        buffer = self._inputs.allocate(array.nbytes)
        self._uploads.write(buffer, array)
        kept = array.copy() if array.nbytes <= _LARGEST_KEPT_INPUT else None
        return DeviceArray(self._device, array.shape, array.dtype, buffer, kept)


def _fulfil(future: Future[list[Any]], outputs: Callable[[], list[Any]]) -> None:
    try:
        found = outputs()
    except Exception as error:
        future.set_exception(error)
    else:
        future.set_result(found)
