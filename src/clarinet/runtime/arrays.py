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

    _is_aliased = False
    """Whether it is an output that takes over an input's memory."""
    _is_shared = False
    """Whether another array has the same buffer, so that a write has to copy it first."""

    def __init__(
        self,
        device: Device,
        shape: Shape,
        dtype: DType,
        buffer: Buffer | None,
        on_host: Array | None = None,
        is_exposed: bool = True,
    ) -> None:
        """It `is_exposed` if anything but a run's `out` may change its memory."""
        self.device = device
        self.shape = shape
        self.dtype = dtype
        self._buffer = buffer
        self._on_host = on_host
        self._is_exposed = is_exposed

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
        buffer, self._is_exposed = writable_buffer_of(self), True
        return lend(context_of(self.device).queue, buffer, self.shape, self.dtype)

    @property
    def _nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def _materialized(self) -> Buffer:
        """The buffer of an array that has none at hand."""
        raise InputError("a shared array cannot be used on the device while it is mapped")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a device array cannot be read without a copy")
        return np.asarray(self.numpy(), dtype)

    def __repr__(self) -> str:
        return f"DeviceArray({self.dtype}{list(self.shape)} on {self.device.name})"


Value: TypeAlias = Array | DeviceArray


def buffer_of(array: DeviceArray) -> Buffer:
    return array._materialized() if array._buffer is None else array._buffer


def writable_buffer_of(array: DeviceArray) -> Buffer:
    """One that no other result shares."""
    if array._is_shared:
        array._buffer, array._is_shared = _copy_of(array, array._nbytes), False
    return buffer_of(array)


def snapshot(array: Value, device: Device, context: Context) -> DeviceArray:
    """Its present values. The two share their memory until one of them is written, if they can."""
    if not isinstance(array, DeviceArray):
        return DeviceArray(device, array.shape, array.dtype, context.upload(array), None, False)
    buffer = _copy_of(array, array._nbytes, context) if array._is_exposed else buffer_of(array)
    result = DeviceArray(device, array.shape, array.dtype, buffer, None, False)
    if not array._is_exposed:
        result._is_shared = array._is_shared = True
    return result


def _copy_of(array: DeviceArray, nbytes: int, context: Context | None = None) -> Buffer:
    """Of its first bytes."""
    context = context or context_of(array.device)
    with driver_errors("copy an array"):
        buffer = context.pool.allocate(nbytes)
        context.queue.copy((buffer_of(array), 0), (buffer, 0), nbytes)
    return buffer


def memory_of(array: DeviceArray) -> Array | Buffer:
    """What a write to it goes to: a buffer, or on the reference device a NumPy array."""
    return writable_buffer_of(array) if array._on_host is None else array._on_host


def lies_in(array: DeviceArray, memory: Array | Buffer) -> bool:
    return array._buffer is memory or array._on_host is memory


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
            maps = maps and not x._is_shared
            downloads.append(
                (queue.start_map if maps else queue.start_read)(buffer, x.shape, x.dtype)
            )
        return list(map(Download.finish, downloads))


def first_rows(array: DeviceArray, count: int) -> DeviceArray:
    """In memory of their own, so that holding them does not hold the rest."""
    device, shape = array.device, (count, *array.shape[1:])
    if array._on_host is not None:
        return DeviceArray(device, shape, array.dtype, None, array._on_host[:count].copy())
    buffer = _copy_of(array, math.prod(shape) * array.dtype.itemsize)
    return DeviceArray(device, shape, array.dtype, buffer, is_exposed=False)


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
        return snapshot(host, target, hardware.open())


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
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
