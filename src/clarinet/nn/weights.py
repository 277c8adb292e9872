"""Weights that stay packed on the device."""

import numpy as np
from numpy.typing import ArrayLike

from clarinet.errors import ModelError
from clarinet.ir import limits
from clarinet.ir.captures import captured
from clarinet.ir.halves import narrowed
from clarinet.ir.packing import Packing, packed
from clarinet.ir.primitives import Dequantize, Gather, Pack
from clarinet.ir.tensor import Tensor, apply, as_tensor, broadcast, elementwise, iota, raw
from clarinet.ir.types import (
    FLOAT16,
    FLOAT32,
    INT8,
    INT32,
    UINT8,
    Array,
    DType,
    check_packing,
    normalize_axis,
    with_extent,
)

# So many weights are rounded at a time, which keeps their copies in the cache.
_CHUNK = 1 << 17


def quantize_weights(
    weights: ArrayLike | Tensor, bits: int = 4, block_size: int | None = 32
) -> Tensor:
    """A matrix of (outputs, inputs), rounded to `bits` with a scale for each block of a row.

    The result stands for floats, which products and `take` read without unpacking the matrix.
    """
    check_packing(bits, block_size)
    matrix = weights.fold() if isinstance(weights, Tensor) else np.asarray(captured(weights))
    if matrix.ndim != 2 or not matrix.size or not np.can_cast(matrix.dtype, np.float64):
        raise ModelError(
            f"weights must be a matrix of numbers, not {matrix.dtype}{list(matrix.shape)}"
        )
    rows, depth = matrix.shape
    packing, step = Packing(bits, depth, min(block_size or depth, depth)), max(_CHUNK // depth, 1)
    chunks = [_rounded(matrix[first : first + step], packing) for first in range(0, rows, step)]
    parts = [as_tensor(np.concatenate(part)) for part in zip(*chunks, strict=True)]
    return apply(Dequantize(packing, FLOAT16 if matrix.dtype == FLOAT16 else FLOAT32), *parts)


def _rounded(rows: Array, packing: Packing) -> tuple[Array, Array]:
    """Their bytes and scales. A block's peak becomes the lowest level, which has no opposite."""
    values = np.zeros((len(rows), packing.blocks * packing.block_size), FLOAT32)
    values[:, : packing.depth] = rows
    # With a block's elements far apart, NumPy's loops are long.
    blocks = values.reshape(-1, packing.block_size).T.copy()
    low, high = blocks.min(0), blocks.max(0)
    scales = _narrowed_scales(np.where(-low > high, low, high) / -packing.middle, packing)
    blocks /= np.where(scales == 0, 1, scales).astype(FLOAT32)
    levels = np.rint(blocks, out=blocks).clip(-packing.middle, packing.middle - 1).astype(INT8)
    return packed(levels.T.reshape(values.shape), packing.bits), scales.reshape(len(rows), -1)


def _narrowed_scales(scales: Array, packing: Packing) -> Array:
    """In float16, unless that would move a block's peak by more than half a step."""
    if not np.isfinite(scales).all():
        raise ModelError("weights must be finite")
    with np.errstate(over="ignore"):
        halves = scales.astype(FLOAT16)
    is_close = np.abs(halves - scales) <= np.abs(scales) / (2 * packing.middle)
    return halves if is_close.all() else scales


def real_values(x: Tensor) -> Tensor:
    """What a quantized tensor stands for, in float32."""
    quantization = x.quantization
    assert quantization is not None
    scale, zero_point = quantization.parameters(x.ndim, x.extents)
    zeros, axis = as_tensor(zero_point, INT32), quantization.axis or 0
    return dequantized_blocks(
        raw(x), as_tensor(scale, FLOAT32), zeros, axis, quantization.block_size, quantization.bits
    )


def dequantized_blocks(
    integers: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    axis: int = 0,
    block_size: int | None = None,
    bits: int | None = None,
    dtype: DType = FLOAT32,
) -> Tensor:
    """``(integers - zero_point) * scale``, which stays packed if it is a constant matrix.

    The parameters broadcast against the integers, but along `axis` may have one for each block.
    """
    axis = normalize_axis(axis, integers.ndim) if block_size else 0
    if can_stay_packed(integers, scale, zero_point):
        scale, zeros = (x.reshape(*[1] * (2 - x.ndim), *x.extents) for x in (scale, zero_point))
        is_by_column = axis == 0 if block_size else max(scale.shape[1], zeros.shape[1]) > 1
        if is_by_column:
            return _of_levels(integers.T, scale.T, zeros.T, block_size, bits, dtype).T
        return _of_levels(integers, scale, zeros, block_size, bits, dtype)
    scale, zero_point = (per_element(x, integers, axis, block_size) for x in (scale, zero_point))
    steps = integers.astype(INT32) - zero_point.astype(INT32)
    return narrowed(steps.astype(FLOAT32) * scale.astype(FLOAT32), dtype)


def can_stay_packed(integers: Tensor, *parameters: Tensor) -> bool:
    operands = integers, *parameters
    is_stored = all(x.is_constant and x.is_static and x.numel and x.ndim <= 2 for x in operands)
    return is_stored and integers.ndim == 2 and integers.dtype in (INT8, UINT8)


def per_element(parameter: Tensor, x: Tensor, axis: int, block_size: int | None) -> Tensor:
    """A scale or a zero point, repeated for each element of its block."""
    if not block_size or parameter.numel == 1:
        return parameter
    if parameter.ndim != x.ndim:
        raise ModelError(f"blocks of shape {parameter.extents} do not go with shape {x.extents}")
    axis = normalize_axis(axis, x.ndim)
    blocks = elementwise("divide", iota(x.extents[axis]), min(block_size, limits.MOST_ELEMENTS))
    shape = with_extent(parameter.extents, axis, blocks.numel)
    along = blocks.reshape(with_extent((1,) * parameter.ndim, axis, blocks.numel))
    return apply(Gather((axis,)), parameter, broadcast(along, shape))


def _of_levels(
    integers: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    block_size: int | None,
    bits: int | None,
    dtype: DType,
) -> Tensor:
    rows, depth = integers.shape
    packing = Packing(bits or 8, depth, min(block_size or depth, depth))
    parameters = [scale if scale.dtype == FLOAT16 else scale.astype(FLOAT32)]
    shift = packing.middle if integers.dtype == INT8 else 0
    zeros = zero_point.fold()
    if (zeros != packing.middle - shift).any():
        fits = -shift <= float(zeros.min()) and float(zeros.max()) < 256 - shift
        levels = zero_point.astype(FLOAT32) + shift
        parameters.append(levels.astype(UINT8) if fits and zeros.dtype.kind != "f" else levels)
    spread = (broadcast(x, (rows, packing.blocks)) for x in parameters)
    return apply(Dequantize(packing, dtype), apply(Pack(packing.bits), integers), *spread)
