"""Pinned host memory, which a discrete GPU reads and writes three times as fast as any other."""

import threading
from collections import deque
from typing import cast

import numpy as np
import pyopencl as cl

from clarinet.ir.types import Array

# A large array goes block by block, so that the host fills one while the device fetches another.
BLOCK_BYTES = 1 << 20
MOST_BLOCKS = 128

_COMPLETE = cl.command_execution_status.COMPLETE


class Staging:
    """Lends blocks of pinned bytes, which are made as they are needed and then kept."""

    def __init__(self, context: cl.Context, device: cl.Device) -> None:
        self._context = context
        self._queue = cl.CommandQueue(context, device)  # Mapping must not wait for others' work.
        self._room = MOST_BLOCKS
        self._free: list[Array] = []
        self._in_transit: deque[tuple[Array, cl.Event]] = deque()
        self._lock = threading.Lock()

    def borrow(self) -> Array | None:
        """A block that nothing else uses, or None if all are lent."""
        with self._lock:
            in_transit = self._in_transit
            # A status below that of completion is a failure, which ends a transfer too.
            while in_transit and in_transit[0][1].command_execution_status <= _COMPLETE:
                self._free.append(in_transit.popleft()[0])
            if self._free:
                return self._free.pop()
            if self._room and (block := self._pin()) is not None:
                return block
            if not in_transit:
                return None
            block, transfer = in_transit.popleft()
        transfer.wait()
        return block

    def give_back(self, block: Array, transfer: cl.Event) -> None:
        """Nobody gets `block` before `transfer` is over."""
        self._in_transit.append((block, transfer))

    def _pin(self) -> Array | None:
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR
        access = cast(cl.map_flags, cl.map_flags.READ | cl.map_flags.WRITE)
        try:
            buffer = cl.Buffer(self._context, flags, BLOCK_BYTES)
            block, _ = cl.enqueue_map_buffer(
                self._queue, buffer, access, 0, (BLOCK_BYTES,), np.dtype(np.uint8)
            )
        except cl.Error:  # The system limits pinned memory, and transfers work without it.
            self._room = 0
            return None
        self._room -= 1
        return cast(Array, block)
