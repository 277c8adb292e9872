"""Arrays in a device's memory."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from clarinet.errors import InputError
from clarinet.ir.types import Array, DType, Shape
from clarinet.opencl import Buffer, Context, Download, Queue, adopt, driver_errors, lend
from clarinet.runtime.device import Device, DeviceLike, choose_device, hardware_of

_READING = driver_errors("compute or read back a result")
# Fewer bytes are copied sooner than they are unmapped.
_SMALLEST_MAPPED = 256 << 10


class DeviceArray:
    """An array on a device. A run changes it only if it is given as that run's `out`."""

    def __init__(
        self,
        device: Device,
        shape: Shape,
        dtype: DType,
        buffer: Buffer | None,
        on_host: Array | None = None,
    ) -> None:
        self.device = device
        self.shape = shape
        self.dtype = dtype
        self._buffer = buffer
        self._on_host = on_host

    def numpy(self) -> Array:
        """A copy on the host. This waits for the device."""
        if self._on_host is not None:
            return self._on_host.copy()
        context = context_of(self.device)
        context.run_pending_checks()
        return download(context.queue, [self])[0]

    def to_pyopencl(self) -> Any:
        """A `pyopencl.array.Array` of the same memory, on the device's queue."""
        if hardware_of(self.device) is None:
            raise InputError("the array is on the reference device, which is not an OpenCL one")
        return lend(context_of(self.device).queue, buffer_of(self), self.shape, self.dtype)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a device array cannot be read without a copy")
        return np.asarray(self.numpy(), dtype)

    def __repr__(self) -> str:
        return f"DeviceArray({self.dtype}{list(self.shape)} on {self.device.name})"


Value: TypeAlias = Array | DeviceArray


def buffer_of(array: DeviceArray) -> Buffer:
    if array._buffer is None:
        raise InputError("a shared array cannot be used on the device while it is mapped")
    return array._buffer


def memory_of(array: DeviceArray) -> Array | Buffer:
    """Its buffer, or on the reference device its NumPy array."""
    return buffer_of(array) if array._on_host is None else array._on_host


def download_into(array: DeviceArray, target: Array) -> None:
    if array._on_host is not None or not target.flags.c_contiguous:
        np.copyto(target, array.numpy())
        return
    context = context_of(array.device)
    context.run_pending_checks()
    with _READING:
        context.queue.start_read_into(buffer_of(array), target).finish()


def start_download(queue: Queue, array: DeviceArray) -> Download:
    return queue.start_read(buffer_of(array), array.shape, array.dtype)


def download(queue: Queue, arrays: Sequence[DeviceArray], *, may_map: bool = False) -> list[Array]:
    """All are asked for before any is waited for, which saves a round trip for each.

    With `may_map`, a large one hands over its own memory, and must not be used again.
    """
    downloads = []
    with _READING:
        for x in arrays:
            buffer = buffer_of(x)
            maps = may_map and buffer.size >= _SMALLEST_MAPPED and arrays.count(x) == 1
            downloads.append(
                (queue.start_map if maps else queue.start_read)(buffer, x.shape, x.dtype)
            )
        return list(map(Download.finish, downloads))


def first_rows(array: DeviceArray, count: int) -> DeviceArray:
    """In memory of their own, so that holding them does not hold the rest."""
    device, shape = array.device, (count, *array.shape[1:])
    if array._on_host is not None:
        return DeviceArray(device, shape, array.dtype, None, array._on_host[:count].copy())
    context, nbytes = context_of(device), math.prod(shape) * array.dtype.itemsize
    with driver_errors("trim a list"):
        buffer = context.pool.allocate(nbytes)
        context.queue.copy((buffer_of(array), 0), (buffer, 0), nbytes)
    return DeviceArray(device, shape, array.dtype, buffer)


def context_of(device: Device) -> Context:
    hardware = hardware_of(device)
    assert hardware is not None
    return hardware.open()


def to_device(array: ArrayLike, device: DeviceLike = "auto") -> DeviceArray:
    """A copy of `array` on `device`, for runs that neither upload nor wait."""
    target, host = choose_device(device), as_host_array("the array", array)
    if (hardware := hardware_of(target)) is None:
        return DeviceArray(target, host.shape, host.dtype, None, host.copy())
    with driver_errors("upload an array"):
        return DeviceArray(target, host.shape, host.dtype, hardware.open().upload(host))


def from_pyopencl(array: Any) -> DeviceArray:
    """A `pyopencl.array.Array`'s own memory, for sessions whose device is that array's queue."""
    with driver_errors("take over an array"):
        hardware, buffer = adopt(array)
    return DeviceArray(Device(hardware), array.shape, array.dtype, buffer)


def as_host_array(label: str, value: object) -> Array:
    """`value` as an array of numbers in the machine's byte order."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError) as error:
        raise InputError(f"{label} is not an array: {error}") from None
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        found = array.dtype if isinstance(value, np.ndarray) else type(value).__name__
        raise InputError(f"{label} must be an array of numbers, not {found}")
    return array.astype(array.dtype.newbyteorder("="), copy=False)
