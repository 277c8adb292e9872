"""In-order queues, and the transfers between the host and the device that go on them."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias, cast

import numpy as np
import pyopencl as cl

from clarinet.ir.types import Array, DType, Shape
from clarinet.opencl.buffers import Buffer
from clarinet.opencl.command_buffers import RecordedBatch
from clarinet.opencl.internals import enqueue_read_buffer, enqueue_write_buffer
from clarinet.opencl.launches import Batch, BoundLaunch, Kernel, perform
from clarinet.opencl.staging import BLOCK_BYTES, Staging

Event: TypeAlias = cl.Event

_BYTE = np.dtype(np.uint8)


class Download(NamedTuple):
    """An array on its way to the host."""

    array: Array
    parts: list[tuple[Event, Array, Array | None]]
    """For each stretch of the array's bytes: its transfer, itself, and the block that it passes."""
    staging: Staging | None

    def finish(self) -> Array:
        """Wait for the array. Call this once."""
        for transfer, part, block in self.parts:
            transfer.wait()
            if self.staging and block is not None:
                part[:] = block[: part.size]
                self.staging.give_back(block, transfer)
        return self.array


class Rows(NamedTuple):
    """Stretches of a buffer that start at `offset`, and `pitch` bytes apart."""

    buffer: Buffer
    offset: int
    pitch: int

    def at(self, row: int, byte: int) -> "Rows":
        return self._replace(offset=self.offset + row * self.pitch + byte)


class _Mapping:
    """The base of a mapped array. The buffer must be unmapped before its pool gets it back."""

    def __init__(self, mapped: Array, buffer: Buffer) -> None:
        self.__array_interface__ = mapped.__array_interface__
        self._mapped, self._buffer = mapped, buffer

    def __del__(self) -> None:
        del self._mapped


class Queue:
    def __init__(self, queue: cl.CommandQueue, staging: Callable[[], Staging | None]) -> None:
        """`staging` gives the pinned memory for transfers to pass through, if they should."""
        self.native = queue
        self._staging = staging
        self.flush = self.native.flush
        self.finish: Callable[[], None] = self.native.finish
        if queue.device.platform.name == "rusticl":  # Mesa 22's skips work that has been flushed.
            self.finish = lambda: cl.enqueue_marker(queue).wait()

    def kernel(self, program: cl.Program, name: str) -> Kernel:
        return Kernel(self.native, program, name)

    def batch(self, launches: Sequence[BoundLaunch], *, is_recorded: bool = False) -> Batch:
        return (RecordedBatch if is_recorded else Batch)(self.native, launches)

    def perform(self, calls: Iterable[Sequence[int | None]]) -> None:
        """Enqueue what `Batch.repeated` and `Kernel.binding_each` give, zipped into rounds."""
        perform(calls)
        self.flush()

    def mark(self) -> Event:
        """An event that is over when all that has been queued so far is."""
        event = cl.enqueue_marker(self.native)
        self.flush()  # Or another queue might wait for it for ever.
        return event

    def wait_for(self, event: Event) -> None:
        """Hold back what is queued from now on, but not the host."""
        cl.enqueue_barrier(self.native, [event])

    def write(self, buffer: Buffer, array: Array, offset: int = 0) -> None:
        """`array` may change as soon as this returns, which without staging takes a wait."""
        rest, staging = array.ravel().view(_BYTE), self._staging()
        while rest.size:
            if staging is None or (block := staging.borrow()) is None:
                enqueue_write_buffer(self.native, buffer, rest, offset, None, True)
                return
            part = block[: rest.size]
            part[:] = rest[:BLOCK_BYTES]
            transfer = enqueue_write_buffer(self.native, buffer, part, offset, None, False)
            staging.give_back(block, transfer)
            rest, offset = rest[BLOCK_BYTES:], offset + BLOCK_BYTES
            if rest.size:
                self.flush()

    def start_read(self, buffer: Buffer, shape: Shape, dtype: DType, offset: int = 0) -> Download:
        return self.start_read_into(buffer, np.empty(shape, dtype), offset)

    def start_read_into(self, buffer: Buffer, array: Array, offset: int = 0) -> Download:
        """`array` has to be contiguous."""
        if (staging := self._staging()) is None and array.size:
            transfer = enqueue_read_buffer(self.native, buffer, array, offset, None, False)
            return Download(array, [(transfer, array, None)], None)
        rest, parts = array.ravel().view(_BYTE), []
        while rest.size:
            block = staging.borrow() if staging else None
            part = rest if block is None else rest[:BLOCK_BYTES]
            target = part if block is None else block[: part.size]
            transfer = enqueue_read_buffer(self.native, buffer, target, offset, None, False)
            parts.append((transfer, part, block))
            rest, offset = rest[part.size :], offset + part.size
        return Download(array, parts, staging)

    def start_map(self, buffer: Buffer, shape: Shape, dtype: DType) -> Download:
        """As `start_read`, but the array is the buffer's own memory, and keeps it alive."""
        access = cast(cl.map_flags, cl.map_flags.READ | cl.map_flags.WRITE)
        mapped, event = cl.enqueue_map_buffer(
            self.native, buffer, access, 0, shape, dtype, is_blocking=False
        )
        array = np.asarray(_Mapping(mapped, buffer))
        return Download(array, [(event, array, None)], None)

    def fill(self, buffer: Buffer, word: int, offset: int, nbytes: int) -> None:
        """Queue writing an int32 all over some bytes."""
        if nbytes:
            cl.enqueue_fill_buffer(self.native, buffer, np.array(word, np.int32), offset, nbytes)

    def copy_rows(self, source: Rows, target: Rows, count: int, nbytes: int) -> None:
        """Queue a copy of the first `nbytes` of so many rows."""
        if count == 1 or source.pitch == target.pitch == nbytes:
            self.copy(source[:2], target[:2], count * nbytes)
            return
        if count:  # NVIDIA wants a rectangle's last row to have its whole pitch in the buffer.
            count -= 1
            self.copy(source.at(count, 0)[:2], target.at(count, 0)[:2], nbytes)
        while count and nbytes:
            # A driver may take a buffer for an image, whose edge no rectangle can cross.
            (y, x), (v, u) = (divmod(rows.offset, rows.pitch) for rows in (source, target))
            width = min(nbytes, source.pitch - x, target.pitch - u)
            cl.enqueue_copy(
                self.native,
                target.buffer,
                source.buffer,
                src_origin=(x, y, 0),
                dst_origin=(u, v, 0),
                region=(width, count, 1),
                src_pitches=(source.pitch, 0),
                dst_pitches=(target.pitch, 0),
            )
            source, target, nbytes = source.at(0, width), target.at(0, width), nbytes - width

    def copy(self, source: tuple[Buffer, int], target: tuple[Buffer, int], nbytes: int) -> None:
        """Queue a copy between two buffers, each given with an offset in bytes."""
        if nbytes:
            cl.enqueue_copy(
                self.native,
                target[0],
                source[0],
                src_offset=source[1],
                dst_offset=target[1],
                byte_count=nbytes,
            )
