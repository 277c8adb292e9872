"""Between real numbers and the integers that stand for them."""

import math
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from clarinet.errors import ModelError
from clarinet.ir.tensor import Tensor, TensorLike, annotate, as_tensor, dequantized
from clarinet.ir.types import (
    FLOAT32,
    INT32,
    DType,
    Quantization,
    ceil_div,
    normalize_axis,
    with_extent,
)
from clarinet.nn.arguments import as_real, check_choice
from clarinet.nn.elementwise import clip, round, round_half_away
from clarinet.nn.integer.rescaling import Multiplier
from clarinet.nn.weights import per_element

Rounding: TypeAlias = Literal["half_even", "half_away"]


def quantized(x: TensorLike, quantization: Quantization) -> Tensor:
    """Say what the integers in `x` stand for. Nothing is computed."""
    x = as_tensor(x)
    _check(quantization, x, x.dtype)
    lowest, highest = quantization.limits(x.dtype)
    kind = f"{quantization.bits} bits of {x.dtype}" if quantization.bits else x.dtype
    if not all(0 < scale < math.inf for scale in quantization.scale):
        raise ModelError(f"scales must be positive and finite, not {quantization.scale}")
    if not all(lowest <= zero <= highest for zero in quantization.zero_point):
        raise ModelError(f"zero points must fit in {kind}, unlike {quantization.zero_point}")
    if quantization.bits and x.is_constant and x.numel:
        values = x.fold()
        if values.min() < lowest or values.max() > highest:
            raise ModelError(f"integers from {values.min()} to {values.max()} do not fit in {kind}")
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
    scale, zero_point = (
        per_element(as_tensor(values, FLOAT32), x, quantization.axis or 0, quantization.block_size)
        for values in quantization.parameters(x.ndim, x.extents)
    )
    steps = (round if rounding == "half_even" else round_half_away)(x / scale) + zero_point
    if quantization.bits:
        steps = clip(steps, *quantization.limits(np.dtype(dtype)))
    return annotate(steps.astype(dtype), quantization)


def stored_steps(steps: Tensor, zero_point: Tensor) -> Tensor:
    """So many steps from the zero point, rounded and saturated to its type."""
    return (round(steps).astype(FLOAT32) + zero_point).astype(zero_point.dtype)


def dequantize(x: TensorLike, quantization: Quantization | None = None) -> Tensor:
    """``(x - zero_point) * scale`` in float32, by the tensor's own quantization or the given."""
    x = as_tensor(x)
    quantization = quantization or x.quantization
    if quantization is None:
        raise ModelError(f"{x} is not quantized; pass the quantization that it has")
    if quantization.bits or quantization.block_size:
        x = quantized(x, quantization)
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
    if axis is None:
        return
    extent = x.extents[normalize_axis(axis, x.ndim)]
    if size := quantization.block_size:
        if math.prod(with_extent(x.extents, axis % x.ndim, ceil_div(extent, size))) != count:
            raise ModelError(
                f"{count} scales do not go with blocks of {size} along axis {axis} of {x.extents}"
            )
    elif extent != count:
        raise ModelError(f"{count} scales do not go with axis {axis} of shape {x.extents}")
