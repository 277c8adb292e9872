"""Device memory, and an account of how much of it is in use."""

import gc
import itertools
import warnings
import weakref
from typing import TypeAlias, cast

import pyopencl as cl
import pyopencl.tools

from clarinet.errors import DeviceError
from clarinet.ir.types import FLOAT16, FLOAT32, INT32, Array

Buffer: TypeAlias = cl.Buffer

# Less than this is not worth adding up the account for.
_LARGE = 1 << 20
_LARGEST_ROUNDED = 64 << 20

_CHANNEL_TYPES = {
    FLOAT32: cl.channel_type.FLOAT,
    FLOAT16: cl.channel_type.HALF_FLOAT,
    INT32: cl.channel_type.SIGNED_INT32,
}

serials = itertools.count(1)
_memories: weakref.WeakValueDictionary[int, "Memory"] = weakref.WeakValueDictionary()


class Memory:
    """That of one context."""

    def __init__(self, context: cl.Context, device: cl.Device) -> None:
        self._context, self._name = context, device.name.strip()
        self.size, self.largest_buffer = device.global_mem_size, device.max_mem_alloc_size
        self._is_the_hosts = bool(device.host_unified_memory)
        self._owned: dict[int, int] = {}
        self._pools: weakref.WeakValueDictionary[int, BufferPool] = weakref.WeakValueDictionary()
        _memories[next(serials)] = self

    def __str__(self) -> str:
        return f"Clarinet holds {self.in_use:,} of the {self.size:,} bytes of {self._name}"

    @property
    def in_use(self) -> int:
        return sum(self._owned.copy().values()) + sum(x.nbytes for x in self._live_pools())

    def allocate(self, nbytes: int, content: Array | None = None) -> Buffer:
        self.make_room(nbytes)
        return self._accounted(_OwnedBuffer(self._context, nbytes, content), nbytes)

    def share(self, array: Array) -> Buffer:
        self.make_room(array.nbytes)
        buffer = _OwnedBuffer(self._context, array.nbytes, array, cl.mem_flags.USE_HOST_PTR)
        return self._accounted(buffer, array.nbytes)

    def allocate_image(self, pixels: Array) -> Buffer:
        self.make_room(pixels.nbytes)
        return self._accounted(_OwnedImage(self._context, pixels), pixels.nbytes)

    def _accounted(self, memory: "_OwnedBuffer | _OwnedImage", nbytes: int) -> Buffer:
        self._owned[memory.serial] = nbytes
        weakref.finalize(memory, self._owned.pop, memory.serial)
        return cast(Buffer, memory)  # An image is bound to a kernel as a buffer is.

    def pool(self) -> "BufferPool":
        # Where the device shares the host's memory, this is the kind that maps without a copy.
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR * self._is_the_hosts
        pool = self._pools[next(serials)] = BufferPool(self, self._context, flags)
        return pool

    def make_room(self, nbytes: int) -> None:
        """Raises `DeviceError` unless there is room for a buffer of this size.

        Drivers promise the host's memory freely, and the system kills the process when it is used.
        """
        if nbytes > self.largest_buffer:
            raise DeviceError(
                f"out of device memory: a tensor needs {nbytes:,} bytes, and {self._name} has at "
                f"most {self.largest_buffer:,} in one piece; use a smaller input or batch"
            )
        if nbytes < _LARGE or self.in_use + nbytes <= self.size:
            return
        gc.collect()
        for pool in self._live_pools():
            pool.free_unused()
        if self._is_the_hosts and self.in_use + nbytes > self.size:
            raise DeviceError(
                f"out of device memory: {nbytes:,} more bytes are needed, and {self}; close "
                "other sessions, or use a smaller input or batch"
            )

    def _live_pools(self) -> list["BufferPool"]:
        return [pool for reference in self._pools.valuerefs() if (pool := reference())]


def memory_in_use() -> str:
    memories = (reference() for reference in _memories.valuerefs())
    return "; ".join(str(x) for x in memories if x and x.in_use) or "Clarinet holds none of it"


class _OwnedBuffer(cl.Buffer):
    """Unlike its base, this can be referred to weakly."""

    def __init__(
        self,
        context: cl.Context,
        nbytes: int,
        content: Array | None,
        use: int = cl.mem_flags.COPY_HOST_PTR,
    ) -> None:
        flags = cl.mem_flags.READ_WRITE | (0 if content is None else use)
        super().__init__(context, flags, max(nbytes, 1), content)
        self.serial = next(serials)
        """Names it for good, whereas the driver gives a freed buffer's handle to the next one."""


class _OwnedImage(cl.Image):
    def __init__(self, context: cl.Context, pixels: Array) -> None:
        height, width, _ = pixels.shape
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
        format = cl.ImageFormat(cl.channel_order.RGBA, _CHANNEL_TYPES[pixels.dtype])
        description = cl.ImageDescriptor()
        description.image_type = cl.mem_object_type.IMAGE2D
        description.shape = width, height, 1
        super().__init__(context, flags, format, desc=description, hostbuf=pixels)  # type: ignore[arg-type]
        self.serial = next(serials)


class BufferPool:
    """Buffers that return when they are dropped. Use it on one queue, whose order guards reuse."""

    def __init__(self, memory: Memory, context: cl.Context, flags: int) -> None:
        self._memory = memory
        # The immediate allocator, which pyopencl advises, queues a migration of each new buffer.
        # On a busy queue that corrupts the process's memory with NVIDIA's driver.
        allocator = cl.tools.DeferredAllocator(context, flags)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            self._pool = cl.tools.MemoryPool(allocator)
        self.free_unused = self._pool.free_held
        self.close = self._pool.stop_holding

    @property
    def nbytes(self) -> int:
        return self._pool.managed_bytes

    def rounded(self, nbytes: int) -> int:
        """To a power of two, so that a size that varies finds a buffer here. Making one is slow."""
        is_modest = 0 < nbytes <= min(_LARGEST_ROUNDED, self._memory.largest_buffer // 2)
        return 1 << (nbytes - 1).bit_length() if is_modest else nbytes

    def allocate(self, nbytes: int) -> Buffer:
        if nbytes >= _LARGE:
            self._memory.make_room(nbytes)
        return cast(Buffer, self._pool.allocate(nbytes or 1))  # It is one in all but name.
