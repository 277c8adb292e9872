"""Fourier transforms, as products with the transform's matrix, and the mel scale.

As in ONNX, a signal's last axis holds the real part and, if there is one, the imaginary part.
"""

import math
from typing import Annotated

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.onnx.parameters import Integer, Scalar, Vector, rank
from clarinet.frontends.onnx.registry import operator
from clarinet.frontends.onnx.tensors import dtype_of
from clarinet.frontends.tracing import numbers
from clarinet.ir import limits
from clarinet.ir.halves import narrowed
from clarinet.ir.index_map import IndexMap
from clarinet.ir.tensor import Tensor, as_tensor, view
from clarinet.ir.types import INT32, Array, compute_type, normalize_axis
from clarinet.symbolic import maximum

# A longer transform is split into two shorter ones, if its length has factors.
_LONGEST_IN_ONE_PRODUCT = 512
# The matrix for a prime length takes 16 bytes times its square.
_LONGEST_PRIME = 8192
_CONJUGATE = np.array([1, -1])


def _roots_of_unity(rows: int, columns: int, length: int, sign: int) -> Array:
    """``exp(sign * 2j * pi * row * column / length)``.

    Whole turns and quarter turns are taken out as integers, so angles stay accurate however long
    the signal is, and zeros are exact.
    """
    limits.check_table(rows, columns)
    quarters, rest = np.divmod(4 * limits.counting(length), length)
    roots = np.array([1, 1j, -1, -1j])[quarters] * np.exp(0.5j * np.pi * rest / length)
    table: Array = roots if sign > 0 else roots.conj()
    return table[np.outer(np.arange(rows), np.arange(columns)) % length]


def _transform(x: Tensor, bins: int, sign: int) -> Tensor:
    """The first `bins` of the unscaled transform of (..., length, parts)."""
    outer, (length, parts) = x.extents[:-2], map(int, x.extents[-2:])
    factor = max(n for n in range(1, math.isqrt(length) + 1) if length % n == 0)
    if length > _LONGEST_IN_ONE_PRODUCT and factor > 1:
        return _transform_in_two_steps(x, factor, sign)[..., :bins, :]
    if length > _LONGEST_PRIME:
        raise UnsupportedError(
            f"a transform whose length has the prime factor {length} is too slow"
        )
    roots = _roots_of_unity(length, bins, length, sign)
    by_part = np.stack([roots, 1j * roots][:parts], 1)
    matrix = by_part.view(np.float64).reshape(length * parts, 2 * bins)
    return nn.matmul(x.reshape(*outer, length * parts), matrix).reshape(*outer, bins, 2)


def _transform_in_two_steps(x: Tensor, rows: int, sign: int) -> Tensor:
    """Cooley and Tukey's step: fold the signal into a table, and transform columns, then rows."""
    outer, (length, parts) = x.extents[:-2], map(int, x.extents[-2:])
    columns = length // rows
    table = x.reshape(*outer, rows, columns, parts)
    first = _transform(nn.moveaxis(table, -3, -2), rows, sign)
    twiddles = _roots_of_unity(columns, rows, length, sign)[..., None]
    turned = first * twiddles.real - first[..., ::-1] * (twiddles.imag * _CONJUGATE)
    second = _transform(nn.moveaxis(turned, -3, -2), columns, sign)
    return nn.moveaxis(second, -3, -2).reshape(*outer, length, 2)


def _with_length(x: Tensor, length: int) -> Tensor:
    missing = maximum(length - x.extents[-2], 0)
    return nn.pad(x, [*[0] * (x.ndim - 2), (0, missing), 0])[..., :length, :]


@operator("DFT", since=20)
def dft(
    x: Tensor,
    dft_length: Integer | None = None,
    axis: Integer | int | None = None,
    *,
    inverse: int = 0,
    onesided: int = 0,
) -> Tensor:
    along = normalize_axis((numbers(axis) or [-2])[0], x.ndim)
    if along == x.ndim - 1 or x.extents[-1] not in (1, 2):
        raise ModelError(f"axis {along} of shape {x.extents} is not a real or complex signal")
    signal = nn.moveaxis(x, along, -2).astype(compute_type(x.dtype))
    is_half = inverse and onesided
    (length,) = numbers(dft_length) or [2 * (x.extents[along] - 1) if is_half else x.extents[along]]
    length = int(length)
    if length < 1:
        raise ModelError(f"a transform cannot have the length {length}")
    half = length // 2 + 1
    if is_half:
        # Each bin stands for its mirror image too, which adds as much again to the real part.
        copies = np.where(2 * limits.counting(half) % length, 2, 1)[:, None]
        signal = _with_length(signal, half) * copies
    signal = _with_length(signal, length)
    if inverse:
        result = (_transform(signal, length, 1) / length)[..., : 1 if onesided else 2]
    else:
        result = _transform(signal, half if onesided else length, -1)
    return narrowed(nn.moveaxis(result, -2, along), x.dtype)


@operator("DFT")
def dft_with_axis_attribute(
    x: Tensor,
    dft_length: Integer | None = None,
    *,
    axis: int = 1,
    inverse: int = 0,
    onesided: int = 0,
) -> Tensor:
    return dft(x, dft_length, axis, inverse=inverse, onesided=onesided)


@operator("STFT")
def stft(
    signal: Annotated[Tensor, rank(2, 3)],
    frame_step: Integer,
    window: Vector | None = None,
    frame_length: Integer | None = None,
    *,
    onesided: int = 1,
) -> Tensor:
    batch, samples, parts = signal.extents if signal.ndim == 3 else (*signal.extents, 1)
    if parts not in (1, 2):
        raise ModelError(f"{signal} is not a real or complex signal")
    (step,) = numbers(frame_step)
    lengths = [window.numel] if window is not None else numbers(frame_length) or [samples]
    (length,) = map(int, lengths)
    if step < 1 or not 0 < length <= samples:
        raise ModelError(f"frames of {length} at steps of {step} do not fit {samples} samples")
    shape = batch, (samples - length) // step + 1, length, parts
    frames = view(signal, IndexMap.strided(shape, (samples * parts, step * parts, parts, 1)))
    frames = frames.astype(compute_type(signal.dtype))
    if window is not None:
        frames = frames * window[:, None]
    return narrowed(_transform(frames, length // 2 + 1 if onesided else length, -1), signal.dtype)


@operator("MelWeightMatrix")
def mel_weight_matrix(
    num_mel_bins: Integer,
    dft_length: Integer,
    sample_rate: Scalar,
    lower_edge_hertz: Scalar,
    upper_edge_hertz: Scalar,
    *,
    output_datatype: int = 1,
) -> Tensor:
    """Triangles whose corners are evenly spaced in mels, and rounded down to whole bins."""
    (count,), (length,), (rate,) = map(numbers, (num_mel_bins, dft_length, sample_rate))
    limits.check_table(length // 2 + 1, count + 2)
    edges = np.log1p(np.array(numbers(lower_edge_hertz) + numbers(upper_edge_hertz)) / 700)
    hertz = 700 * np.expm1(np.linspace(edges[0], edges[1], count + 2, endpoint=False))
    corners = ((length + 1) * hertz // rate).astype(INT32)
    left, peak, right = corners[:-2], corners[1:-1], corners[2:]
    bins = np.arange(length // 2 + 1)[:, None]
    reach = np.maximum(np.where(bins < peak, peak - left, right - peak), 1)
    return as_tensor(np.maximum(1 - abs(bins - peak) / reach, 0), dtype_of(output_datatype))
