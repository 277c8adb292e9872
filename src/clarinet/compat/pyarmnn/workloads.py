"""pyarmnn's helpers for a workload's inputs and outputs."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from clarinet.compat.pyarmnn.tensors import ConstTensor, Tensor, TensorInfo, shaped
from clarinet.ir.types import Array

BindingInfo: TypeAlias = tuple[int, TensorInfo]
Bound: TypeAlias = tuple[int, Tensor]

_QUANTIZED_TYPES = "uint8", "int8", "int16", "int32"


def make_input_tensors(
    inputs_binding_info: Sequence[BindingInfo], input_data: Sequence[Array]
) -> list[Bound]:
    if len(inputs_binding_info) != len(input_data):
        raise ValueError(f"got {len(input_data)} arrays for {len(inputs_binding_info)} bindings")
    pairs = zip(inputs_binding_info, input_data, strict=True)
    return [(binding, ConstTensor(info, data)) for (binding, info), data in pairs]


def make_output_tensors(outputs_binding_info: Sequence[BindingInfo]) -> list[Bound]:
    return [(binding, Tensor(info)) for binding, info in outputs_binding_info]


def workload_tensors_to_ndarray(workload_tensors: Sequence[Bound]) -> list[Array]:
    """Views of the tensors' memory."""
    return [shaped(tensor) for _, tensor in workload_tensors]


def quantize(value: float, scale: float, offset: int, target_dtype: str) -> int:
    """In float32, with halves away from zero, and saturated."""
    limits = _limits(target_dtype)
    with np.errstate(over="ignore"):
        steps = float(np.clip(np.float32(value) / np.float32(scale), -(2.0**33), 2.0**33))
    rounded = int(math.copysign(math.floor(abs(steps) + 0.5), steps))
    return min(max(rounded + offset, limits.min), limits.max)


def dequantize(value: int, scale: float, offset: float, from_dtype: str) -> float:
    limits = _limits(from_dtype)
    if not limits.min <= value <= limits.max:
        raise ValueError(f"{value} is not within the range of {from_dtype}")
    return float(np.float32(int(value) - offset) * np.float32(scale))


def _limits(dtype: str) -> "np.iinfo[np.integer]":
    if dtype not in _QUANTIZED_TYPES:
        raise ValueError(f"the type has to be one of {_QUANTIZED_TYPES}, not {dtype!r}")
    return np.iinfo(dtype)
