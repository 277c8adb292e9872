"""Quantization, and products of quantized tensors. Sums are exact; rescaling is in float32."""

import weakref
from dataclasses import dataclass, replace
from typing import Annotated, Any

from clarinet import nn
from clarinet.frontends.onnx.operators.windows import Placement, window_of
from clarinet.frontends.onnx.parameters import AttributesOf, Integers, NonNegative, least_rank
from clarinet.frontends.onnx.registry import operator
from clarinet.frontends.onnx.tensors import bits_of, dtype_of, with_bits
from clarinet.ir.tensor import Tensor, as_tensor
from clarinet.ir.types import (
    FLOAT32,
    UINT8,
    DType,
    compute_type,
    normalize_axis,
    with_extent,
)
from clarinet.nn.integer.products import centered, conv_sums, matmul_sums
from clarinet.nn.weights import dequantized_blocks, per_element


@dataclass(frozen=True)
class Dequantization:
    """The scale and the zero point are shaped to broadcast against the integers."""

    integers: Tensor
    scale: Tensor
    zero_point: Tensor
    dtype: DType

    def result(self) -> Tensor:
        parameters, bits = (self.scale, self.zero_point), bits_of(self.integers)
        real = dequantized_blocks(self.integers, *parameters, bits=bits, dtype=self.dtype)
        origins[real] = self
        return real

    def of(self, integers: Tensor) -> Tensor:
        return replace(self, integers=integers).result()

    def has(self, scale: Tensor, zero_point: Tensor) -> bool:
        """Whether this is known to use that one scale and zero point throughout."""
        pairs = (self.scale, scale), (self.zero_point, zero_point)
        return zero_point.dtype == self.integers.dtype and all(
            a.is_constant and b.is_constant and a.numel == b.numel == 1 and a.fold() == b.fold()
            for a, b in pairs
        )


origins: weakref.WeakKeyDictionary[Tensor, Dequantization] = weakref.WeakKeyDictionary()
"""What each result of DequantizeLinear was made from, for readers that can use the integers."""


def spread(parameter: Tensor, x: Tensor, axis: int, block_size: int = 0) -> Tensor:
    """A scale or a zero point, shaped to broadcast against `x`."""
    if parameter.numel == 1:
        return parameter.reshape()
    axis = normalize_axis(axis, x.ndim)
    if block_size:
        return per_element(parameter, x, axis, block_size)
    return parameter.reshape(with_extent((1,) * x.ndim, axis, parameter.numel))


def stored(steps: Tensor, zero_point: Tensor) -> Tensor:
    return (nn.round(steps).astype(FLOAT32) + zero_point).astype(zero_point.dtype)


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
    if (origin := origins.get(x)) and origin.has(scale, zero_point):
        return _saturated(origin.integers, bits_of(zero_point))
    divisor, zero = (spread(p, x, axis, block_size) for p in (scale, zero_point))
    if precision:
        dtype = dtype_of(precision)
        wide = compute_type(dtype)  # Only a cast is sure to round to float16.
        steps = (x.astype(dtype).astype(wide) / divisor.astype(dtype)).astype(dtype)
    else:
        steps = x / divisor
    return _saturated(stored(steps, zero), bits_of(zero_point))


def _saturated(x: Tensor, bits: int) -> Tensor:
    """`x` within the range of integers that have so many bits."""
    if bits >= 8:
        return x
    low = -(2 ** (bits - 1)) if x.dtype.kind == "i" else 0
    return with_bits(nn.clip(x, low, low + 2**bits - 1), bits)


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
    return Dequantization(x, spread(scale, x, axis), spread(zero, x, axis), dtype).result()


@operator("DynamicQuantizeLinear")
def dynamic_quantize_linear(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    low = nn.minimum(nn.min(x), 0)
    span = nn.relu(nn.max(x)) - low
    scale = nn.where(span > 0, span / 255, 1)
    zero_point = nn.round(-low / scale).astype(UINT8)
    return stored(x / scale, zero_point), scale, zero_point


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
    return stored(sums * spread(x_scale * weight_scale / scale, sums, 1), zero_point)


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
    return stored(matmul_integer(a, b, a_zero_point, b_zero_point) * factor, _per_row(zero_point))
