"""Reductions and roots of integers, in which nothing overflows on the way.

A result is truncated, and stops at its type's limits. ONNX Runtime computes these in float64, which
many devices lack. Here a 64-bit integer has a value's low bits, and a float32 its magnitude.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from clarinet import nn
from clarinet.ir.tensor import Tensor, varying
from clarinet.ir.types import FLOAT32, INT64, DType
from clarinet.nn.arguments import as_axes
from clarinet.nn.reductions import reduce

_UINT64 = np.dtype(np.uint64)
# Up to here, a root's error in float32 times twice the root is sure to fit in 64 bits.
_LARGEST_EXACT_ROOT = 2.0**36


class _Large(NamedTuple):
    """A whole number of any size."""

    low_bits: Tensor
    estimate: Tensor

    @classmethod
    def of(cls, function: Callable[[Tensor], Tensor], x: Tensor) -> "_Large":
        return cls(function(_widened(x)), function(x.astype(FLOAT32)))

    @property
    def has_wrapped(self) -> Tensor:
        return abs(self.estimate - self.low_bits.astype(FLOAT32)) > 2.0**63

    def saturated(self, dtype: DType) -> Tensor:
        narrowed = nn.cast(self.low_bits, dtype, saturate=True)
        return nn.where(self.has_wrapped, self.estimate.astype(dtype), narrowed)

    def root(self, dtype: DType) -> Tensor:
        """Newton's steps need only the rest that a guess's square leaves, which is small."""
        guess, square = nn.sqrt(self.estimate), self.low_bits.astype(INT64)
        root = nn.minimum(guess, _LARGEST_EXACT_ROOT).astype(INT64)
        for _ in range(2):
            root = root + nn.floor_divide(square - root * root, 2 * root)
        root = nn.cast(nn.where(square - root * root < 0, root - 1, root), dtype, saturate=True)
        return nn.where(guess < _LARGEST_EXACT_ROOT, root, guess.astype(dtype))


def _widened(x: Tensor) -> Tensor:
    return x if x.dtype.itemsize == 8 else x.astype(INT64)


def _sum(x: Tensor, axes: Sequence[int]) -> Tensor:
    return nn.sum(x, axes, keepdims=True)


def total(x: Tensor, axes: Sequence[int]) -> Tensor:
    """A sum of 64-bit integers is right whenever it fits, and else wraps."""
    return nn.cast(_sum(_widened(x), axes), x.dtype, saturate=True)


def mean(x: Tensor, axes: Sequence[int]) -> Tensor:
    if x.dtype.itemsize < 8:
        return reduce("mean", _widened(x), axes, keepdims=True).astype(x.dtype)
    count = varying(math.prod(x.extents[axis] for axis in as_axes(axes, x.ndim)), x.dtype)
    rest = _sum(nn.remainder(x, count), axes)
    below = _sum(nn.floor_divide(x, count), axes) + nn.floor_divide(rest, count)
    return nn.where((below < 0) & (nn.remainder(rest, count) > 0), below + 1, below)


def product(x: Tensor, axes: Sequence[int]) -> Tensor:
    return _Large.of(lambda y: nn.prod(y, axes, keepdims=True), x).saturated(x.dtype)


def l1_norm(x: Tensor, axes: Sequence[int]) -> Tensor:
    return _Large.of(lambda y: _sum(abs(y), axes), x).saturated(x.dtype)


def sum_of_squares(x: Tensor, axes: Sequence[int]) -> Tensor:
    return _Large.of(lambda y: _sum(y**2, axes), x).saturated(x.dtype)


def l2_norm(x: Tensor, axes: Sequence[int]) -> Tensor:
    return _Large.of(lambda y: _sum(y**2, axes), x).root(x.dtype)


def square_root(x: Tensor) -> Tensor:
    return _Large.of(lambda y: y, x).root(x.dtype)


def log_sum(x: Tensor, axes: Sequence[int]) -> Tensor:
    sums = _Large.of(lambda y: _sum(y, axes), x)
    real = nn.where(sums.has_wrapped, sums.estimate, sums.low_bits.astype(FLOAT32))
    return nn.log(real).astype(x.dtype)


def log_sum_exp(x: Tensor, axes: Sequence[int]) -> Tensor:
    """The peak stays an integer, and what the other elements add to it is truncated."""
    peak = nn.max(x, axes, keepdims=True)
    below = (peak.astype(_UINT64) - x.astype(_UINT64)).astype(FLOAT32)
    gain = nn.relu(nn.log(_sum(nn.exp(-below), axes))).astype(x.dtype)
    return nn.minimum(peak, np.iinfo(x.dtype).max - gain) + gain
