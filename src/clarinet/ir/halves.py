"""Float16 tensors that may be kept in float32 if their values outgrow half's range."""

from clarinet.ir.expression import Expression
from clarinet.ir.primitives import Map
from clarinet.ir.tensor import Tensor, apply
from clarinet.ir.types import FLOAT16, FLOAT32, DType


def narrowed(x: Tensor, dtype: DType) -> Tensor:
    """`x.astype(dtype)`, except that a value beyond half's range does not become infinite yet.

    It is for a result that was only computed in a wider type, and whose readers may use it so.
    """
    if dtype != FLOAT16 or x.dtype == FLOAT16:
        return x.astype(dtype)
    return apply(Map(Expression.conversion(FLOAT32, FLOAT16, "narrow")), x.astype(FLOAT32))


def widened(x: Tensor) -> Tensor:
    return x.astype(FLOAT32) if x.dtype == FLOAT16 else x
