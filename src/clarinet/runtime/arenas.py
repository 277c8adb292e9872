"""The scratch memory that the plans of one session share."""

import numpy as np

from clarinet.kernels.codegen.overflow import FLAGS
from clarinet.opencl import Buffer, Context
from clarinet.runtime.plan import Region


class SharedArenas:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._arenas: dict[int, tuple[Buffer, int]] = {}
        self._flags: Region | None = None

    def get(self, index: int, size: int, limit: int) -> Buffer:
        """Older plans keep an arena that is outgrown. Growing it by half bounds their sum."""
        buffer, capacity = self._arenas.get(index, (None, 0))
        if buffer is None or capacity < size:
            capacity = max(size, min(capacity * 3 // 2, limit))
            has_flags = index == 0 and capacity + FLAGS.nbytes <= limit
            buffer = self._context.allocate(capacity + FLAGS.nbytes * has_flags)
            self._arenas[index] = buffer, capacity
            if index == 0:
                self._flags = None
        return buffer

    def overflow_flags(self) -> Region:
        """Behind the first arena if possible, since a further buffer slows every launch down."""
        if self._flags is None:
            buffer, end = self._arenas.get(0, (None, 0))
            if buffer is None or buffer.size < end + FLAGS.nbytes:
                buffer, end = self._context.allocate(FLAGS.nbytes), 0
            self._context.queue.write(buffer, np.zeros(FLAGS.size, FLAGS.dtype), end)
            self._flags = Region(buffer, end)
        return self._flags

    def close(self) -> None:
        self._arenas.clear()
        self._flags = None
