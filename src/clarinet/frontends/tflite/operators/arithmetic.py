"""Arithmetic on two tensors, comparisons, logic and conversions."""

import math
from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.tflite import elements
from clarinet.frontends.tflite import quantized as q
from clarinet.frontends.tflite.operands import (
    AnyValue,
    Complex,
    Floats,
    Integers,
    Stored,
    StoredValue,
    Value,
)
from clarinet.frontends.tflite.quantized import levels, rescaled, scale
from clarinet.frontends.tflite.registry import Call, operator
from clarinet.frontends.tflite.tensors import Declared
from clarinet.ir.tensor import Tensor, elementwise, raw, reinterpreted
from clarinet.ir.types import FLOAT16, FLOAT32, INT16
from clarinet.nn.elementwise import round_half_away
from clarinet.nn.integer.powers import whole_power
from clarinet.nn.integer.rescaling import round_away, rounding_shift

_Binary = Callable[[Tensor, Tensor], Tensor]


def _on_a_common_scale(a: Tensor, b: Tensor, headroom: int) -> tuple[Tensor, Tensor, float]:
    """Both with `headroom` more bits of precision, and the scale that they then share."""
    shared = 2 * max(scale(a), scale(b))
    left, right = (rescaled(levels(x) << headroom, scale(x) / shared) for x in (a, b))
    return left, right, shared / 2**headroom


def _add_or_subtract(
    combine: _Binary,
    a: Tensor,
    b: Tensor,
    *,
    out: Declared,
    fused_activation_function: int = q.NONE,
    pot_scale_int16: bool = False,
) -> Tensor:
    if a.quantization is None:
        return q.activate(combine(a, b), fused_activation_function)
    shifts = [math.log2(out.scale / scale(x)) for x in (a, b)]
    is_dyadic = math.log2(out.scale).is_integer() and all(n.is_integer() and n >= 0 for n in shifts)
    if a.dtype == INT16 and pot_scale_int16 and is_dyadic:
        left, right = (
            rounding_shift(levels(x), int(n)) for x, n in zip((a, b), shifts, strict=True)
        )
        return q.finish(combine(left, right), out, fused_activation_function)
    left, right, shared = _on_a_common_scale(a, b, 15 if a.dtype == INT16 else 20)
    return q.finish(
        rescaled(combine(left, right), shared / out.scale), out, fused_activation_function
    )


operator("ADD")(partial(_add_or_subtract, nn.add))
operator("SUB")(partial(_add_or_subtract, nn.subtract))


@operator("MUL")
def mul(
    a: AnyValue, b: AnyValue, *, out: Declared, fused_activation_function: int = q.NONE
) -> Value:
    if isinstance(a, Complex) or isinstance(b, Complex):
        if not (isinstance(a, Complex) and isinstance(b, Complex)):
            raise ModelError("a complex tensor can only be multiplied by another")
        (ar, ai), (br, bi) = a, b
        return Complex(ar * br - ai * bi, ar * bi + ai * br)
    if a.quantization is None:
        return q.activate(a * b, fused_activation_function)
    factor = scale(a) * scale(b) / out.scale
    return q.finish(rescaled(levels(a) * levels(b), factor), out, fused_activation_function)


@operator("DIV")
def div(a: Tensor, b: Tensor, *, out: Declared, fused_activation_function: int = q.NONE) -> Tensor:
    def divide(a: Tensor, b: Tensor) -> Tensor:
        return q.activate(elementwise("divide", a, b), fused_activation_function)

    return q.through_floats(divide, out, a, b)


@operator("SQUARED_DIFFERENCE")
def squared_difference(a: Tensor, b: Tensor, *, out: Declared) -> Tensor:
    if a.quantization is None:
        return (a - b) ** 2
    left, right, shared = _on_a_common_scale(a, b, 0 if a.dtype == INT16 else 7)
    return q.finish(rescaled((left - right) ** 2, shared**2 / out.scale), out)


@operator("ADD_N")
def add_n(*tensors: Tensor) -> Tensor:
    return reduce(nn.add, tensors)


@operator("POW")
def pow_(x: Tensor, exponent: Tensor) -> Tensor:
    if x.dtype.kind == "f":
        is_number = exponent.is_constant and exponent.numel == 1 and exponent.ndim <= x.ndim
        return x ** (float(exponent.fold().item()) if is_number else exponent)
    return whole_power(x, exponent)


def _compare(test: _Binary, a: Tensor, b: Tensor) -> Tensor:
    # LiteRT orders int16 by the stored numbers, whatever their scales.
    if a.quantization is None or (a.dtype == INT16 and test not in (nn.equal, nn.not_equal)):
        return test(raw(a), raw(b))
    return test(*(rescaled(levels(x) << 8, scale(x)) for x in (a, b)))


