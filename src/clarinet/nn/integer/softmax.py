"""Softmax along the last axis of quantized tensors."""

import math

import numpy as np

from clarinet.ir.tensor import Tensor, raw
from clarinet.ir.types import INT16, INT32, UINT8, DType
from clarinet.nn import reductions
from clarinet.nn.elementwise import clip, where
from clarinet.nn.integer.functions import (
    Q31,
    every_value,
    interpolated,
    knots,
    leading_zeros,
    look_up,
)
from clarinet.nn.integer.products import sum_of
from clarinet.nn.integer.rescaling import Multiplier, rounding_shift, saturate

_ARGUMENT_BITS, _SUM_BITS = 5, 12  # Integer bits of the exponent and of the sum.


def softmax(x: Tensor, step: float, dtype: DType) -> Tensor:
    """`step` is what one level of `x` adds to the exponent. The result spans all of `dtype`."""
    x = raw(x)
    below_peak = reductions.max(x, -1, keepdims=True).astype(INT32) - x
    if x.dtype == INT16:
        return _softmax16(below_peak, step)

    multiplier = Multiplier.of(min(math.ldexp(step, 31 - _ARGUMENT_BITS), 2**31 - 1))
    reach = (2**_ARGUMENT_BITS - 1 << 31 - _ARGUMENT_BITS) / 2 ** multiplier.exponent.fold().item()
    levels = every_value(UINT8).astype(INT32)
    table = Q31.exp_of_negative(multiplier.rounding_twice(-levels), _ARGUMENT_BITS)
    powers = look_up(where(levels > min(int(reach), 255), 0, table), below_peak, UINT8)

    total = reductions.sum(rounding_shift(powers, _SUM_BITS), -1, keepdims=True)
    headroom = leading_zeros(total)
    reciprocal = Q31.one_over_one_plus((total << headroom) & Q31.one)
    shift = _SUM_BITS - headroom + 31 - 8 * dtype.itemsize
    probabilities = where(
        shift > 31, 0, rounding_shift(Q31.multiply(reciprocal, powers), shift & 31)
    )
    return saturate(probabilities + np.iinfo(dtype).min, dtype).astype(dtype)


def _softmax16(below_peak: Tensor, step: float) -> Tensor:
    exponents = Multiplier.of(step * 65535 / 10).rounding_twice(-below_peak) + 32767
    powers = look_up(interpolated(np.exp(knots(-10, 0)) * 32768), saturate(exponents, INT16), INT16)
    total = sum_of(powers, (powers.ndim - 1,))
    headroom = leading_zeros(total)
    mantissa = ((total << headroom - 1 >> 13) + 1 >> 1) - (3 << 15)
    table = interpolated(1 / (1 + knots(0, 1)) * 32768)
    reciprocal, shift = look_up(table, saturate(mantissa, INT16), INT16), 31 - headroom
    probabilities = rounding_shift(powers.astype(INT32) * reciprocal, shift)
    return clip(probabilities, 0, 32767).astype(INT16)
