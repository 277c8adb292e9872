"""Arm NN's tensors: what is declared about them, and their stored data."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.armnn import schema
from clarinet.frontends.armnn.records import Record
from clarinet.frontends.damage import DamageError
from clarinet.ir import limits
from clarinet.ir.tensor import Tensor, annotate, as_tensor
from clarinet.ir.types import BOOL, Array, DType, Quantization

_DTYPES = {
    "Boolean": "bool",
    "Float16": "float16",
    "Float32": "float32",
    "QAsymmS8": "int8",
    "QAsymmU8": "uint8",
    "QSymmS8": "int8",
    "QSymmS16": "int16",
    "Signed32": "int32",
    "Signed64": "int64",
}


@dataclass(frozen=True)
class Declared:
    """What the file says about a tensor. An extent or a shape that it leaves open is None."""

    shape: tuple[int | None, ...] | None
    dtype: DType
    quantization: Quantization | None

    @property
    def static_shape(self) -> tuple[int, ...] | None:
        known = tuple(n for n in self.shape or () if n is not None)
        return known if known == self.shape else None

    def hold(self, x: Tensor) -> Tensor:
        """The real values of `x`, in this type and quantization."""
        if x.dtype == self.dtype and self.quantization in (None, x.quantization):
            return self.label(x)
        if self.quantization is None:
            return nn.cast(x, self.dtype, saturate=self.dtype.kind != "f")
        return nn.quantize(x, self.quantization, self.dtype, rounding="half_away")

    def label(self, x: Tensor) -> Tensor:
        """The stored numbers of `x`, with this quantization."""
        if x.dtype != self.dtype:
            raise ModelError(f"a tensor is declared as {self.dtype}, but gets {x.dtype}")
        if (scales := self.quantization) and scales.axis is not None:
            count = len(scales.scale)
            if x.extents[scales.axis : scales.axis + 1] != (count,):
                raise ModelError(f"{count} scales do not go with axis {scales.axis} of {x.extents}")
        return annotate(x, self.quantization)

    def fit(self, x: Tensor) -> Tensor:
        """`x` in this shape, which may differ by axes of one: Arm NN has few true scalars."""
        if self.shape is None:
            return x
        if len(self.shape) == x.ndim and all(
            n is None or n == extent for n, extent in zip(self.shape, x.extents, strict=True)
        ):
            return x
        shape = self.static_shape
        if shape is None or [n for n in shape if n != 1] != [n for n in x.extents if n != 1]:
            raise ModelError(f"its output has the shape {x.extents}, but is declared {self.shape}")
        return x.reshape(shape)


def name_of(choice: Any, what: str) -> str:
    if not hasattr(choice, "name"):
        raise UnsupportedError(f"Clarinet does not know Arm NN's {what} number {choice}")
    return str(choice.name)


def declared(info: Record | None) -> Declared:
    """Wider integers are counts and indices, whatever scale they have."""
    found = _as_written(info)
    return replace(found, quantization=None) if found.dtype.itemsize > 2 else found


def constant(tensor: Record, is_old_depthwise: bool = False) -> Tensor:
    if tensor.value is None:
        raise DamageError
    found = _as_written(tensor.info)
    shape, data = found.static_shape, tensor.value.data
    if shape is None or data.nbytes != math.prod(shape) * found.dtype.itemsize:
        raise ModelError(f"{data.nbytes} bytes are not a {found.dtype} tensor of {found.shape}")
    values = data.view(np.uint8) != 0 if found.dtype == BOOL else data.view(found.dtype)
    values = values.reshape(shape)
    if is_old_depthwise:
        values = from_old_depthwise(values)
        if scales := found.quantization:  # They go with the outputs, whichever axis they name.
            found = replace(found, quantization=Quantization(scales.scale, scales.zero_point, 3))
    return found.label(as_tensor(values))


def from_old_depthwise(weights: Array) -> Array:
    """From (multiplier, channels, height, width) to (1, height, width, outputs)."""
    if weights.ndim != 4:
        raise ModelError(f"depthwise weights need 4 axes, but have the shape {weights.shape}")
    multiplier, channels, *window = weights.shape
    return weights.transpose(2, 3, 1, 0).reshape(1, *window, channels * multiplier)


def _as_written(info: Record | None) -> Declared:
    if info is None:
        raise DamageError
    dtype = np.dtype(_DTYPES[name_of(info.type, "data type").removeprefix("Old")])
    return Declared(_shape(info), dtype, _quantization(info, dtype) if dtype.kind in "iu" else None)


def _shape(info: Record) -> tuple[int | None, ...] | None:
    if info.dimensionality == schema.SCALAR:
        return ()
    if info.dimensionality == schema.UNKNOWN_RANK or not info.shape.size:
        return None
    limits.check(info.shape.size, limits.MOST_AXES, "axes")
    extents = info.shape.tolist()
    unknown = np.flatnonzero(info.known_extents[: len(extents)] == 0)
    limits.check_shape(extents)
    return tuple(None if axis in unknown else n for axis, n in enumerate(extents))


def _quantization(info: Record, dtype: DType) -> Quantization | None:
    scales: Array = info.scales if info.scales.size else np.array([info.scale])
    if not scales.any():
        return None
    if not (np.isfinite(scales) & (scales >= 0)).all():
        raise ModelError("a tensor has a scale that is negative or not finite")
    offset = 0 if info.scales.size else info.offset
    if not np.iinfo(dtype).min <= offset <= np.iinfo(dtype).max:
        raise ModelError(f"a tensor of {dtype} cannot have the offset {offset}")
    return Quantization(scales, offset, info.scale_axis)
