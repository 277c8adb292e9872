"""Matrix products and determinants."""

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends.onnx.registry import operator
from clarinet.ir import limits
from clarinet.ir.halves import narrowed
from clarinet.ir.tensor import Tensor, as_tensor
from clarinet.ir.types import INT32, compute_type

operator("MatMul")(nn.matmul)


@operator("Gemm")
def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    result = nn.matmul(transposed_if(transA, a), transposed_if(transB, b))
    return narrowed(scale_and_add(result, c, alpha, beta), a.dtype)


def transposed_if(wanted: int, x: Tensor) -> Tensor:
    return nn.moveaxis(x, -1, -2) if wanted and x.ndim > 1 else x


def scale_and_add(product: Tensor, c: Tensor | None, alpha: float, beta: float) -> Tensor:
    result = product if alpha == 1 else alpha * product
    return result if c is None or beta == 0 else result + (c if beta == 1 else beta * c)


@operator("Det")
def det(x: Tensor) -> Tensor:
    """Gaussian elimination with partial pivoting, unrolled over the columns."""
    if x.ndim < 2 or x.extents[-1] != x.extents[-2]:
        raise ModelError(f"a determinant needs square matrices, not the shape {x.extents}")
    limits.check(x.extents[-1], limits.MOST_UNROLLED, "columns to eliminate")
    left = x.astype(compute_type(x.dtype))
    result = nn.broadcast_to(as_tensor(1, left.dtype), (*x.extents[:-2], 1, 1))
    for size in range(x.extents[-1], 0, -1):
        chosen = nn.argmax(abs(left[..., :1]), -2, keepdims=True).astype(INT32)
        row = nn.take_along_axis(left, chosen, -2)
        pivot = row[..., :1]
        # The first row takes the place of the chosen one, which changes the sign.
        result = result * nn.where(chosen > 0, -pivot, pivot)
        is_chosen = nn.equal(chosen, np.arange(1, size)[:, None])
        others = nn.where(is_chosen, left[..., :1, :], left[..., 1:, :])
        factors = others[..., :1] / nn.where(nn.equal(pivot, 0), 1, pivot)
        left = others[..., 1:] - factors * row[..., 1:]
    return narrowed(result[..., 0, 0], x.dtype)
