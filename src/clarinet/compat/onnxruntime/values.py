"""`OrtValue`: an array on the host or on the device, or an output that is not a tensor."""

import ctypes
import math
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np

from clarinet.compat import routing
from clarinet.compat.onnxruntime.errors import invalid
from clarinet.frontends.model import TensorInfo
from clarinet.ir.types import Array, DType
from clarinet.opencl import forks
from clarinet.runtime.arrays import DeviceArray, download_into, to_device

# By their numbers in ONNX's `TensorProto`, which is slow to import.
_ELEMENT_TYPES = {
    number: np.dtype(code)
    for number, code in enumerate("f4 u1 i1 u2 i2 i4 i8 O ? f2 f8 u4 u8".split(), start=1)  # noqa: SIM905
}
_DEVICE_TYPES = {"cpu": 0, "cuda": 1, "gpu": 1, "webgpu": 1, "dml": 4, "cann": 3, "npu": 3}

_by_address: "weakref.WeakValueDictionary[int, OrtValue]" = weakref.WeakValueDictionary()


@dataclass(frozen=True)
class OrtDevice:
    """Any name but "cpu" stands for the OpenCL device."""

    _name: str
    _id: int

    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> "OrtDevice":
        if ort_device_name not in _DEVICE_TYPES:
            raise invalid(f"there is no device of the type {ort_device_name!r}")
        return OrtDevice(ort_device_name, device_id)

    def device_id(self) -> int:
        return self._id

    def device_type(self) -> int:
        return _DEVICE_TYPES[self._name]


class OrtValue:
    """What a run leaves on the device stays there until the program looks at its memory.

    From then on it is on the host, since the program may write to it.
    """

    def __init__(self, content: Any, device_name: str = "cpu") -> None:
        self._content, self._device_name = content, device_name

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> Self:
        """On "cpu" it shares the array's memory. On any other device it is a copy."""
        if not isinstance(numpy_obj, np.ndarray | DeviceArray):
            raise invalid(f"an OrtValue needs an array, not {type(numpy_obj).__name__}", TypeError)
        OrtDevice.make(device_type, device_id)
        if device_type == "cpu" or isinstance(numpy_obj, DeviceArray):
            return cls(numpy_obj, device_type)
        if forks.has_lost_driver:
            return cls(numpy_obj.copy(), device_type)
        return cls(to_device(numpy_obj, routing.options_for({}).get("device", "auto")), device_type)

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, /, onnx_element_type: int) -> Self:
        return cls(data.view(_dtype(onnx_element_type)))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> Self:
        zeros = np.zeros(shape, _dtype(element_type))
        return cls.ortvalue_from_numpy(zeros, device_type, device_id)

    @classmethod
    def from_dlpack(cls, data: Any, /) -> Self:
        return cls(np.from_dlpack(data))

    def numpy(self) -> Array:
        if not self.is_tensor():
            raise invalid("only a tensor converts to a NumPy array", RuntimeError)
        if isinstance(self._content, DeviceArray):
            self._content = self._content.numpy()
        array: Array = self._content
        return array if self._device_name == "cpu" else array.copy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return (np.array if copy else np.asarray)(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy().__dlpack_device__()

    def data_ptr(self) -> int:
        """An address on the host, whatever the device is called. I/O binding takes it back."""
        self.numpy()
        self._content = np.asarray(self._content, order="C")
        _by_address[address := int(self._content.ctypes.data)] = self
        return address

    def update_inplace(self, data: "Array | OrtValue") -> None:
        source = on_host(content_of(data))
        if (math.prod(source.shape), source.dtype) != (
            math.prod(self.shape()),
            self._content.dtype,
        ):
            raise invalid(f"the value is {_type(self._content)}, not {_type(source)}", RuntimeError)
        if isinstance(self._content, DeviceArray):
            self._content = to_device(np.reshape(source, self.shape()), self._content.device)
        else:
            self._content[...] = np.reshape(source, self.shape())

    def device_name(self) -> str:
        return self._device_name

    def shape(self) -> list[int]:
        return list(self._content.shape)

    def data_type(self) -> str:
        return _spelling(self._content)

    def element_type(self) -> int:
        return {dtype: n for n, dtype in _ELEMENT_TYPES.items()}[self._content.dtype]

    def tensor_size_in_bytes(self) -> int:
        return int(math.prod(self.shape()) * self._content.dtype.itemsize)

    def has_value(self) -> bool:
        return self._content is not None

    def is_tensor(self) -> bool:
        return isinstance(self._content, np.ndarray | DeviceArray)

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return self.data_type().startswith("seq(tensor")


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: None = None) -> None:
    for source, target in zip(src, dst, strict=True):
        target.update_inplace(source)


def content_of(value: Any) -> Any:
    """Of one of ours or of the real engine's. Anything else is its own content."""
    if isinstance(value, OrtValue):
        return value._content
    return value.numpy() if hasattr(value, "_ortvalue") else value


def on_host(content: Any) -> Any:
    return content.numpy() if isinstance(content, DeviceArray) else content


def receive(target: OrtValue, name: str, result: Any) -> None:
    """Puts an output into the value that was bound to it."""
    old = target._content
    if (old.shape, old.dtype) != (result.shape, result.dtype):
        raise invalid(
            f"output {name!r} is {_type(result)}, but is bound to {_type(old)}", RuntimeError
        )
    if isinstance(old, DeviceArray):  # Nobody has its address, so another array will do.
        target._content = result
    elif isinstance(result, DeviceArray):
        download_into(result, old)
    else:
        old[...] = result


def value_at(address: int, device_type: str, element_type: Any, shape: Sequence[int]) -> OrtValue:
    """The program's own memory, which it has to keep alive."""
    dtype, count = _dtype(element_type), math.prod(shape)
    if not count:
        return OrtValue(np.zeros(shape, dtype), device_type)
    if not address or (device_type != "cpu" and address not in _by_address):
        raise invalid(
            f"{address:#x} on {device_type!r} is not memory that OpenCL can reach; "
            "bind the host's memory or an OrtValue"
        )
    memory = (ctypes.c_char * (count * dtype.itemsize)).from_address(address)
    return OrtValue(np.frombuffer(memoryview(memory), dtype).reshape(shape), device_type)


def _dtype(element_type: Any) -> DType:
    if not isinstance(element_type, int):
        return cast(DType, np.dtype(element_type))
    if element_type not in _ELEMENT_TYPES:
        raise invalid(f"an OrtValue cannot have ONNX's element type {element_type}")
    return _ELEMENT_TYPES[element_type]


def _type(array: Any) -> str:
    return f"{array.dtype}{list(array.shape)}"


def _spelling(content: Any) -> str:
    match content:
        case None:
            return "optional"
        case list():
            return f"seq({_spelling(content[0]) if content else 'tensor(float)'})"
        case dict():
            key = "string" if isinstance(next(iter(content), 0), str) else "int64"
            return f"map({key},tensor(float))"
    is_text = content.dtype.kind in "OU"
    return "tensor(string)" if is_text else str(TensorInfo("", dtype=content.dtype).type)
