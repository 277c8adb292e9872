"""Writing to places that the data names."""

import math
from typing import Literal, TypeAlias

import numpy as np

from clarinet.errors import ModelError
from clarinet.ir.tensor import Tensor, TensorLike, annotate, as_tensor, dequantized
from clarinet.ir.types import BOOL, INT32, INT64
from clarinet.nn import reductions
from clarinet.nn.arguments import check_choice
from clarinet.nn.elementwise import where
from clarinet.nn.movement import alike
from clarinet.nn.sequential import scatter_rows

Reduction: TypeAlias = Literal["replace", "add", "multiply", "maximum", "minimum"]


def scatter_nd(
    x: TensorLike, indices: TensorLike, updates: TensorLike, *, reduction: Reduction = "replace"
) -> Tensor:
    """A copy of `x` with `updates` combined, in order, into the slices that `gather_nd` reads.

    Negative coordinates count from the end, and an update that lands outside is dropped.
    """
    check_choice("reduction", reduction, Reduction)
    operands = [x, updates]
    if reduction in ("add", "multiply"):
        operands = [dequantized(y) if isinstance(y, Tensor) else y for y in operands]
    (x, updates), quantization = alike(operands)
    if x.dtype == BOOL and reduction != "replace":
        return scatter_nd(x.astype(INT32), indices, updates, reduction=reduction).astype(BOOL)

    indices = as_tensor(indices)
    if indices.dtype.kind not in "iu":
        raise ModelError(f"indices must be integers, not {indices.dtype}")
    if not indices.ndim or not 0 < indices.extents[-1] <= x.ndim:
        raise ModelError(f"indices of shape {indices.extents} do not fit data of shape {x.extents}")
    depth = indices.extents[-1]
    extents, rest = x.extents[:depth], x.extents[depth:]
    points = indices.astype(INT32 if np.can_cast(indices.dtype, INT32) else INT64)
    points = where(points < 0, points + extents, points)
    is_inside = reductions.min((points >= 0) & (points < extents), -1)
    places = [math.prod(extents[axis + 1 :]) for axis in range(depth)]
    rows = where(is_inside, reductions.sum(points * places, -1), -1)
    result = scatter_rows(x.reshape(math.prod(extents), *rest), rows, updates, reduction)
    return annotate(result.reshape(x.extents), quantization)
