"""Matrix products."""

from clarinet import nn
from clarinet.frontends.onnx.registry import operator
from clarinet.ir.tensor import Tensor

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
    result = nn.matmul(
        nn.moveaxis(a, -1, -2) if transA else a, nn.moveaxis(b, -1, -2) if transB else b
    )
    return scale_and_add(result, c, alpha, beta).astype(a.dtype)


def scale_and_add(product: Tensor, c: Tensor | None, alpha: float, beta: float) -> Tensor:
    result = product if alpha == 1 else alpha * product
    return result if c is None or beta == 0 else result + (c if beta == 1 else beta * c)
