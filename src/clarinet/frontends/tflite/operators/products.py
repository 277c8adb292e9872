"""Convolutions and matrix products: in floats, in integers, or of floats with integer weights."""

import math
from typing import Annotated, TypeAlias

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.tflite import quantized as q
from clarinet.frontends.tflite.operands import Image, Numbers, Operand, Volume
from clarinet.frontends.tflite.quantized import scale, scales, zero_point
from clarinet.frontends.tflite.reader import Options
from clarinet.frontends.tflite.registry import operator
from clarinet.frontends.tflite.tensors import Declared
from clarinet.frontends.tracing import extents
from clarinet.ir.primitives import Padding, Window
from clarinet.ir.tensor import Tensor, dequantized, raw
from clarinet.ir.types import FLOAT32, INT8, INT16, INT32, INT64, Array, DType, Shape
from clarinet.nn.arguments import NamedPadding, as_window, window_keywords
from clarinet.nn.convolutions import for_each_phase, transposed_by_phases
from clarinet.nn.elementwise import round_half_away
from clarinet.nn.integer.products import centered, conv_sums, matmul_sums
from clarinet.nn.integer.rescaling import Multiplier
from clarinet.nn.packed import packed_product
from clarinet.symbolic import Extent, maximum

_PADDINGS: dict[int, NamedPadding] = {0: "same", 1: "valid"}

# A bias is on the scales of the sums that it is added to, whatever the file says of it.
Bias: TypeAlias = Annotated[Tensor, Operand("iuf", any_quantization=True)]
Filters: TypeAlias = Annotated[Tensor, Operand("iuf", rank=4, scale_axis=0)]
_DepthwiseFilters: TypeAlias = Annotated[Tensor, Operand("iuf", rank=4, scale_axis=3)]
_VolumeFilters: TypeAlias = Annotated[Tensor, Operand("iuf", rank=5, scale_axis=4)]
_FloatVolume: TypeAlias = Annotated[Tensor, Operand("f", rank=5)]
_Rows: TypeAlias = Annotated[Tensor, Operand("iuf", rank=2, scale_axis=0)]
_Columns: TypeAlias = Annotated[
    Tensor, Operand("iuf", least_rank=2, scale_axis=lambda x: -2 if x.get("adj_y") else -1)
]


def window_of(spatial: Shape, size: Shape, options: Options) -> Window:
    """Every operator with a window spells its strides, dilations and padding alike."""
    axes = "dhw"[-len(size) :]
    strides = [options[f"stride_{axis}"] for axis in axes]
    dilations = [options.get(f"dilation_{axis}_factor", 1) for axis in axes]
    if options["padding"] not in _PADDINGS:
        raise ModelError(f"there is no padding with the number {options['padding']}")
    return as_window(spatial, size, strides, dilations, _PADDINGS[options["padding"]])


def _stored(weights: Tensor, x: Tensor) -> Tensor:
    """Quantized weights for the input `x` as steps from zero; floats as they are."""
    return centered(q.as_signed(weights) if x.dtype.kind == "f" else weights, zero_point(weights))


def _check_types(x: Tensor, weights: Tensor, bias: Tensor | None = None) -> None:
    """An input in floats goes with a bias in floats, and one in integers with integers alone."""
    is_float = x.dtype.kind == "f"
    if bias is not None and (bias.dtype.kind == "f") != is_float:
        raise ModelError(f"an input of {x.dtype} does not go with a bias of {bias.dtype}")
    if not is_float and (weights.dtype.kind == "f" or x.quantization is None):
        raise ModelError(f"an input of {x.dtype} needs a scale, and weights that are integers")


def _sum_type(x: Tensor, bias: Tensor | None) -> DType:
    return INT64 if x.dtype == INT16 and (bias is None or bias.dtype == INT64) else INT32


def _requantize(
    sums: Tensor, x: Tensor, steps: Array, out: Declared, activation: int, *, once: bool = False
) -> Tensor:
    """`steps` has the weights' scales."""
    multiplier = Multiplier.of(scale(x) * steps / out.scale)
    if once:
        return q.finish(multiplier.rounding_once(sums), out, activation)
    rescale = multiplier.rounding_wide if sums.dtype == INT64 else multiplier.rounding_twice
    return q.finish(rescale(sums), out, activation)


