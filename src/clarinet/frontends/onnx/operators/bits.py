"""Operators on the bits of their elements."""

from typing import Literal

import numpy as np
from onnx import TensorProto

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends.bfloat16 import from_bits, to_bits
from clarinet.frontends.onnx import bfloat16
from clarinet.frontends.onnx.parameters import Integers
from clarinet.frontends.onnx.registry import operator
from clarinet.frontends.onnx.tensors import bits_of, dtype_of
from clarinet.ir.tensor import Tensor, as_tensor, reinterpreted
from clarinet.ir.types import BOOL, FLOAT16, FLOAT32, INT32, UINT8, DType

# How float16's fields lie in a float32: the mantissa is longer, and the exponent's bias larger.
_MORE_MANTISSA = 13
_MORE_BIAS = (127 - 15) << 23
_HALF_SIGN, _HALF_INFINITY, _HALF_LEAST_NORMAL = 0x8000, 0x7C00, 0x0400
_HALF_STEP = 2.0**-24

operator("BitwiseAnd")(Tensor.__and__)
operator("BitwiseOr")(Tensor.__or__)
operator("BitwiseXor")(Tensor.__xor__)
operator("BitwiseNot")(Tensor.__invert__)


@operator("BitShift")
def bit_shift(x: Integers, amount: Integers, *, direction: Literal["LEFT", "RIGHT"]) -> Tensor:
    last = bits_of(x) - 1
    fits = (amount >= 0) & (amount <= last)
    bounded = nn.where(fits, amount, last)
    if direction == "RIGHT" and x.dtype.kind == "i":
        return x >> bounded  # Too long a shift leaves only copies of the sign.
    return nn.where(fits, x << bounded if direction == "LEFT" else x >> bounded, 0)


@operator("BitCast")
def bit_cast(x: Tensor, *, to: int) -> Tensor:
    if bfloat16.is_marked(x):
        x = to_bits(x)
    is_bfloat16 = to == TensorProto.BFLOAT16
    dtype = np.dtype("uint16") if is_bfloat16 else dtype_of(to)
    if bits_of(x) != 8 * dtype.itemsize:
        name = "bfloat16" if is_bfloat16 else dtype
        raise ModelError(f"the {bits_of(x)} bits of an element cannot be read as {name}")
    result = _with_same_bits(x, dtype)
    return bfloat16.marked(from_bits(result)) if is_bfloat16 else result


def _with_same_bits(x: Tensor, dtype: DType) -> Tensor:
    if x.dtype == dtype or BOOL in (x.dtype, dtype):
        return x.astype(dtype)
    if x.dtype == FLOAT16:
        return _bits_of_half(x).astype(dtype)
    return half_from_bits(x).astype(FLOAT16) if dtype == FLOAT16 else reinterpreted(x, dtype)


def half_from_bits(bits: Tensor) -> Tensor:
    """The float16 numbers that have these bits, as float32."""
    bits = bits.astype(INT32)
    magnitude = bits & (_HALF_SIGN - 1)
    bias = nn.where(magnitude < _HALF_INFINITY, _MORE_BIAS, 2 * _MORE_BIAS).astype(INT32)
    normal = reinterpreted((magnitude << _MORE_MANTISSA) + bias, FLOAT32)
    value = nn.where(magnitude < _HALF_LEAST_NORMAL, magnitude * _HALF_STEP, normal)
    return nn.where(bits & _HALF_SIGN, -value, value)


def _bits_of_half(x: Tensor) -> Tensor:
    # A fused kernel may hold `x` with more precision than its type has, until a cast rounds it.
    x = x.astype(FLOAT32).astype(FLOAT16).astype(FLOAT32)
    wide = reinterpreted(abs(x), INT32)
    bias = nn.where(abs(x) < np.inf, _MORE_BIAS, 2 * _MORE_BIAS).astype(INT32)
    steps = (abs(x) / _HALF_STEP).astype(INT32)
    is_subnormal = abs(x) < _HALF_LEAST_NORMAL * _HALF_STEP
    magnitude = nn.where(is_subnormal, steps, (wide - bias) >> _MORE_MANTISSA)
    return nn.where(reinterpreted(x, INT32) < 0, magnitude | _HALF_SIGN, magnitude)


def bit_fields(packed: Tensor, bits: int, run: int = 1) -> Tensor:
    """The fields of `bits` in the bytes along the last axis, lowest first, each as a byte.

    The lowest fields of a whole `run` of bytes come before any of their next ones.
    """
    *outer, length = packed.extents
    shifts = as_tensor(np.arange(0, 8, bits), UINT8)[:, None]
    fields: Tensor = (packed.reshape(*outer, length // run, 1, run) >> shifts) & (2**bits - 1)
    return fields.reshape(*outer, length * len(shifts))
