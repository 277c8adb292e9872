"""Host-visible memory: that of a device, in which the host can work too."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

import numpy as np
import pyopencl as cl

from clarinet.ir.types import UINT8, Array, DType, Shape
from clarinet.opencl.buffers import serials
from clarinet.opencl.queues import Queue


class _VirtualBuffer(cl.Buffer):
    """Virtual memory is freed even while kernels use it, and PoCL 3.0 crashes on a queued free."""

    def __init__(self, queue: cl.CommandQueue, memory: Array) -> None:
        self._queue = queue
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
        super().__init__(queue.context, flags, hostbuf=memory)
        self.serial = next(serials)

    def __del__(self) -> None:
        self._queue.finish()


class HostVisibleMemory:
    """Fine-grained shared virtual memory where the device has it, and else a buffer that maps."""

    def __init__(self, queue: Queue, nbytes: int) -> None:
        self._queue, self._nbytes = queue.native, max(nbytes, 1)
        context, flags = self._queue.context, cl.mem_flags
        self._virtual: Array | None = None
        if has_fine_grained_memory(self._queue.device):
            self._virtual = cl.fsvm_empty(context, self._nbytes, UINT8, alignment=0)
            self.buffer: cl.Buffer = _VirtualBuffer(self._queue, self._virtual)
        else:
            self.buffer = cl.Buffer(context, flags.READ_WRITE | flags.ALLOC_HOST_PTR, self._nbytes)

    def view(self, offset: int, shape: Shape, dtype: DType) -> Array:
        """Of fine-grained memory, which the host may use whenever no kernel does."""
        assert self._virtual is not None
        return np.ndarray(shape, dtype, self._virtual, offset)

    @contextmanager
    def mapped(self) -> Iterator[Array]:
        """Its bytes, once the queued work is done."""
        if self._virtual is not None:
            self._queue.finish()
            yield self._virtual
            return
        access = cast(cl.map_flags, cl.map_flags.READ | cl.map_flags.WRITE)
        array, _ = cl.enqueue_map_buffer(
            self._queue, self.buffer, access, 0, (self._nbytes,), UINT8
        )
        with cast(cl.MemoryMap, array.base):
            yield np.asarray(array)


def has_fine_grained_memory(device: cl.Device) -> bool:
    try:
        return bool(device.svm_capabilities & cl.device_svm_capabilities.FINE_GRAIN_BUFFER)
    except (cl.Error, AttributeError):  # OpenCL 1.2, in the driver or in pyopencl's build.
        return False
