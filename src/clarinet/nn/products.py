"""Matrix products."""

import numpy as np

from clarinet.errors import ModelError
from clarinet.ir.primitives import MatMul
from clarinet.ir.tensor import Tensor, TensorLike, as_tensor, broadcast, common_type
from clarinet.ir.types import INT32, Array
from clarinet.nn.factors import (
    Sums,
    are_quantized,
    as_bias,
    as_factors,
    per_output,
    settled,
    sum_type,
)
from clarinet.nn.integer.products import centered, matmul_sums
from clarinet.nn.matrices import multiply_matrices
from clarinet.nn.movement import transpose
from clarinet.nn.packed import packed_product


def matmul(a: TensorLike, b: TensorLike) -> Tensor:
    """The matrix product, with NumPy's rules for vectors and batches."""
    dtype = None if are_quantized(a, b) else common_type([a, b])
    return matrix_sums(*_settled(as_tensor(a, dtype), as_tensor(b, dtype))).plus(None)


def gemm(
    a: TensorLike,
    b: TensorLike,
    c: TensorLike | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
) -> Tensor:
    """``alpha * matmul(a, b) + beta * c`` as floats. As in BLAS, `c` is not read if `beta` is 0."""
    a, b = _settled(*as_factors(a, b), c)
    sums = matrix_sums(a, b)
    product = alpha * sums.plus(None)
    if c is None or beta == 0:
        return product
    return product + beta * sums.real(broadcast(as_bias(c, a), product.extents))


def linear(x: TensorLike, weight: TensorLike, bias: TensorLike | None = None) -> Tensor:
    """A fully connected layer over the last axis; `weight` is (outputs, inputs)."""
    x, weight = as_factors(x, weight)
    x, matrix = _settled(x, transpose(weight), bias)
    sums = matrix_sums(x, matrix)
    *_, outputs = sums.values.extents or (1,)
    return sums.plus(None if bias is None else per_output(bias, outputs, x))


def matmul_integer(
    a: TensorLike, b: TensorLike, a_zero_point: int = 0, b_zero_point: int = 0
) -> Tensor:
    """``matmul(a - a_zero_point, b - b_zero_point)`` of stored integers, summed in int32."""
    a, b = as_tensor(a), as_tensor(b)
    if any(x.dtype.kind not in "iu" or x.dtype.itemsize > 2 for x in (a, b)):
        raise ModelError(f"an integer product needs 8 or 16-bit integers, not {a} and {b}")
    # A zero point that `b` cannot hold may not fit the narrow type that `centered` picks.
    limits = np.iinfo(b.dtype)
    b = b if limits.min <= b_zero_point <= limits.max else b.astype(INT32)
    return matmul_sums(a, as_tensor(a_zero_point, INT32), centered(b, b_zero_point))


def matrix_sums(a: Tensor, b: Tensor) -> Sums:
    """The product of operands that are `settled`."""
    if a.quantization is None or b.quantization is None:
        packed = packed_product(a, b)
        return Sums(multiply_matrices(MatMul(), a, b) if packed is None else packed)
    a_steps, a_zeros = a.quantization.parameters(a.ndim)
    b_steps, b_zeros = b.quantization.parameters(b.ndim)
    wide = sum_type(a, b, a.extents[-1] if a.ndim else 0)
    rows, zero = (centered(a, a_zeros), 0) if a_zeros.ndim else (a, a_zeros.item())
    sums = matmul_sums(rows, zero, centered(b, b_zeros), sum_type=wide)
    # The scales are one long where the sum runs, so their product spreads as the result does.
    return Sums(sums, np.matmul(_with_rank(a_steps, a.ndim), _with_rank(b_steps, b.ndim)))


def _with_rank(scales: Array, rank: int) -> Array:
    return scales.reshape(scales.shape or (1,) * rank)


def _settled(a: Tensor, b: Tensor, bias: TensorLike | None = None) -> tuple[Tensor, Tensor]:
    return settled(a, [a.ndim - 1], b, [max(b.ndim - 2, 0)], bias)
