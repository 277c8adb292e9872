"""Device arrays that the host reads and writes in place."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import DTypeLike

from clarinet.errors import InputError
from clarinet.ir.types import Array
from clarinet.opencl import HostVisibleMemory, driver_errors
from clarinet.runtime.arrays import DeviceArray, buffer_of, context_of
from clarinet.runtime.device import DeviceLike, choose_device, hardware_of


class SharedArray(DeviceArray):
    """A device array, at first of zeros, that serves as an input or an `out` without a copy."""

    def __init__(
        self, shape: int | Sequence[int], dtype: DTypeLike, device: DeviceLike = "auto"
    ) -> None:
        try:
            like = np.broadcast_to(np.zeros((), dtype), shape)
        except (TypeError, ValueError) as error:
            raise InputError(f"cannot make an array of {dtype} {shape}: {error}") from None
        if like.dtype.kind not in "biuf" or like.itemsize > 8 or not like.dtype.isnative:
            raise InputError(f"a shared array cannot hold {like.dtype}")
        target = choose_device(device)
        self._memory: HostVisibleMemory | None = None
        if hardware_of(target) is None:
            super().__init__(target, like.shape, like.dtype, None, like.copy())
            return
        with driver_errors(f"allocate {like.nbytes:,} bytes"):
            context = context_of(target)
            context.memory.make_room(like.nbytes)
            self._memory = HostVisibleMemory(context.queue, like.nbytes)
        super().__init__(target, like.shape, like.dtype, self._memory.buffer)
        with self.mapped() as array:
            array.fill(0)

    @contextmanager
    def mapped(self) -> Iterator[Array]:
        """Waits for the device, and gives the memory as a NumPy array that lasts for the block."""
        if self._memory is None:
            assert self._on_host is not None
            yield self._on_host
            return
        context_of(self.device).run_pending_checks()
        buffer, self._buffer = buffer_of(self), None  # So that no run takes it meanwhile.
        try:
            with driver_errors("map an array"), self._memory.mapped() as memory:
                nbytes = math.prod(self.shape) * self.dtype.itemsize
                array = memory[:nbytes].view(self.dtype).reshape(self.shape)
                try:
                    yield array
                finally:
                    array.flags.writeable = False
        finally:
            self._buffer = buffer