def _quantize_on_the_fly(x: Tensor, axes: Shape, asymmetric: bool) -> tuple[Tensor, Tensor]:
    """Floats as 8-bit steps from zero, by their own range over `axes`, and the size of a step."""
    if not asymmetric:
        reach = nn.max(abs(x), axes, keepdims=True)
        reach = nn.where(reach > 0, reach, 127)
        return nn.clip(round_half_away(x * (127 / reach)), -127, 127).astype(INT8), reach / 127
    low = nn.minimum(nn.min(x, axes, keepdims=True), 0)
    span = nn.relu(nn.max(x, axes, keepdims=True)) - low
    step = nn.where(span > 0, span / 255, 1)
    zero = nn.clip(round_half_away(-128 - low / step), -128, 127)
    return (nn.clip(round_half_away(zero + x * (1 / step)), -128, 127) - zero).astype(INT16), step


def _convolve(
    x: Tensor,
    weights: Tensor,
    steps: Array | None,
    bias: Tensor | None,
    window: Window,
    out: Declared,
    activation: int,
    asymmetric: bool = True,
) -> Tensor:
    """`weights` are stored ones, (filters, *window, channels), and `steps` their scales if any."""
    _check_types(x, weights, bias)
    groups = x.extents[-1] // max(weights.extents[-1], 1)
    if steps is None:
        sums = nn.conv(
            x, weights, bias, groups=groups, layout="channels_last", **window_keywords(window)
        )
        return q.activate(sums, activation)
    if x.quantization is not None:
        sums = conv_sums(x, zero_point(x), weights, window, groups, bias, _sum_type(x, bias))
        return _requantize(sums, x, steps, out, activation)
    integers, step = _quantize_on_the_fly(x, tuple(range(1, x.ndim)), asymmetric)
    sums = conv_sums(integers, 0, weights, window, groups) * steps * step
    return q.activate(sums if bias is None else sums + bias, activation)


def _steps(weights: Tensor) -> Array | None:
    return None if weights.dtype.kind == "f" else scales(weights)


@operator("CONV_2D")
def conv_2d(
    x: Image,
    weights: Filters,
    bias: Bias | None = None,
    *,
    out: Declared,
    options: Options,
    fused_activation_function: int,
) -> Tensor:
    window = window_of(x.extents[1:-1], weights.extents[1:-1], options)
    steps = _steps(weights)
    per_channel = steps is not None and len(set(steps)) > 1
    return _convolve(
        x, _stored(weights, x), steps, bias, window, out, fused_activation_function, per_channel
    )


@operator("DEPTHWISE_CONV_2D")
def depthwise_conv_2d(
    x: Image,
    weights: _DepthwiseFilters,
    bias: Bias | None = None,
    *,
    out: Declared,
    options: Options,
    fused_activation_function: int,
) -> Tensor:
    window = window_of(x.extents[1:-1], weights.extents[1:-1], options)
    filters = _stored(weights, x).transpose(3, 1, 2, 0)
    return _convolve(x, filters, _steps(weights), bias, window, out, fused_activation_function)


@operator("CONV_3D")
def conv_3d(
    x: Volume,
    weights: _VolumeFilters,
    bias: Bias | None = None,
    *,
    out: Declared,
    options: Options,
    fused_activation_function: int,
) -> Tensor:
    window = window_of(x.extents[1:-1], weights.extents[:3], options)
    filters = nn.moveaxis(_stored(weights, x), -1, 0)
    return _convolve(x, filters, _steps(weights), bias, window, out, fused_activation_function)


def transposed(
    x: Tensor,
    weights: Tensor,
    steps: Array | None,
    bias: Tensor | None,
    wanted: Shape,
    window: Window,
    out: Declared,
    activation: int,
) -> Tensor:
    """`window` is that of the convolution from the `wanted` extents back to those of `x`."""
    crops, extras = [], []
    for axis, (before, _) in enumerate(window.padding):
        full = (x.extents[axis + 1] - 1) * window.stride[axis] + window.span[axis]
        crops.append((before, maximum(full - before - wanted[axis], 0)))
        extras.append(maximum(before + wanted[axis] - full, 0))

    def convolve(phases: Tensor, margins: Padding) -> Tensor:
        return _convolve(
            x,
            phases,
            None if steps is None else np.resize(steps, len(phases) if len(steps) > 1 else 1),
            None if bias is None else for_each_phase(bias, 1, len(phases)),
            as_window(x.extents[1:-1], phases.extents[1:-1], 1, 1, margins),
            out,
            activation,
        )

    return transposed_by_phases(
        convolve, x, weights, window.stride, crops, extras, window.dilation, 1
    )


