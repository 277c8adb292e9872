"""TFLite's element types. Those that the IR lacks are held in a wider one."""

import numpy as np

from clarinet import nn
from clarinet.errors import UnsupportedError
from clarinet.frontends import bfloat16
from clarinet.ir.packing import unpacked
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import FLOAT32, INT8, UINT8, Array, DType

_NATIVE = "BOOL COMPLEX64 FLOAT16 FLOAT32 FLOAT64 INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64"
_WIDENED = {"BFLOAT16": (FLOAT32, 16), "INT2": (INT8, 2), "INT4": (INT8, 4), "UINT4": (UINT8, 4)}
_TYPES: dict[str, tuple[DType, int]] = _WIDENED | {
    name: (np.dtype(name.lower()), 8 * np.dtype(name.lower()).itemsize) for name in _NATIVE.split()
}


def is_supported(type_name: str) -> bool:
    return type_name in _TYPES


def held_as(type_name: str) -> DType:
    if not is_supported(type_name):
        raise UnsupportedError(f"tensors of type {type_name} are not supported")
    return _TYPES[type_name][0]


def bits(type_name: str) -> int:
    """What an element takes in the file."""
    return _TYPES[type_name][1]


def narrow_bits(type_name: str) -> int | None:
    """The same, if that is less than a byte."""
    return bits(type_name) if type_name in _WIDENED and bits(type_name) < 8 else None


def unpack(data: Array, type_name: str, count: int) -> Array:
    """The first `count` elements in a buffer's bytes."""
    dtype, width = _TYPES[type_name]
    if type_name == "BFLOAT16":
        return bfloat16.widened(np.frombuffer(data, np.uint8, 2 * count))
    if width >= 8:
        return np.frombuffer(data, dtype, count)
    return unpacked(data, width, dtype)[:count]


def narrowed(x: Tensor, type_name: str) -> Tensor:
    """The nearest values that the type has, still held in the wider one."""
    if type_name not in _WIDENED:
        return x
    if type_name == "BFLOAT16":
        return bfloat16.nearest(x)
    ends, spare = np.iinfo(x.dtype), 8 - bits(type_name)
    return nn.clip(x, ends.min >> spare, ends.max >> spare)
