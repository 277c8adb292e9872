"""Arrays in a device's memory."""

import math

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from clarinet.errors import InputError
from clarinet.ir.types import Array, DType, Shape, TensorType
from clarinet.opencl import Buffer, driver_errors
from clarinet.runtime.device import Device, DeviceLike, choose_device, hardware_of


class DeviceArray:
    """An array on a device, made by `to_device` or by a run. Its contents never change."""

    def __init__(self, device: Device, type: TensorType, data: Buffer | Array) -> None:
        self.device = device
        self.shape: Shape = type.shape
        self.dtype: DType = type.dtype
        self._data = data

    def numpy(self) -> Array:
        """A copy on the host. This waits for the device."""
        if isinstance(self._data, np.ndarray):
            return self._data.copy()
        hardware = hardware_of(self.device)
        assert hardware is not None
        with driver_errors("compute or read back a result"):
            flat = hardware.open().read(self._data, math.prod(self.shape), self.dtype)
        return flat.reshape(self.shape)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a device array cannot be read without a copy")
        return np.asarray(self.numpy(), dtype)

    def __repr__(self) -> str:
        return f"DeviceArray({self.dtype}{list(self.shape)} on {self.device.name})"


def buffer_of(array: DeviceArray) -> Buffer:
    assert not isinstance(array._data, np.ndarray)
    return array._data


def to_device(array: ArrayLike, device: DeviceLike = "auto") -> DeviceArray:
    """A copy of `array` on `device`, for runs that neither upload nor wait."""
    target, host = choose_device(device), as_host_array("the array", array)
    hardware = hardware_of(target)
    with driver_errors("upload an array"):
        data = hardware.open().upload(host) if hardware else host.copy()
    return DeviceArray(target, TensorType(host.shape, host.dtype), data)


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
