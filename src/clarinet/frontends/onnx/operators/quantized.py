"""Quantization, and products of quantized tensors. Sums are exact; rescaling is in float32."""

from typing import Annotated, Any

from clarinet import nn
from clarinet.frontends.onnx.operators.windows import Placement, window_of
from clarinet.frontends.onnx.parameters import AttributesOf, Integers, NonNegative, least_rank
from clarinet.frontends.onnx.registry import operator
from clarinet.frontends.onnx.tensors import bits_of, dtype_of
from clarinet.ir.primitives import DequantizeLinear, QuantizeLinear
from clarinet.ir.tensor import Tensor, apply, as_tensor, common_type
from clarinet.ir.types import (
    FLOAT32,
    UINT8,
    normalize_axis,
    with_extent,
)
from clarinet.nn.integer.products import centered, conv_sums, matmul_sums
from clarinet.nn.quantization import stored_steps
from clarinet.nn.weights import can_stay_packed, dequantized_blocks, per_element


def spread(parameter: Tensor, x: Tensor, axis: int, block_size: int = 0) -> Tensor:
    """A scale or a zero point, shaped to broadcast against `x`."""
    if parameter.numel == 1:
        return parameter.reshape()
    axis = normalize_axis(axis, x.ndim)
    if block_size:
        return per_element(parameter, x, axis, block_size)
    return parameter.reshape(with_extent((1,) * x.ndim, axis, parameter.numel))


@operator("QuantizeLinear")
def quantize_linear(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: NonNegative = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Tensor:
    if zero_point is None:
        zero_point = as_tensor(0, dtype_of(output_dtype) if output_dtype else UINT8)
    dtype = dtype_of(precision) if precision else common_type([x, scale], floating=True)
    bits = bits_of(zero_point)
    divisor, zero = (spread(p, x, axis, block_size) for p in (scale.astype(dtype), zero_point))
    primitive = QuantizeLinear(bits if bits < 8 else None, rounds_quotient=bool(precision))
    return apply(primitive, as_tensor(x, dtype), divisor, zero)


@operator("DequantizeLinear")
def dequantize_linear(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: NonNegative = 0,
    output_dtype: int = 0,
) -> Tensor:
    zero = as_tensor(0, x.dtype) if zero_point is None else zero_point
    dtype = dtype_of(output_dtype) if output_dtype else scale.dtype
    if block_size and scale.numel > 1:
        return dequantized_blocks(x, scale, zero, axis, block_size, bits_of(x), dtype)
    scale, zero = spread(scale, x, axis), spread(zero, x, axis)
    if can_stay_packed(x, scale, zero):
        return dequantized_blocks(x, scale, zero, bits=bits_of(x), dtype=dtype)
    return apply(DequantizeLinear(dtype), x, scale, zero)


@operator("DynamicQuantizeLinear")
def dynamic_quantize_linear(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    low = nn.minimum(nn.min(x), 0)
    span = nn.relu(nn.max(x)) - low
    scale = nn.where(span > 0, span / 255, 1)
    zero_point = nn.round(-low / scale).astype(UINT8)
    return stored_steps(x / scale, zero_point), scale, zero_point


@operator("ConvInteger")
def conv_integer(
    x: Annotated[Integers, least_rank(3)],
    weight: Annotated[Integers, least_rank(3)],
    x_zero_point: Tensor | None = None,
    weight_zero_point: Tensor | None = None,
    *,
    group: int = 1,
    **placement: Placement,
) -> Tensor:
    window = window_of(x.extents[2:], weight.extents[2:], **placement)
    if weight_zero_point is not None:
        weight = centered(weight, spread(weight_zero_point, weight, 0))
    zero = 0 if x_zero_point is None else x_zero_point.reshape()
    sums = conv_sums(nn.moveaxis(x, 1, -1), zero, nn.moveaxis(weight, 1, -1), window, group)
    return nn.moveaxis(sums, -1, 1)


def _per_row(parameter: Tensor) -> Tensor:
    if parameter.numel == 1:
        return parameter.reshape()
    return parameter[:, None] if parameter.ndim == 1 else parameter


@operator("MatMulInteger")
def matmul_integer(
    a: Integers, b: Integers, a_zero_point: Tensor | None = None, b_zero_point: Tensor | None = None
) -> Tensor:
    zero = 0 if a_zero_point is None else _per_row(a_zero_point)
    return matmul_sums(a, zero, b if b_zero_point is None else centered(b, b_zero_point))


@operator("QLinearConv")
def qlinear_conv(
    x: Annotated[Integers, least_rank(3)],
    x_scale: Tensor,
    x_zero_point: Tensor,
    weight: Annotated[Integers, least_rank(3)],
    weight_scale: Tensor,
    weight_zero_point: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    bias: Tensor | None = None,
    **window: Annotated[Any, AttributesOf(conv_integer)],
) -> Tensor:
    sums = conv_integer(x, weight, x_zero_point, weight_zero_point, **window)
    if bias is not None:
        sums = sums + spread(bias, sums, 1)
    return stored_steps(sums * spread(x_scale * weight_scale / scale, sums, 1), zero_point)


@operator("QLinearMatMul")
def qlinear_matmul(
    a: Integers,
    a_scale: Tensor,
    a_zero_point: Tensor,
    b: Integers,
    b_scale: Tensor,
    b_zero_point: Tensor,
    scale: Tensor,
    zero_point: Tensor,
) -> Tensor:
    factor = _per_row(a_scale).astype(FLOAT32) * b_scale / _per_row(scale)
    return stored_steps(
        matmul_integer(a, b, a_zero_point, b_zero_point) * factor, _per_row(zero_point)
    )
