"""bfloat16 numbers, which are held as the float32 numbers whose upper halves they are."""

from collections.abc import Callable

import numpy as np

from clarinet import nn
from clarinet.ir.packing import Packing
from clarinet.ir.primitives import Constant, Dequantize
from clarinet.ir.tensor import Tensor, apply, reinterpreted
from clarinet.ir.types import FLOAT32, UINT8, Array, Shape, TensorType

_UINT16, _UINT32 = np.dtype("uint16"), np.dtype("uint32")
_DROPPED_BITS = 16


def widened(content: Array) -> Array:
    """The numbers in these bytes. They are read-only, so tracing need not copy them."""
    bits = content.view("<u2").astype(_UINT32)
    bits <<= _DROPPED_BITS
    bits.flags.writeable = False
    return bits.view(FLOAT32)


def stored_bfloat16(load: Callable[[], Array], shape: Shape) -> Tensor:
    """A constant from its bytes. A product or a gather reads a matrix as it is stored."""
    if len(shape) != 2 or not all(shape):
        return apply(Constant(lambda: widened(load()).reshape(shape), TensorType(shape, FLOAT32)))
    rows, depth = shape
    content = apply(Constant(load, TensorType((2 * rows * depth,), UINT8))).reshape(rows, -1)
    return apply(Dequantize(Packing(16, depth, depth, "bfloat16"), FLOAT32), content)


def nearest(x: Tensor) -> Tensor:
    """To the nearest bfloat16, with ties to even. What is too large becomes infinite."""
    bits = reinterpreted(x, _UINT32)
    carried = bits + (2 ** (_DROPPED_BITS - 1) - 1) + ((bits >> _DROPPED_BITS) & 1)
    rounded = reinterpreted(carried >> _DROPPED_BITS << _DROPPED_BITS, FLOAT32)
    return nn.where(nn.equal(x, x), rounded, x)


def to_bits(x: Tensor) -> Tensor:
    """The bits of the nearest bfloat16, as uint16."""
    return (reinterpreted(nearest(x), _UINT32) >> _DROPPED_BITS).astype(_UINT16)


def from_bits(bits: Tensor) -> Tensor:
    return reinterpreted(bits.astype(_UINT32) << _DROPPED_BITS, FLOAT32)
