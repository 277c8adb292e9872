"""Reductions."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

from clarinet import nn
from clarinet.frontends.onnx.operators import integers
from clarinet.frontends.onnx.parameters import IntList, PositiveNumber
from clarinet.frontends.onnx.registry import operator
from clarinet.frontends.positions import extent_of
from clarinet.frontends.tracing import numbers
from clarinet.ir.halves import narrowed
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import INT64, compute_type, normalize_axis
from clarinet.nn.reductions import reduce

Reduction: TypeAlias = Callable[[Tensor, Sequence[int]], Tensor]

_sum: Reduction = partial(reduce, "sum", keepdims=True)
_max: Reduction = partial(reduce, "max", keepdims=True)
_min: Reduction = partial(reduce, "min", keepdims=True)


def _log_sum_exp(x: Tensor, axes: Sequence[int]) -> Tensor:
    peak = nn.max(x, axes, keepdims=True)
    shift = nn.where(abs(peak) < math.inf, peak, 0)
    return nn.log(_sum(nn.exp(x - shift), axes)) + shift


# For floats, and for integers.
_REDUCTIONS: dict[str, tuple[Reduction, Reduction]] = {
    "ReduceSum": (_sum, integers.total),
    "ReduceMean": (partial(reduce, "mean", keepdims=True), integers.mean),
    "ReduceProd": (partial(reduce, "prod", keepdims=True), integers.product),
    "ReduceMax": (_max, _max),
    "ReduceMin": (_min, _min),
    "ReduceL1": (lambda x, axes: _sum(abs(x), axes), integers.l1_norm),
    "ReduceL2": (lambda x, axes: nn.sqrt(_sum(x**2, axes)), integers.l2_norm),
    "ReduceSumSquare": (lambda x, axes: _sum(x**2, axes), integers.sum_of_squares),
    "ReduceLogSum": (lambda x, axes: nn.log(_sum(x, axes)), integers.log_sum),
    "ReduceLogSumExp": (_log_sum_exp, integers.log_sum_exp),
}


def _reduce(
    of_floats: Reduction,
    of_integers: Reduction,
    x: Tensor,
    axes: IntList | None = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    chosen = numbers(axes) or ([] if noop_with_empty_axes else range(x.ndim))
    reduction = of_integers if x.dtype.kind in "iu" else of_floats
    reduced = narrowed(reduction(x.astype(compute_type(x.dtype)), chosen), x.dtype)
    return reduced if keepdims else nn.squeeze(reduced, chosen)


def _position(
    find: Callable[..., Tensor],
    x: Tensor,
    *,
    axis: int = 0,
    keepdims: int = 1,
    select_last_index: int = 0,
) -> Tensor:
    axis = normalize_axis(axis, x.ndim)
    if not select_last_index:
        return find(x, axis, keepdims=keepdims)
    from_end = find(x[*[slice(None)] * axis, ::-1], axis, keepdims=keepdims)
    return (extent_of(x, axis) - 1 - from_end).astype(INT64)


for _name, _reductions in _REDUCTIONS.items():
    operator(_name)(partial(_reduce, *_reductions))
operator("ArgMax")(partial(_position, nn.argmax))
operator("ArgMin")(partial(_position, nn.argmin))


@operator("GlobalAveragePool")
def global_average_pool(x: Tensor) -> Tensor:
    return nn.global_avg_pool(x, keepdims=True)


@operator("GlobalMaxPool")
def global_max_pool(x: Tensor) -> Tensor:
    return nn.max(x, range(2, x.ndim), keepdims=True)


@operator("GlobalLpPool")
def global_lp_pool(x: Tensor, *, p: PositiveNumber = 2) -> Tensor:
    powers = abs(x.astype(compute_type(x.dtype))) ** p
    return narrowed(_sum(powers, range(2, x.ndim)) ** (1 / p), x.dtype)
