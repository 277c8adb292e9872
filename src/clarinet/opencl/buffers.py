"""Device memory."""

import itertools
from typing import TypeAlias, cast

import pyopencl as cl
import pyopencl.tools

Buffer: TypeAlias = cl.Buffer

_serials = itertools.count(1)


class OwnedBuffer(cl.Buffer):
    """Unlike its base, this can be referred to weakly."""

    def __init__(self, context: cl.Context, nbytes: int) -> None:
        super().__init__(context, cl.mem_flags.READ_WRITE, max(nbytes, 1))
        self.serial = next(_serials)
        """Names it for good, whereas the driver gives a freed buffer's handle to the next one."""


class BufferPool:
    """Buffers that return when they are dropped. On one queue, its order makes reuse safe."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))

    def allocate(self, nbytes: int) -> Buffer:
        return cast(Buffer, self._pool.allocate(nbytes or 1))  # It is one in all but name.

    def close(self) -> None:
        self._pool.stop_holding()
