"""An open device: its buffers, its kernels and the one in-order queue that runs them."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias, cast

import numpy as np
import pyopencl as cl
import pyopencl.tools

from clarinet.errors import DeviceError
from clarinet.ir.types import Array, DType
from clarinet.opencl.programs import Programs

Buffer: TypeAlias = cl.Buffer


class _OwnedBuffer(cl.Buffer):
    """Unlike its base, this can be referred to weakly."""


@contextmanager
def driver_errors(action: str) -> Iterator[None]:
    try:
        yield
    except cl.Error as error:
        raise DeviceError(f"the OpenCL driver failed to {action}: {error}") from error


class Kernel:
    """A kernel with arguments of its own. It does not keep the buffers bound to it alive."""

    def __init__(self, queue: cl.CommandQueue, program: cl.Program, name: str) -> None:
        self._queue = queue
        self._kernel = cl.Kernel(program, name)

    @property
    def max_group_size(self) -> int:
        """This can be below the device's limit, and is known only after building."""
        query = cl.kernel_work_group_info.WORK_GROUP_SIZE
        return cast(int, self._kernel.get_work_group_info(query, self._queue.device))

    def bind(self, position: int, argument: Buffer | int) -> None:
        self._kernel.set_arg(
            position, np.int32(argument) if isinstance(argument, int) else argument
        )

    def launcher(self, work_items: int, group_size: int) -> Callable[[], object]:
        sizes = (work_items,), (group_size,)
        return functools.partial(cl.enqueue_nd_range_kernel, self._queue, self._kernel, *sizes)


class BufferPool:
    """Buffers that return when they are dropped. The queue's order makes reusing one safe."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))

    def allocate(self, nbytes: int) -> Buffer:
        return cast(Buffer, self._pool.allocate(max(nbytes, 1)))  # It is one in all but name.

    def close(self) -> None:
        self._pool.stop_holding()


class Context:
    def __init__(self, device: cl.Device) -> None:
        self._context = cl.Context([device])
        self._queue = cl.CommandQueue(self._context)
        self.programs = Programs(self._context)

    def kernel(self, name: str) -> Kernel:
        """A new instance of a kernel that `programs` has."""
        return Kernel(self._queue, self.programs[name], name)

    def pool(self) -> BufferPool:
        return BufferPool(self._queue)

    def allocate(self, nbytes: int) -> Buffer:
        with driver_errors(f"allocate {nbytes:,} bytes"):
            return _OwnedBuffer(self._context, cl.mem_flags.READ_WRITE, max(nbytes, 1))

    def upload(self, array: Array) -> Buffer:
        buffer = self.allocate(array.nbytes)
        self.write(buffer, array)
        return buffer

    def write(self, buffer: Buffer, array: Array, offset: int = 0) -> None:
        """Copy `array` to `offset` bytes into `buffer`, and wait until that is done."""
        if array.size:
            cl.enqueue_copy(self._queue, buffer, np.ascontiguousarray(array), dst_offset=offset)

    def read(self, buffer: Buffer, size: int, dtype: DType, offset: int = 0) -> Array:
        """`size` elements from `offset` bytes into `buffer`, once all queued work is done."""
        array = np.empty(size, dtype)
        if size:
            cl.enqueue_copy(self._queue, array, buffer, src_offset=offset)
        return array

    def copy(self, source: tuple[Buffer, int], target: tuple[Buffer, int], nbytes: int) -> None:
        """Queue a copy between two buffers, each given with an offset in bytes."""
        if nbytes:
            cl.enqueue_copy(
                self._queue,
                target[0],
                source[0],
                src_offset=source[1],
                dst_offset=target[1],
                byte_count=nbytes,
            )

    def flush(self) -> None:
        self._queue.flush()

    def finish(self) -> None:
        self._queue.finish()
