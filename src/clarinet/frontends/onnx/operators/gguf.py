"""DequantizePacked: the block formats of GGUF files.

A decoder takes a matrix of bytes with a row for each block, and gives a row of float32 for each.
"""

import math
from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.onnx.operators.bits import bit_fields, half_from_bits
from clarinet.frontends.onnx.parameters import Integers, NonNegative, rank
from clarinet.frontends.onnx.registry import operator
from clarinet.frontends.onnx.tensors import dtype_of
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import FLOAT32, INT8, INT32

_IQ4_LEVELS = np.array(
    [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113], FLOAT32
)
# Twice the values of a 4-bit float, and half those of an 8-bit exponent.
_FP4_LEVELS = np.outer([1, -1], [0, 1, 2, 3, 4, 6, 8, 12]).ravel().astype(FLOAT32)
_FP4_SCALES = (2.0 ** np.arange(-128, 128)).astype(FLOAT32)


def _half(blocks: Tensor, start: int) -> Tensor:
    low, high = (blocks[:, at : at + 1].astype(INT32) for at in (start, start + 1))
    return half_from_bits(low | (high << 8))


def _fields(packed: Tensor, bits: int, run: int) -> Tensor:
    return bit_fields(packed, bits, run).astype(INT32)


def _five_bits(packed: Tensor) -> Tensor:
    return _fields(packed[:, 4:], 4, 16) | (_fields(packed[:, :4], 1, 1) << 4)


def _scaled(levels: Tensor, scales: Tensor, offsets: Tensor | None = None) -> Tensor:
    """Each of a block's scales, and each offset that is subtracted, serves an equal part of it."""
    parts = (
        levels.reshape(*scales.extents, levels.extents[1] // scales.extents[1]) * scales[..., None]
    )
    return (parts if offsets is None else parts - offsets[..., None]).reshape(levels.extents)


def _q2_k(b: Tensor) -> Tensor:
    scales, offsets = nn.split(_fields(b[:, :16], 4, 16), 2, 1)
    return _scaled(_fields(b[:, 16:80], 2, 32), _half(b, 80) * scales, _half(b, 82) * offsets)


def _q3_k(b: Tensor) -> Tensor:
    levels = (_fields(b[:, 32:96], 2, 32) | (_fields(b[:, :32], 1, 32) << 2)) - 4
    scales = (_fields(b[:, 96:104], 4, 8) | (_fields(b[:, 104:108], 2, 4) << 4)) - 32
    return _scaled(levels, _half(b, 108) * scales)


def _with_six_bit_scales(b: Tensor, levels: Tensor) -> Tensor:
    """Four scales and four offsets have a byte each, and lend its top bits to the other four."""
    whole = b[:, 4:12].astype(INT32)
    shared = _fields(b[:, 12:16], 4, 4) | (whole >> 6 << 4)
    both = nn.concatenate([x.reshape(len(b), 2, 4) for x in (whole & 63, shared)], 2)
    return _scaled(levels, _half(b, 0) * both[:, 0], _half(b, 2) * both[:, 1])


def _q5_k(b: Tensor) -> Tensor:
    return _with_six_bit_scales(b, _fields(b[:, 48:], 4, 32) | (_fields(b[:, 16:48], 1, 32) << 4))


def _q6_k(b: Tensor) -> Tensor:
    levels = (_fields(b[:, :128], 4, 64) | (_fields(b[:, 128:192], 2, 32) << 4)) - 32
    return _scaled(levels, _half(b, 208) * b[:, 192:208].astype(INT8))


def _iq4_xs(b: Tensor) -> Tensor:
    scales = (_fields(b[:, 4:8], 4, 1) | (_fields(b[:, 2:4], 2, 1) << 4)) - 32
    return _scaled(nn.take(_IQ4_LEVELS, _fields(b[:, 8:], 4, 16)), _half(b, 0) * scales)


def _mxfp4(b: Tensor) -> Tensor:
    return nn.take(_FP4_SCALES, b[:, :1]) * nn.take(_FP4_LEVELS, _fields(b[:, 1:], 4, 16))


class _Format(NamedTuple):
    elements: int
    length: int
    decode: Callable[[Tensor], Tensor]


_FORMATS = {
    "q4_0": _Format(32, 18, lambda b: _half(b, 0) * (_fields(b[:, 2:], 4, 16) - 8)),
    "q4_1": _Format(32, 20, lambda b: _half(b, 0) * _fields(b[:, 4:], 4, 16) + _half(b, 2)),
    "q5_0": _Format(32, 22, lambda b: _half(b, 0) * (_five_bits(b[:, 2:]) - 16)),
    "q5_1": _Format(32, 24, lambda b: _half(b, 0) * _five_bits(b[:, 4:]) + _half(b, 2)),
    "q8_0": _Format(32, 34, lambda b: _half(b, 0) * b[:, 2:].astype(INT8)),
    "q8_1": _Format(32, 36, lambda b: _half(b, 0) * b[:, 4:].astype(INT8)),
    "q2_k": _Format(256, 84, _q2_k),
    "q3_k": _Format(256, 110, _q3_k),
    "q4_k": _Format(256, 144, lambda b: _with_six_bit_scales(b, _fields(b[:, 16:], 4, 32))),
    "q5_k": _Format(256, 176, _q5_k),
    "q6_k": _Format(256, 210, _q6_k),
    "iq4_nl": _Format(
        32, 18, lambda b: _half(b, 0) * nn.take(_IQ4_LEVELS, _fields(b[:, 2:], 4, 16))
    ),
    "iq4_xs": _Format(256, 136, _iq4_xs),
    "mxfp4": _Format(32, 17, _mxfp4),
}


@operator("DequantizePacked")
def dequantize_packed(
    x: Annotated[Integers, rank(1)], *, format: str, shape: list[NonNegative], output_dtype: int = 1
) -> Tensor:
    family, _, name = format.partition(":")
    if family != "gguf" or name not in _FORMATS:
        raise UnsupportedError(f"the format {format!r} is not supported")
    elements, length, decode = _FORMATS[name]
    count = math.prod(shape) // elements
    if not shape or shape[-1] % elements or x.extents != (count * length,):
        raise ModelError(f"{x} does not hold a tensor of shape {shape} in the format {format!r}")
    return decode(x.reshape(count, length)).reshape(shape).astype(dtype_of(output_dtype))
