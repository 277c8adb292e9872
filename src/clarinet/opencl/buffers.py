"""Device memory."""

import itertools
import warnings
from typing import TypeAlias, cast

import pyopencl as cl
import pyopencl.tools

from clarinet.ir.types import Array

Buffer: TypeAlias = cl.Buffer

_serials = itertools.count(1)


class OwnedBuffer(cl.Buffer):
    """Unlike its base, this can be referred to weakly."""

    def __init__(self, context: cl.Context, nbytes: int, content: Array | None = None) -> None:
        flags = cl.mem_flags.READ_WRITE | (0 if content is None else cl.mem_flags.COPY_HOST_PTR)
        super().__init__(context, flags, max(nbytes, 1), content)
        self.serial = next(_serials)
        """Names it for good, whereas the driver gives a freed buffer's handle to the next one."""


class BufferPool:
    """Buffers that return when they are dropped. On one queue, its order makes reuse safe."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        # Where the device shares the host's memory, this is the kind that maps without a copy.
        mappable = cl.mem_flags.ALLOC_HOST_PTR if queue.device.host_unified_memory else 0
        # The immediate allocator, which pyopencl advises, queues a migration of each new buffer.
        # On a busy queue that corrupts the process's memory with NVIDIA's driver.
        allocator = cl.tools.DeferredAllocator(queue.context, cl.mem_flags.READ_WRITE | mappable)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            self._pool = cl.tools.MemoryPool(allocator)

    def allocate(self, nbytes: int) -> Buffer:
        return cast(Buffer, self._pool.allocate(nbytes or 1))  # It is one in all but name.

    def close(self) -> None:
        self._pool.stop_holding()
