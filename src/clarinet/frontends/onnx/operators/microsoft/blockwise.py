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
from clarinet.ir.tensor import Tensor, as_tensor
from clarinet.ir.types import FLOAT32, INT32, UINT8, ceil_div, normalize_axis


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
    """The weights fold into floats. That meets any `accuracy_level`, which is a minimum."""
    if weight_prepacked or not packed.numel:
        raise UnsupportedError("prepacked or omitted weights are not supported")
    blocks = ceil_div(K, block_size)
    levels = _unpacked(packed.reshape(N, packed.numel // N), bits)[:, :K]

    def per_weight(parameter: Tensor) -> Tensor:
        if block_indices is None:
            return spread(parameter[:, :blocks], levels, 1, block_size)
        return nn.take(parameter, block_indices[:K], 1)

    zero = as_tensor(2 ** (bits - 1), UINT8)
    if zero_points is not None:
        rows = zero_points.reshape(N, zero_points.numel // N)
        zero = per_weight(_unpacked(rows, bits) if rows.dtype == UINT8 else rows)
    weights = (levels.astype(FLOAT32) - zero) * per_weight(scales.reshape(N, blocks))
    return nn.linear(x, weights, bias)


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
