"""An open device: its buffers, its kernels and the queues that run them."""

import copy
import functools
import threading
from collections.abc import Callable, Sequence

import pyopencl as cl

from clarinet.ir.types import Array, DType
from clarinet.opencl.buffers import Buffer, BufferPool, Memory
from clarinet.opencl.calling_thread import RelabelledPrograms
from clarinet.opencl.faults import driver_errors
from clarinet.opencl.host_visible import has_fine_grained_memory
from clarinet.opencl.launches import BoundLaunch, Kernel
from clarinet.opencl.linker import Linker
from clarinet.opencl.programs import Programs
from clarinet.opencl.queues import Queue
from clarinet.opencl.staging import Staging
from clarinet.opencl.timing import TimedQueue

_SNAPSHOT = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR


class Context:
    def __init__(
        self,
        device: cl.Device,
        queue: cl.CommandQueue | None = None,
        calling_thread: cl.Device | None = None,
    ) -> None:
        """With a caller's `queue`, it works on that queue and in its context.

        `calling_thread` is a device that runs the same kernels as they are enqueued.
        """
        self._device, self._calling_thread = device, calling_thread
        devices = [device, calling_thread] if calling_thread else [device]
        self._context = queue.context if queue else cl.Context(devices)
        self.programs = Programs(self._context, device)
        self.memory = Memory(self._context, device)
        self.pool: BufferPool = self.memory.pool()
        """For results on `queue` that belong to no session."""
        self.shares_host_memory = bool(device.host_unified_memory)
        """If it does not, transfers pass through pinned memory."""
        self.queue = Queue(queue, self._staging_if_needed) if queue else self.new_queue()
        """Where all computing is done, in order."""
        self._linker = Linker(self.queue.native)
        self.before_next_read: set[Callable[[], None]] = set()
        """Checks of runs that did not wait, for whoever next reads an array of this device."""
        self.aliasing = threading.RLock()
        """Held by whoever queues work on memory that several results share."""
        self._staging = Staging(self._context, device)
        self._timing = threading.Lock()

    def for_trials(self) -> "Context":
        """The same queue and memory, but kernels that are neither cached nor kept beyond it."""
        context = copy.copy(self)
        context.programs = Programs(self._context, self._device, is_cached=False)
        return context

    def for_timing(self) -> tuple["Context", TimedQueue]:
        """The same kernels, but a queue of its own that times them."""
        context = copy.copy(self)
        context.queue = queue = self._new_timed_queue()
        return context, queue

    @functools.cached_property
    def on_calling_thread(self) -> "Context | None":
        """The same memory and kernels, but a queue that is not ordered with this one."""
        if (device := self._calling_thread) is None:
            return None
        context = copy.copy(self)
        context.programs = RelabelledPrograms(self._context, device, self.programs)
        context.queue = Queue(cl.CommandQueue(self._context, device), self._staging_if_needed)
        return context

    @functools.cached_property
    def has_fine_grained_memory(self) -> bool:
        return has_fine_grained_memory(self._device)

    def new_queue(self) -> Queue:
        return Queue(cl.CommandQueue(self._context, self._device), self._staging_if_needed)

    def kernel(self, name: str) -> Kernel:
        """A new instance of a kernel that `programs` has."""
        return self.queue.kernel(self.programs[name], name)

    def address_of(self, library: str) -> int:
        """Of a library of routines that `programs` has. It is valid while that is held."""
        return self._linker.entry(self.programs[library], library)

    def allocate(self, nbytes: int, content: Array | None = None) -> Buffer:
        with driver_errors(f"allocate {nbytes:,} bytes"):
            return self.memory.allocate(nbytes, content)

    def upload(self, array: Array) -> Buffer:
        if self.shares_host_memory and array.size:  # A write would wait for the queue.
            return self.allocate(array.nbytes, array.ravel())
        buffer = self.allocate(array.nbytes)
        self.queue.write(buffer, array)
        return buffer

    def snapshot(self, array: Array) -> Buffer:
        """A read-only copy of a small array, made at once and left out of the memory's account."""
        return cl.Buffer(self._context, _SNAPSHOT, 0, array.ravel())

    def upload_image(self, pixels: Array) -> Buffer:
        """Of (height, width, 4) elements. Only kernels can read it."""
        with driver_errors(f"allocate an image of {pixels.nbytes:,} bytes"):
            return self.memory.allocate_image(pixels)

    def wrap(self, array: Array) -> Buffer:
        """The contiguous `array` itself, which must not change while a kernel may read it."""
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.USE_HOST_PTR
        return cl.Buffer(self._context, flags, hostbuf=array)

    def share(self, array: Array) -> Buffer:
        """The contiguous `array` itself, for kernels to write. It has to outlive their work."""
        return self.memory.share(array)

    def read(self, buffer: Buffer, size: int, dtype: DType, offset: int = 0) -> Array:
        """`size` elements from `offset` bytes into `buffer`, once all queued work is done."""
        return self.queue.start_read(buffer, (size,), dtype, offset).finish()

    def run_pending_checks(self) -> None:
        for check in self.before_next_read.copy():
            self.before_next_read.discard(check)
            check()

    def time(self, launches: Sequence[BoundLaunch]) -> list[float]:
        """Run `launches` in order, after all queued work, and give each one's device seconds."""
        self.queue.finish()
        queue = self._timed_queue
        with self._timing:
            queue.batch(launches).enqueue()
            return [(x.end - x.start) * 1e-9 for x in queue.take_spans()]

    @functools.cached_property
    def _timed_queue(self) -> TimedQueue:
        return self._new_timed_queue()

    def _new_timed_queue(self) -> TimedQueue:
        return TimedQueue(self._context, self._device, self._staging_if_needed)

    def _staging_if_needed(self) -> Staging | None:
        return None if self.shares_host_memory else self._staging
