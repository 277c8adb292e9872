"""The Fourier transform and complex numbers, as audio front ends use them."""

import numpy as np

from clarinet import nn
from clarinet.frontends.model import numbers
from clarinet.frontends.tflite.registry import Complex, operator
from clarinet.ir import limits
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import Array


@operator("RFFT2D")
def rfft_2d(x: Tensor, lengths: Tensor) -> Complex:
    """As products with the transform's matrices, which at a frame's size the GEMM does fast."""
    height, width = numbers(lengths)
    x = x[..., :height, :width]  # A shorter input is padded with zeros, which add nothing.
    across = _waves(width // 2 + 1, x.shape[-1], width).T
    real, imaginary = nn.split(nn.matmul(x, np.hstack([across.real, across.imag])), 2, -1)
    if height == 1:
        return Complex(real, imaginary)
    down = _waves(height, x.shape[-2], height)
    return Complex(
        nn.matmul(down.real, real) - nn.matmul(down.imag, imaginary),
        nn.matmul(down.real, imaginary) + nn.matmul(down.imag, real),
    )


def _waves(frequencies: int, samples: int, period: int) -> Array:
    limits.check_table(frequencies, samples)
    return np.exp(-2j * np.pi / period * np.outer(range(frequencies), range(samples)))


@operator("REAL")
def real(x: Complex) -> Tensor:
    return x.real


@operator("IMAG")
def imag(x: Complex) -> Tensor:
    return x.imaginary


@operator("COMPLEX_ABS")
def complex_abs(x: Complex) -> Tensor:
    return nn.sqrt(x.real**2 + x.imaginary**2)
