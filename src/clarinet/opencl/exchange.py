"""Exchanging arrays with a caller's own pyopencl code, on its context and its queue."""

import threading
import weakref
from typing import Any, TypeAlias

import pyopencl as cl

from clarinet.errors import InputError
from clarinet.ir.types import DType, Shape
from clarinet.opencl.buffers import Buffer
from clarinet.opencl.discovery import Hardware, discover
from clarinet.opencl.queues import Queue

NativeQueue: TypeAlias = cl.CommandQueue

_by_queue: weakref.WeakValueDictionary[int, Hardware] = weakref.WeakValueDictionary()
_lock = threading.Lock()


def hardware_on(queue: NativeQueue) -> Hardware:
    """The same one for as long as anything uses it."""
    if queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE:
        raise InputError("the queue runs its commands out of order; Clarinet needs them in order")
    with _lock:
        ours = (x for x in discover() if x.computes_on(queue))
        return next(ours, None) or _by_queue.setdefault(
            queue.int_ptr, Hardware(queue.device, queue)
        )


def adopt(array: Any) -> tuple[Hardware, Buffer]:
    """A pyopencl array's device and memory. Later work there waits for what is pending on it."""
    from pyopencl.array import Array  # Slow to import.

    if not isinstance(array, Array):
        raise InputError(f"expected a pyopencl.array.Array, not {type(array).__name__}")
    if array.queue is None:
        raise InputError("the array has no queue; pass array.with_queue(queue)")
    if array.dtype.kind not in "biuf":
        raise InputError(f"the array has to hold numbers, not {array.dtype}")
    hardware, memory = hardware_on(array.queue), array.base_data
    if not array.size:
        return hardware, hardware.open().allocate(0)
    # Kernels count on a buffer's alignment, which the host's memory need not have.
    if (
        not isinstance(memory, cl.MemoryObjectHolder)
        or memory.flags & cl.mem_flags.USE_HOST_PTR
        or array.offset
        or not array.flags.c_contiguous
    ):
        raise InputError(
            "the array has to fill a buffer from its start, in row-major order, and that must not "
            "wrap host memory; copy it into a new pyopencl array"
        )
    for event in array.events:
        hardware.open().queue.wait_for(event)
    return hardware, memory  # type: ignore[return-value]


def lend(queue: Queue, buffer: Buffer, shape: Shape, dtype: DType) -> Any:
    """A pyopencl array of `buffer` itself."""
    from pyopencl.array import Array  # Slow to import.

    return Array(queue.native, shape, dtype, data=buffer, events=[queue.mark()])
