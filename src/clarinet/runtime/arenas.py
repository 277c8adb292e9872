"""The scratch memory that the plans of one session share."""

import weakref

import numpy as np

from clarinet.ir.types import UINT8
from clarinet.kernels.codegen.layout import OVERFLOW_FLAGS
from clarinet.opencl import Buffer, Context
from clarinet.runtime.plan import Region


class SharedArenas:
    """The first one's buffer starts with the overflow flags, which so need no kernel argument."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._arenas: dict[int, tuple[Region, int]] = {}
        self._cleared: weakref.WeakSet[Buffer] = weakref.WeakSet()

    def get(self, index: int, size: int, limit: int) -> Region:
        """Older plans keep an arena that is outgrown. Growing it by half bounds their sum."""
        arena, capacity = self._arenas.get(index, (None, 0))
        if arena is None or capacity < size:
            capacity = max(size, min(capacity * 3 // 2, limit))
            start = 0 if index else OVERFLOW_FLAGS
            arena = Region(self._context.allocate(start + capacity), start)
            self._arenas[index] = arena, capacity
        return arena

    def overflow_flags(self, first: Region) -> Region:
        """Those in front of this first arena."""
        if first.buffer not in self._cleared:
            self._context.queue.write(first.buffer, np.zeros(OVERFLOW_FLAGS, UINT8))
            self._cleared.add(first.buffer)
        return Region(first.buffer)

    def close(self) -> None:
        self._arenas.clear()