_COMPARISONS = {
    "EQUAL": nn.equal,
    "NOT_EQUAL": nn.not_equal,
    "LESS": nn.less,
    "LESS_EQUAL": nn.less_equal,
    "GREATER": nn.greater,
    "GREATER_EQUAL": nn.greater_equal,
}
for _name, _test in _COMPARISONS.items():
    operator(_name)(partial(_compare, _test))


def _on_stored_numbers(function: _Binary, a: Tensor, b: Tensor) -> Tensor:
    return function(raw(a), raw(b))


# TFLite demands one quantization for their inputs and output.
_LAYERS: dict[str, _Binary] = {
    "ATAN2": partial(elementwise, "atan2"),
    "BITWISE_XOR": partial(elementwise, "xor"),
    "FLOOR_DIV": nn.floor_divide,
    "FLOOR_MOD": nn.remainder,
    "LOGICAL_AND": nn.logical_and,
    "LOGICAL_OR": nn.logical_or,
    "MAXIMUM": nn.maximum,
    "MINIMUM": nn.minimum,
}
for _name, _layer in _LAYERS.items():
    operator(_name)(partial(_on_stored_numbers, _layer))
operator("LOGICAL_NOT", only_moves=True)(nn.logical_not)
operator("NEG", only_moves=True)(nn.negative)
operator("SELECT_V2", only_moves=True)(nn.where)


@operator("RIGHT_SHIFT", only_moves=True)
def right_shift(x: Integers, shift: Integers) -> Tensor:
    return x >> nn.clip(shift, 0, 8 * x.dtype.itemsize - 1)


@operator("SELECT", only_moves=True)
def select(condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return nn.where(condition.reshape(*condition.extents, *[1] * (a.ndim - condition.ndim)), a, b)


@operator("CAST")
def cast(x: StoredValue, *, out: Declared) -> StoredValue:
    if out.dtype.kind != "c":
        return (x.real if isinstance(x, Complex) else x).astype(out.dtype)
    return (
        x if isinstance(x, Complex) else Complex(x.astype(FLOAT32), nn.broadcast_to(0.0, x.extents))
    )


@operator("QUANTIZE")
def quantize(x: Tensor, *, out: Declared, call: Call) -> Tensor:
    source = call.inputs[0]
    if x.dtype.kind == "f" or source is None:
        return x.astype(out.dtype) if out.dtype.kind == "f" else q.quantize(x, out)
    return q.finish(rescaled(x.astype("int32") - source.zero_point, source.scale / out.scale), out)


@operator("DEQUANTIZE")
def dequantize(x: Stored, *, out: Declared, call: Call) -> Tensor:
    (source,) = filter(None, call.inputs)
    return q.real(x, source).astype(FLOAT16 if out.dtype == FLOAT16 else FLOAT32)


@operator("FAKE_QUANT")
def fake_quant(x: Floats, *, min: float, max: float, num_bits: int) -> Tensor:
    if not (1 <= num_bits <= 32 and -math.inf < min < max < math.inf):
        raise ModelError(f"the range from {min} to {max} cannot be quantized to {num_bits} bits")
    top = 2**num_bits - 1
    step = (np.float32(max) - np.float32(min)) / np.float32(top)
    zero = np.float32(np.clip(round_away(-np.float32(min) / step), 0, top).item())
    low, high = -zero * step, (top - zero) * step
    return round_half_away((nn.clip(x, low, high) - low) * (1 / step)) * step + low


@operator("BITCAST", only_moves=True)
def bitcast(x: Stored, *, out: Declared, call: Call) -> Stored:
    for tensor in filter(None, (call.inputs[0], out)):
        is_widened = elements.bits(tensor.type_name) != 8 * tensor.dtype.itemsize
        if is_widened or tensor.dtype == FLOAT16 or tensor.dtype.kind not in "iuf":
            raise UnsupportedError(f"the bits of {tensor.type_name} cannot be reinterpreted")

    old, new = x.dtype.itemsize, out.dtype.itemsize
    bits, shifts = (
        reinterpreted(x, np.dtype(f"u{old}")),
        8 * np.arange(0, max(old, new), min(old, new)),
    )
    if old > new:  # A new last axis has the parts, the lowest first.
        bits = (bits[..., None] >> shifts).astype(f"u{new}")
    elif old < new:
        bits = nn.sum(bits.astype(f"u{new}") << shifts, -1)
    return reinterpreted(bits, out.dtype)
