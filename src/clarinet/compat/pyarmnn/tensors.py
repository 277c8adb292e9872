"""Arm NN's tensors and their descriptions."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from clarinet.ir.types import Array, DType

DataType_Float16 = 0
DataType_Float32 = 1
DataType_QAsymmU8 = 2
DataType_Signed32 = 3
DataType_Boolean = 4
DataType_QSymmS16 = 5
DataType_QSymmS8 = 7
DataType_QAsymmS8 = 8
DataType_Signed64 = 10

DTYPES: dict[int, DType] = {
    DataType_Float16: np.dtype(np.float16),
    DataType_Float32: np.dtype(np.float32),
    DataType_QAsymmU8: np.dtype(np.uint8),
    DataType_Signed32: np.dtype(np.int32),
    DataType_Boolean: np.dtype(np.bool_),
    DataType_QSymmS16: np.dtype(np.int16),
    DataType_QAsymmS8: np.dtype(np.int8),
    DataType_QSymmS8: np.dtype(np.int8),
    DataType_Signed64: np.dtype(np.int64),
}
_QUANTIZED = DataType_QAsymmU8, DataType_QAsymmS8, DataType_QSymmS8, DataType_QSymmS16


class TensorShape(list[int]):
    def GetNumDimensions(self) -> int:
        return len(self)

    def GetNumElements(self) -> int:
        return math.prod(self)

    def __str__(self) -> str:
        counts = f"NumDimensions: {len(self)}, NumElements: {math.prod(self)}"
        return f"TensorShape{{Shape({', '.join(map(str, self))}), {counts}}}"


@dataclass(init=False)
class TensorInfo:
    _shape: TensorShape
    _type: int
    _scales: tuple[float, ...]
    _scale_axis: int | None
    _offset: int
    _is_constant: bool

    def __init__(
        self,
        shape: "Iterable[int] | TensorInfo" = (),
        dataType: int = DataType_Float32,
        quantizationScale: float = 0.0,
        quantizationOffset: int = 0,
        isConstant: bool = False,
    ) -> None:
        if isinstance(shape, TensorInfo):
            vars(self).update(vars(shape))
            return
        self._shape, self._type, self._is_constant = TensorShape(shape), dataType, isConstant
        self._scales, self._offset = (quantizationScale,), quantizationOffset
        self._scale_axis = None

    def GetShape(self) -> TensorShape:
        return TensorShape(self._shape)

    def SetShape(self, shape: Iterable[int]) -> None:
        self._shape = TensorShape(shape)

    def GetNumDimensions(self) -> int:
        return len(self._shape)

    def GetNumElements(self) -> int:
        return math.prod(self._shape)

    def GetNumBytes(self) -> int:
        return self.GetNumElements() * DTYPES[self._type].itemsize

    def GetDataType(self) -> int:
        return self._type

    def SetDataType(self, dataType: int) -> None:
        self._type = dataType

    def GetQuantizationScale(self) -> float:
        return self._scales[0]

    def SetQuantizationScale(self, scale: float) -> None:
        self._scales = (scale,)

    def GetQuantizationScales(self) -> list[float]:
        return list(self._scales)

    def SetQuantizationScales(self, scales: Iterable[float]) -> None:
        self._scales = tuple(scales)

    def GetQuantizationDim(self) -> int | None:
        return self._scale_axis

    def SetQuantizationDim(self, quantizationDim: int) -> None:
        self._scale_axis = quantizationDim

    def HasPerAxisQuantization(self) -> bool:
        return len(self._scales) > 1

    def GetQuantizationOffset(self) -> int:
        return self._offset

    def SetQuantizationOffset(self, offset: int) -> None:
        self._offset = offset

    def IsQuantized(self) -> bool:
        return self._type in _QUANTIZED

    def IsConstant(self) -> bool:
        return self._is_constant

    def SetConstant(self, isConstant: bool = True) -> None:
        self._is_constant = isConstant

    def IsTypeSpaceMatch(self, other: "TensorInfo") -> bool:
        same_numbers = (self._scales, self._offset) == (other._scales, other._offset)
        return self._type == other._type and (same_numbers or not self.IsQuantized())

    def __str__(self) -> str:
        return (
            f"TensorInfo{{DataType: {self._type}, IsQuantized: {self.IsQuantized():d}, "
            f"QuantizationScale: {self._scales[0]:f}, QuantizationOffset: {self._offset}, "
            f"NumDimensions: {len(self._shape)}, NumElements: {self.GetNumElements()}}}"
        )


class Tensor:
    """Memory for an output. Made from another tensor, it shares that one's."""

    def __init__(self, info: "TensorInfo | Tensor") -> None:
        self._info: TensorInfo = info._info if isinstance(info, Tensor) else TensorInfo(info)
        self._memory: Array = (
            info._memory
            if isinstance(info, Tensor)
            else np.zeros(info.GetNumElements(), DTYPES[info.GetDataType()])
        )

    def get_memory_area(self) -> Array:
        """Flat."""
        return self._memory

    def GetInfo(self) -> TensorInfo:
        return self._info

    def GetShape(self) -> TensorShape:
        return self._info.GetShape()

    def GetDataType(self) -> int:
        return self._info.GetDataType()

    def GetNumDimensions(self) -> int:
        return self._info.GetNumDimensions()

    def GetNumElements(self) -> int:
        return self._info.GetNumElements()

    def GetNumBytes(self) -> int:
        return self._info.GetNumBytes()

    def __str__(self) -> str:
        return (
            f"{type(self).__name__}{{DataType: {self.GetDataType()}, "
            f"NumBytes: {self.GetNumBytes()}, NumDimensions: {self.GetNumDimensions()}, "
            f"NumElements: {self.GetNumElements()}}}"
        )


class ConstTensor(Tensor):
    """An input. Its data may have any shape with the right number of elements."""

    def __init__(self, info: TensorInfo | Tensor, data: Any = None) -> None:
        if isinstance(info, Tensor):
            super().__init__(info)
            return
        array, dtype = np.asarray(data), DTYPES[info.GetDataType()]
        if array.dtype != dtype:
            raise TypeError(f"the tensor takes {dtype}, not {array.dtype}")
        if array.size != info.GetNumElements():
            raise ValueError(f"the tensor takes {info.GetNumElements()} elements, not {array.size}")
        self._info, self._memory = TensorInfo(info), array.reshape(-1)
        self._memory.flags.writeable = False


def shaped(tensor: Tensor) -> Array:
    return tensor.get_memory_area().reshape(tensor.GetShape())
