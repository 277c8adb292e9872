"""Between real numbers and the integers that stand for them."""

import math
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from clarinet.errors import ModelError
from clarinet.ir.tensor import Tensor, TensorLike, annotate, as_tensor, dequantized
from clarinet.ir.types import FLOAT32, INT32, DType, Quantization, normalize_axis
from clarinet.nn.arguments import as_real, check_choice
from clarinet.nn.elementwise import round, round_half_away
from clarinet.nn.integer.rescaling import Multiplier

Rounding: TypeAlias = Literal["half_even", "half_away"]


def quantized(x: TensorLike, quantization: Quantization) -> Tensor:
    """Say what the integers in `x` stand for. Nothing is computed."""
    x = as_tensor(x)
    _check(quantization, x, x.dtype)
    limits = np.iinfo(x.dtype)
    if not all(0 < scale < math.inf for scale in quantization.scale):
        raise ModelError(f"scales must be positive and finite, not {quantization.scale}")
    if not all(limits.min <= zero <= limits.max for zero in quantization.zero_point):
        raise ModelError(f"zero points must fit in {x.dtype}, unlike {quantization.zero_point}")
    return annotate(x, quantization)


def quantize(
    x: TensorLike,
    quantization: Quantization,
    dtype: DTypeLike = "int8",
    *,
    rounding: Rounding = "half_even",
) -> Tensor:
    """``round(x / scale) + zero_point``, saturated to `dtype`.

    Halves go to the even integer as in ONNX, or away from zero as in Arm NN and TFLite.
    """
    check_choice("rounding", rounding, Rounding)
    x = as_real(x).astype(FLOAT32)
    _check(quantization, x, np.dtype(dtype))
    scale, zero_point = quantization.parameters(x.ndim)
    steps = (round if rounding == "half_even" else round_half_away)(x / scale)
    return annotate((steps + zero_point).astype(dtype), quantization)


def dequantize(x: TensorLike, quantization: Quantization | None = None) -> Tensor:
    """``(x - zero_point) * scale`` in float32, by the tensor's own quantization or the given."""
    x = as_tensor(x)
    quantization = quantization or x.quantization
    if quantization is None:
        raise ModelError(f"{x} is not quantized; pass the quantization that it has")
    return dequantized(annotate(x, quantization))


def fixed_point_multiply(x: TensorLike, multiplier: TensorLike, shift: TensorLike = 0) -> Tensor:
    """``x * multiplier / 2**(31 + shift)`` of plain integers, in int32, rounded as gemmlowp does.

    The division by 2**31 rounds halves up, and that by ``2**shift`` away from zero.
    """
    x, multiplier, shift = operands = as_real(x), as_real(multiplier), as_real(shift)
    if any(operand.dtype.kind not in "iu" for operand in operands):
        raise ModelError(f"fixed-point arithmetic needs plain integers, not {operands}")
    if shift.is_constant and (np.abs(shift.fold()) > 31).any():
        raise ModelError(f"a shift must be from -31 to 31, not {shift.fold()}")
    if multiplier.is_constant:
        multiplier = as_tensor(multiplier.fold(), INT32)  # Refuses one that does not fit.
    return Multiplier(multiplier.astype(INT32), -shift.astype(INT32)).rounding_twice(
        x.astype(INT32)
    )


def _check(quantization: Quantization, x: Tensor, dtype: DType) -> None:
    if not isinstance(quantization, Quantization):
        raise ModelError(f"expected a clarinet.Quantization, not {quantization!r}")
    if dtype.kind not in "iu":
        raise ModelError(f"a quantized tensor holds integers, not {dtype}")
    axis, count = quantization.axis, len(quantization.scale)
    if axis is not None and x.extents[normalize_axis(axis, x.ndim)] != count:
        raise ModelError(f"{count} scales do not go with axis {axis} of shape {x.extents}")
