"""The Fourier and Hadamard transforms, and complex numbers."""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.tflite.flatbuffer import flexbuffer_map
from clarinet.frontends.tflite.operands import Complex, ComplexValue, Floats, IntegerPair, Operand
from clarinet.frontends.tflite.registry import operator
from clarinet.frontends.tracing import numbers
from clarinet.ir import limits
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import Array

_LARGEST_FACTOR = 64


@operator("RFFT2D")
def rfft_2d(x: Annotated[Tensor, Operand("f", least_rank=2)], lengths: IntegerPair) -> Complex:
    """As products with the transform's matrices, which at a frame's size the GEMM does fast."""
    height, width = numbers(lengths)
    if min(height, width) < 1:
        raise ModelError(f"a transform cannot have the lengths {height} and {width}")
    x = x[..., :height, :width]  # A shorter input is padded with zeros, which add nothing.
    across = _dft_matrix(width // 2 + 1, x.extents[-1], width).T
    real, imaginary = nn.split(nn.matmul(x, np.hstack([across.real, across.imag])), 2, -1)
    if height == x.extents[-2] == 1:
        return Complex(real, imaginary)
    down = _dft_matrix(height, x.extents[-2], height)
    return Complex(
        nn.matmul(down.real, real) - nn.matmul(down.imag, imaginary),
        nn.matmul(down.real, imaginary) + nn.matmul(down.imag, real),
    )


def _dft_matrix(frequencies: int, samples: int, period: int) -> Array:
    limits.check_table(frequencies, samples)
    return np.exp(-2j * np.pi / period * np.outer(range(frequencies), range(samples)))


@operator("aeq.hadamard_rotation", custom_options=flexbuffer_map)
def hadamard_rotation(
    x: Floats, *, hadamard_size: int, random_binary_vector: Sequence[int] = ()
) -> Tensor:
    """Sylvester's matrix is a Kronecker product of smaller ones, which are applied in turn."""
    if hadamard_size < 1 or hadamard_size.bit_count() != 1 or x.numel % hadamard_size:
        raise ModelError(f"{x} cannot be rotated in groups of {hadamard_size}")
    if any(sign != 1 for sign in random_binary_vector):
        raise UnsupportedError("random signs are not supported")
    result, remaining = x, hadamard_size
    while (size := min(remaining, _LARGEST_FACTOR)) > 1:
        signs = np.array(
            [[(-1.0) ** (i & j).bit_count() for j in range(size)] for i in range(size)]
        )
        product = nn.matmul(result.reshape(-1, size), signs / math.sqrt(size))
        result = product.reshape(-1, hadamard_size // size, size).transpose(0, 2, 1)
        remaining //= size
    return result.reshape(x.extents)


@operator("REAL")
def real(x: ComplexValue) -> Tensor:
    return x.real


@operator("IMAG")
def imag(x: ComplexValue) -> Tensor:
    return x.imaginary


@operator("COMPLEX_ABS")
def complex_abs(x: ComplexValue) -> Tensor:
    return nn.sqrt(x.real**2 + x.imaginary**2)
