"""Functions of one tensor, and normalizations."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from clarinet import nn
from clarinet.frontends.tflite import quantized as q
from clarinet.frontends.tflite.operands import Floats, Vectors
from clarinet.frontends.tflite.quantized import levels, rescaled, scale
from clarinet.frontends.tflite.registry import operator
from clarinet.frontends.tflite.tensors import Declared
from clarinet.ir.tensor import Tensor, as_tensor, elementwise, raw
from clarinet.ir.types import INT8, INT16, UINT8
from clarinet.nn.integer import softmax as integer_softmax
from clarinet.nn.integer.functions import Q15, interpolated, inverse_sqrt, knots, look_up
from clarinet.nn.integer.rescaling import Multiplier, rounding_shift

_FUNCTIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "CEIL": nn.ceil,
    "COS": nn.cos,
    "ELU": nn.elu,
    "FLOOR": nn.floor,
    "LOGISTIC": nn.sigmoid,
    "ROUND": nn.round,
    "SIGN": nn.sign,
    "SIN": nn.sin,
    "SQUARE": lambda x: x * x,
    "TANH": nn.tanh,
}


def _function(function: Callable[[Tensor], Tensor], x: Tensor, *, out: Declared) -> Tensor:
    return q.elementwise_real(function, x, out)


def _piecewise(function: Callable[[Tensor], Tensor], x: Tensor, *, out: Declared) -> Tensor:
    """For int16, these are straight lines between 513 samples."""
    if x.dtype != INT16 or q.zero_point(x) or out.zero_point:
        return q.elementwise_real(function, x, out)
    low, high = np.float32(out.scale * -32768), np.float32(out.scale * 32767)
    values = function(as_tensor(knots(scale(x) * -32768, scale(x) * 32767))).fold()
    # Where it is undefined, below zero, it stays at the extreme that it has at zero.
    values = np.where(np.isnan(values), function(as_tensor(0.0)).fold(), values)
    values = np.nan_to_num(values, posinf=float(high), neginf=float(low))
    return look_up(interpolated(values * (np.float32(65536) / (high - low))), raw(x), INT16)


def _clip(bounds: tuple[float | None, float | None], x: Tensor, *, out: Declared) -> Tensor:
    if x.quantization is None:
        return nn.clip(x, *bounds)
    steps = rescaled(levels(x), scale(x) / out.scale)
    return q.limit(steps + out.zero_point, out, bounds)


for _name, _definition in _FUNCTIONS.items():
    operator(_name)(partial(_function, _definition))
operator("EXP")(partial(_piecewise, nn.exp))
operator("LOG")(partial(_piecewise, nn.log))
operator("RSQRT")(partial(_piecewise, nn.rsqrt))
operator("RELU")(partial(_clip, (0, None)))
operator("RELU6")(partial(_clip, (0, 6)))
operator("RELU_0_TO_1")(partial(_clip, (0, 1)))
operator("RELU_N1_TO_1")(partial(_clip, (-1, 1)))


@operator("GELU")
def gelu(x: Tensor, *, out: Declared, approximate: bool = False) -> Tensor:
    return _piecewise(partial(nn.gelu, approximate=approximate), x, out=out)


@operator("SQRT")
def sqrt(x: Tensor, *, out: Declared) -> Tensor:
    def entry(value: Tensor) -> Tensor:  # This one truncates.
        return (nn.floor(nn.sqrt(nn.dequantize(value)) / out.scale) + out.zero_point).astype(
            out.dtype
        )

    return q.tabulated(entry, x) if x.quantization else nn.sqrt(x)


@operator("ABS")
def abs_(x: Tensor, *, out: Declared) -> Tensor:
    if x.quantization is None:
        return abs(x)
    return q.finish(rescaled(abs(levels(x)), scale(x) / out.scale), out)


@operator("LEAKY_RELU")
def leaky_relu(x: Tensor, *, out: Declared, alpha: float = 0.0) -> Tensor:
    if x.quantization is None:
        return nn.leaky_relu(x, alpha)
    return _leaky(x, levels(x), alpha, out)


@operator("PRELU")
def prelu(x: Tensor, alpha: Tensor, *, out: Declared) -> Tensor:
    if x.quantization is None:
        return nn.leaky_relu(x, alpha)
    return _leaky(x, levels(x) * levels(alpha), scale(alpha), out)


def _leaky(x: Tensor, negative: Tensor, slope: float, out: Declared) -> Tensor:
    below = rescaled(negative, scale(x) * slope / out.scale)
    return q.finish(nn.where(levels(x) < 0, below, rescaled(levels(x), scale(x) / out.scale)), out)


@operator("HARD_SWISH")
def hard_swish(x: Tensor, *, out: Declared) -> Tensor:
    if x.quantization is None or x.dtype == INT16:
        return q.elementwise_real(nn.hard_swish, x, out)

    def in_16_bits(factor: np.float32) -> tuple[int, int]:
        multiplier = Multiplier.of(factor)
        fraction = min(multiplier.fraction.fold().item() + (1 << 15) >> 16, Q15.one)
        return fraction, multiplier.exponent.fold().item()

    fine_scale = np.float32(scale(x) / 128)
    to_output, output_exponent = in_16_bits(fine_scale / np.float32(out.scale))
    to_ramp, ramp_exponent = in_16_bits(fine_scale / np.float32(3 / 32768))

    def entry(value: Tensor) -> Tensor:
        fine = levels(value) << 7
        ramp = Q15.multiply(Q15.doubled(fine, max(ramp_exponent - 1, 0)), to_ramp)
        ramp = Q15.doubled(ramp, 1) if ramp_exponent > 0 else rounding_shift(ramp, -ramp_exponent)
        product = ((ramp + (1 << 15)) >> 1) * Q15.multiply(fine, to_output)
        steps = elementwise("divide", product, 1 << 15) << max(output_exponent, 0)
        return q.finish(rounding_shift(steps, max(-output_exponent, 0)), out)

    return q.tabulated(entry, x)


def _is_on_scale(out: Declared, step: float, zero_point: int) -> bool:
    """Some integer kernels make their result on one scale only. The tolerance is LiteRT's."""
    return (
        out.quantization is not None
        and out.zero_point == zero_point
        and math.isclose(out.scale, step, rel_tol=1e-3)
    )


