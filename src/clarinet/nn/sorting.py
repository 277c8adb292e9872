"""Sorting along an axis."""

from clarinet.errors import ModelError
from clarinet.ir.tensor import Tensor, TensorLike
from clarinet.ir.types import INT64, as_extent
from clarinet.nn import sequential
from clarinet.nn.arguments import as_real
from clarinet.nn.movement import moveaxis


def top_k(x: TensorLike, k: int, axis: int = -1, *, largest: bool = True) -> tuple[Tensor, Tensor]:
    """The `k` largest elements along `axis`, the largest first, and their positions as int64.

    Equal elements keep their order, and NaN comes last.
    """
    try:
        count = as_extent(k)
    except TypeError:
        raise ModelError(f"k has to be a whole number, not {k!r}") from None
    values, positions = sequential.top_k(moveaxis(as_real(x), axis, -1), count, largest=largest)
    return moveaxis(values, -1, axis), moveaxis(positions.astype(INT64), -1, axis)


def sort(x: TensorLike, axis: int = -1, *, descending: bool = False) -> Tensor:
    """The elements in order along `axis`, with NaN last. `top_k` also gives their positions."""
    rows = moveaxis(as_real(x), axis, -1)
    return moveaxis(top_k(rows, rows.extents[-1], largest=descending)[0], -1, axis)
