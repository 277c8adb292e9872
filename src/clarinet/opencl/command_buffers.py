"""Launches that the driver records once and replays by one call: `cl_khr_command_buffer`."""

import ctypes
import functools
import logging
import weakref
from collections.abc import Callable, Sequence
from ctypes import byref, c_int, c_size_t, c_uint, c_void_p
from typing import NamedTuple

import pyopencl as cl

from clarinet.ir.types import Array
from clarinet.opencl.internals import native_extension_function
from clarinet.opencl.launches import Batch, BoundLaunch

logger = logging.getLogger(__name__)

# Signatures have changed while it was provisional. Those of `_Functions` are the same in these.
_KNOWN_VERSIONS = {*((0, 9, patch) for patch in range(9)), (1, 0, 0)}


class _Functions(NamedTuple):
    create: Callable[..., int | None]
    record: Callable[..., int]
    finalize: Callable[..., int]
    enqueue: Callable[..., int]
    release: Callable[..., int]


def has_command_buffers(device: cl.Device) -> bool:
    if "cl_khr_command_buffer" not in device.extensions.split():
        return False
    try:
        versions = {x.name: x.version for x in device.extensions_with_version}
    except cl.Error:
        return False
    packed = versions.get("cl_khr_command_buffer", 0)
    is_known = (packed >> 22, packed >> 12 & 0x3FF, packed & 0xFFF) in _KNOWN_VERSIONS
    return is_known and _functions(device.platform.int_ptr) is not None


class RecordedBatch(Batch):
    """A recording has its launches' arguments and grids, so any change of them has to `forget` it.

    Launches are recorded when they come a second time unchanged, so shapes that vary pay nothing.
    If the driver declines to record or to replay, they are enqueued one by one.
    """

    def __init__(self, queue: cl.CommandQueue, launches: Sequence[BoundLaunch]) -> None:
        self._recording: _Recording | None = None
        self._unchanged_runs = 0
        super().__init__(queue, launches)

    def forget(self) -> None:
        self._recording, self._unchanged_runs = None, 0

    def resize(self, work_items: Array) -> None:
        self.forget()
        super().resize(work_items)

    def enqueue(self) -> None:
        self._unchanged_runs += 1
        if self._unchanged_runs == 2 and (launches := self._resized()):
            try:
                self._recording = _Recording(self._queue, launches)
            except _DeclinedError as error:
                logger.debug("The driver made no command buffer: %s", error)
        # Up to version 0.9.7, one that is still running cannot be enqueued again.
        if self._recording is None or not self._recording.replay():
            super().enqueue()


class _DeclinedError(Exception):
    pass


class _Recording:
    def __init__(self, queue: cl.CommandQueue, launches: Sequence[BoundLaunch]) -> None:
        if (functions := _functions(queue.device.platform.int_ptr)) is None:
            raise _DeclinedError("it lacks the functions")
        status = c_int()
        handle = functions.create(1, byref(c_void_p(queue.int_ptr)), None, byref(status))
        _check(status.value)
        weakref.finalize(self, functions.release, handle).atexit = False
        self._handle, self._enqueue = handle, functions.enqueue
        # Early versions keep commands in order only by these, even on an in-order queue.
        before: c_uint | None = None
        for kernel, work_items, group_size in launches:
            grid = 1, None, byref(c_size_t(work_items)), byref(c_size_t(group_size))
            waits = (0, None) if before is None else (1, byref(before))
            before = c_uint()
            launch = kernel.handle.int_ptr, *grid, *waits, byref(before)
            _check(functions.record(handle, None, None, *launch, None))
        _check(functions.finalize(handle))

    def replay(self) -> bool:
        return not self._enqueue(0, None, self._handle, 0, None, None)


def _check(status: int) -> None:
    if status:
        raise _DeclinedError(f"error {status}")


@functools.cache
def _functions(platform: int) -> _Functions | None:
    pointer = c_void_p
    grid, sync_points = (c_uint, pointer, pointer, pointer), (c_uint, pointer, pointer)
    signatures = {
        "clCreateCommandBufferKHR": (pointer, c_uint, pointer, pointer, pointer),
        "clCommandNDRangeKernelKHR": (c_int, *[pointer] * 4, *grid, *sync_points, pointer),
        "clFinalizeCommandBufferKHR": (c_int, pointer),
        "clEnqueueCommandBufferKHR": (c_int, c_uint, pointer, pointer, c_uint, pointer, pointer),
        "clReleaseCommandBufferKHR": (c_int, pointer),
    }
    found = []
    for name, types in signatures.items():
        if not (address := native_extension_function(platform, name)):
            return None
        found.append(ctypes.CFUNCTYPE(*types)(address))
    return _Functions(*found)