@operator("SOFTMAX")
def softmax(x: Vectors, *, out: Declared, beta: float = 0.0) -> Tensor:
    if x.quantization is None:
        return nn.softmax(x, beta=beta)
    levels_in_one = 2**15 if x.dtype == INT16 else 2 ** (8 * out.dtype.itemsize)
    lowest = 0 if x.dtype == INT16 or out.dtype.kind != "i" else -levels_in_one // 2
    is_usual = out.dtype == INT16 if x.dtype == INT16 else out.dtype.itemsize <= 2
    if not (is_usual and _is_on_scale(out, 1 / levels_in_one, lowest) and 0 < beta < math.inf):
        return q.through_floats(partial(nn.softmax, beta=beta), out, x)
    return integer_softmax.softmax(x, beta * scale(x), out.dtype)


@operator("LOG_SOFTMAX")
def log_softmax(x: Vectors, *, out: Declared) -> Tensor:
    return q.through_floats(nn.log_softmax, out, x)


@operator("L2_NORMALIZATION")
def l2_normalization(x: Vectors, *, out: Declared) -> Tensor:
    if x.dtype not in (INT8, UINT8) or not _is_on_scale(out, 1 / 128, 128 * (x.dtype == UINT8)):
        return q.through_floats(partial(nn.l2_normalize, epsilon=1e-12), out, x)
    inverse_norm = inverse_sqrt(nn.sum(levels(x) ** 2, -1, keepdims=True))
    # The output's scale is 1/128, which the two types bring in at different points.
    if x.dtype == UINT8:
        return q.finish(inverse_norm.rounding_twice(levels(x) * 128), out)
    larger = Multiplier(inverse_norm.fraction, inverse_norm.exponent + 7)
    return q.finish(larger.rounding_twice(levels(x)), out)


@operator("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(
    x: Floats, *, radius: int, bias: float, alpha: float, beta: float
) -> Tensor:
    size = 2 * radius + 1
    return nn.local_response_norm(
        x, size, alpha=alpha * size, beta=beta, bias=bias, layout="channels_last"
    )
