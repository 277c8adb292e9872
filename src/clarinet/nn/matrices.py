"""NumPy's rules for vectors and batches, which float and integer products share."""

from clarinet.errors import ModelError
from clarinet.ir.primitives import MatMul
from clarinet.ir.shapes import broadcast_shapes
from clarinet.ir.tensor import Tensor, apply, broadcast


def multiply_matrices(primitive: MatMul, a: Tensor, b: Tensor) -> Tensor:
    if not a.ndim or not b.ndim or a.dtype.kind == "b":
        raise ModelError(f"a matrix product needs vectors or matrices of numbers, not {a} and {b}")
    if a.ndim == 1:
        row = multiply_matrices(primitive, a[None], b)
        return row[..., 0, :] if b.ndim > 1 else row[0]
    if b.ndim == 1:
        return multiply_matrices(primitive, a, b[:, None])[..., 0]
    batch = broadcast_shapes(a.extents[:-2], b.extents[:-2])
    return apply(primitive, *(broadcast(x, batch + x.extents[-2:]) for x in (a, b)))
