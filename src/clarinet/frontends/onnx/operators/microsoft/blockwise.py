"""Weights of a few bits each, with a scale for each block of them."""

from typing import Literal

from clarinet import nn
from clarinet.errors import UnsupportedError
from clarinet.frontends.onnx.operators.bits import bit_fields
from clarinet.frontends.onnx.operators.quantized import spread
from clarinet.frontends.onnx.parameters import Integers, NonScalar, Positive
from clarinet.frontends.onnx.registry import operator
from clarinet.frontends.onnx.tensors import bits_of
from clarinet.ir.halves import narrowed
from clarinet.ir.packing import Packing
from clarinet.ir.primitives import Dequantize
from clarinet.ir.tensor import Tensor, apply, as_tensor
from clarinet.ir.types import FLOAT32, INT32, UINT8, DType, ceil_div, normalize_axis
from clarinet.nn.packed import packed_product, packed_rows
from clarinet.nn.weights import dequantized_blocks


def _unpacked(packed: Tensor, bits: int) -> Tensor:
    if bits not in (2, 4, 8):
        raise UnsupportedError(f"weights of {bits} bits are not supported")
    return packed if bits == 8 else bit_fields(packed, bits)


@operator("com.microsoft.MatMulNBits")
def matmul_n_bits(
    x: Tensor,
    packed: Integers,
    scales: Tensor,
    zero_points: Tensor | None = None,
    block_indices: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    K: Positive,
    N: Positive,
    block_size: Positive,
    bits: int = 4,
    accuracy_level: int = 0,
    weight_prepacked: int = 0,
) -> Tensor:
    """At `accuracy_level` 4, the input may be rounded to 8 bits. The others get floats."""
    if weight_prepacked or not packed.numel:
        raise UnsupportedError("prepacked or omitted weights are not supported")
    blocks = ceil_div(K, block_size)
    rows, scales = packed.reshape(N, packed.numel // N), scales.reshape(N, blocks)
    if zero_points is not None:
        zero_points = zero_points.reshape(N, zero_points.numel // N)
        zero_points = _unpacked(zero_points, bits) if zero_points.dtype == UINT8 else zero_points

    weights = _matrix(rows, scales, zero_points, Packing(bits, K, block_size), FLOAT32)
    if weights is None or block_indices is not None:
        levels = _unpacked(rows, bits)[:, :K]

        def per_weight(parameter: Tensor) -> Tensor:
            if block_indices is None:
                return spread(parameter[:, :blocks], levels, 1, block_size)
            return nn.take(parameter, block_indices[:K], 1)

        zero = 2 ** (bits - 1) if zero_points is None else per_weight(zero_points)
        weights = (levels.astype(FLOAT32) - zero) * per_weight(scales)
    product = packed_product(x, weights.T, rounds_input=True) if accuracy_level == 4 else None
    if product is None:
        return nn.linear(x, weights, bias)
    return product if bias is None else product + as_tensor(bias, x.dtype).reshape(N)


def _matrix(
    rows: Tensor, scales: Tensor, zero_points: Tensor | None, packing: Packing, dtype: DType
) -> Tensor | None:
    """The numbers that these bytes stand for, if all is stored and so can stay packed."""
    parts = [rows, scales, *([] if zero_points is None else [zero_points[:, : packing.blocks]])]
    if not all(x.is_constant and x.is_static for x in parts) or packing.bits not in (2, 4, 8):
        return None
    is_whole = rows.dtype == UINT8 and rows.shape[1] * 8 >= packing.depth * packing.bits
    if not is_whole or any(x.shape != (len(rows), packing.blocks) for x in parts[1:]):
        return None
    return apply(Dequantize(packing, dtype), *parts)


@operator("com.microsoft.GatherBlockQuantized")
def gather_block_quantized(
    table: Integers,
    indices: Integers,
    scales: NonScalar,
    zero_points: NonScalar | None = None,
    *,
    bits: Literal[2, 4, 8] = 4,
    block_size: Positive = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Tensor:
    """Only the slices that are gathered are dequantized, so the table stays small."""
    axis, blocked = (normalize_axis(i, table.ndim) for i in (gather_axis, quantize_axis))
    extent, is_bytes = table.extents[axis], bits_of(table) == 8
    wanted = indices.reshape(indices.numel)
    is_inside = (wanted >= -extent) & (wanted < extent)
    wanted = nn.where(wanted < 0, wanted + extent, wanted).astype(INT32)
    if (axis, blocked, table.ndim) == (0, 1, 2) and table.is_constant and table.numel:
        matrix = _table(table, scales, zero_points, bits, block_size)
        if matrix is not None and (rows := packed_rows(matrix, wanted)) is not None:
            return nn.where(is_inside[:, None], rows, 0).reshape(*indices.extents, rows.extents[1])

    def gathered(x: Tensor, where: Tensor, *, packed: bool) -> Tensor:
        slices = nn.take(x, where, axis)
        return _unpacked(slices, bits) if packed else slices

    levels = gathered(table, wanted, packed=is_bytes)

    def per_level(parameter: Tensor, *, packed: bool) -> Tensor:
        if axis == blocked:
            return gathered(parameter, nn.floor_divide(wanted, block_size), packed=packed)
        return spread(gathered(parameter, wanted, packed=packed), levels, blocked, block_size)

    zero = as_tensor(2 ** (bits - 1) if is_bytes else 0, UINT8)
    if zero_points is not None:
        zero = per_level(zero_points, packed=is_bytes)
    values = (levels.astype(FLOAT32) - zero) * per_level(scales, packed=False)
    result = narrowed(nn.where(spread(is_inside, values, axis), values, 0), scales.dtype)
    return result.reshape(*result.extents[:axis], *indices.extents, *result.extents[axis + 1 :])


def _table(
    table: Tensor, scales: Tensor, zero_points: Tensor | None, bits: int, block_size: int
) -> Tensor | None:
    if scales.ndim != 2 or (zero_points is not None and zero_points.ndim != 2):
        return None
    if bits_of(table) < 8:
        zero = as_tensor(0, table.dtype) if zero_points is None else zero_points
        return dequantized_blocks(table, scales, zero, 1, block_size, bits_of(table), scales.dtype)
    packing = Packing(bits, table.shape[1] * 8 // bits, block_size)
    zeros = None if zero_points is None else _unpacked(zero_points, bits)
    return _matrix(table, scales, zeros, packing, scales.dtype)