@operator("TRANSPOSE_CONV")
def transpose_conv(
    shape: Annotated[Tensor, Operand("iu", size=4)],
    weights: Filters,
    x: Image,
    bias: Bias | None = None,
    *,
    out: Declared,
    options: Options,
    fused_activation_function: int,
) -> Tensor:
    wanted = tuple(extents(shape)[1:-1])
    window = window_of(wanted, weights.extents[1:-1], options)
    filters = _stored(weights, x).transpose(3, 1, 2, 0)
    return transposed(
        x, filters, _steps(weights), bias, wanted, window, out, fused_activation_function
    )


@operator("CONV_3D_TRANSPOSE")
def conv_3d_transpose(
    shape: Annotated[Tensor, Operand("iu", size=5)],
    weights: _FloatVolume,
    x: _FloatVolume,
    bias: Bias | None = None,
    *,
    out: Declared,
    options: Options,
    fused_activation_function: int,
) -> Tensor:
    wanted = tuple(extents(shape)[1:-1])
    window = window_of(wanted, weights.extents[:3], options)
    filters = nn.moveaxis(weights, -1, 0)
    return transposed(x, filters, None, bias, wanted, window, out, fused_activation_function)


def float_product(x: Tensor, weights: Tensor, asymmetric: bool) -> Tensor:
    """``x @ weights.T`` for float `x`, which is quantized row by row if the weights are."""
    matrices = nn.moveaxis(raw(q.as_signed(weights)), -1, -2)
    if weights.dtype.kind == "f":
        return nn.matmul(x, matrices)
    integers, step = _quantize_on_the_fly(x, (x.ndim - 1,), asymmetric)
    if weights.quantization and weights.quantization.bits:  # Less than a byte, and kept so.
        real = nn.moveaxis(dequantized(q.as_signed(weights)), -1, -2)
        if (sums := packed_product(integers.astype(FLOAT32), real)) is not None:
            return sums * step
    return matmul_sums(integers, 0, matrices) * (step * scales(weights))


def _as_rows(x: Tensor, length: Extent) -> Tensor:
    """Rows of no elements cannot be counted by the size, so the leading axes count them."""
    count = x.numel // length if length else math.prod(x.extents[:-1])
    if count * length != x.numel:
        raise ModelError(f"{x} cannot be cut into rows of {length}, as its weights have")
    return x.reshape(count, length)


@operator("FULLY_CONNECTED")
def fully_connected(
    x: Numbers,
    weights: _Rows,
    bias: Bias | None = None,
    *,
    out: Declared,
    fused_activation_function: int = q.NONE,
    weights_format: int = 0,
    keep_num_dims: bool = False,
    asymmetric_quantize_inputs: bool = False,
) -> Tensor:
    if weights_format:
        raise UnsupportedError("shuffled weights are not supported")
    _check_types(x, weights, bias)
    rows = x if keep_num_dims else _as_rows(x, weights.extents[-1])
    if x.dtype.kind == "f":
        sums = float_product(rows, weights, asymmetric_quantize_inputs)
        return q.activate(sums if bias is None else sums + bias, fused_activation_function)
    sums = matmul_sums(
        rows, zero_point(x), _stored(weights, x).transpose(), bias, _sum_type(x, bias)
    )
    return _requantize(sums, x, scales(weights), out, fused_activation_function, once=True)


@operator("BATCH_MATMUL")
def batch_matmul(
    a: Annotated[Tensor, Operand("iuf", least_rank=2)],
    b: _Columns,
    *,
    out: Declared,
    adj_x: bool = False,
    adj_y: bool = False,
    asymmetric_quantize_inputs: bool = False,
) -> Tensor:
    _check_types(a, b)
    a = nn.moveaxis(a, -1, -2) if adj_x else a
    if a.dtype.kind == "f":
        return float_product(a, b if adj_y else nn.moveaxis(b, -1, -2), asymmetric_quantize_inputs)
    matrices = nn.moveaxis(_stored(b, a), -1, -2) if adj_y else _stored(b, a)
    sums = matmul_sums(a, zero_point(a), matrices, sum_type=_sum_type(a, None))
    return sums if out.dtype == INT32 else _requantize(sums, a, scales(b), out, q.NONE)
