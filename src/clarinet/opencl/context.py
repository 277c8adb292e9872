"""An open device: its buffers, its kernels and the queues that run them."""

import copy
import functools
from collections.abc import Sequence

import pyopencl as cl

from clarinet.ir.types import Array, DType
from clarinet.opencl.buffers import Buffer, OwnedBuffer
from clarinet.opencl.faults import driver_errors
from clarinet.opencl.launches import BoundLaunch, Kernel
from clarinet.opencl.programs import Programs
from clarinet.opencl.queues import Queue
from clarinet.opencl.staging import Staging


class Context:
    def __init__(self, device: cl.Device) -> None:
        self._context = cl.Context([device])
        self.programs = Programs(self._context)
        self.shares_host_memory = bool(device.host_unified_memory)
        """If it does not, transfers pass through pinned memory."""
        self.queue = self.new_queue()
        """Where all computing is done, in order."""
        self._staging = Staging(self._context)

    def for_trials(self) -> "Context":
        """The same queue and memory, but kernels that are neither cached nor kept beyond it."""
        context = copy.copy(self)
        context.programs = Programs(self._context, is_cached=False)
        return context

    def new_queue(self) -> Queue:
        return Queue(self._context, lambda: None if self.shares_host_memory else self._staging)

    def kernel(self, name: str) -> Kernel:
        """A new instance of a kernel that `programs` has."""
        return self.queue.kernel(self.programs[name], name)

    def allocate(self, nbytes: int, content: Array | None = None) -> Buffer:
        with driver_errors(f"allocate {nbytes:,} bytes"):
            return OwnedBuffer(self._context, nbytes, content)

    def upload(self, array: Array) -> Buffer:
        if self.shares_host_memory and array.size:  # A write would wait for the queue.
            return self.allocate(array.nbytes, array.ravel())
        buffer = self.allocate(array.nbytes)
        self.queue.write(buffer, array)
        return buffer

    def wrap(self, array: Array) -> Buffer:
        """The contiguous `array` itself, which must not change while a kernel may read it."""
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.USE_HOST_PTR
        return cl.Buffer(self._context, flags, hostbuf=array)

    def read(self, buffer: Buffer, size: int, dtype: DType, offset: int = 0) -> Array:
        """`size` elements from `offset` bytes into `buffer`, once all queued work is done."""
        return self.queue.start_read(buffer, (size,), dtype, offset).finish()

    def time(self, launches: Sequence[BoundLaunch]) -> list[float]:
        """Run `launches` in order, after all queued work, and give each one's device seconds."""
        self.queue.finish()
        events = [launch.enqueue(self._profiling_queue) for launch in launches]
        self._profiling_queue.finish()
        return [(event.profile.end - event.profile.start) * 1e-9 for event in events]

    @functools.cached_property
    def _profiling_queue(self) -> cl.CommandQueue:
        """Apart, because profiling slows every launch down."""
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        return cl.CommandQueue(self._context, properties=profiling)
