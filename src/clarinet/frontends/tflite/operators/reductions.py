"""Reductions, scans and selections."""

import math
from collections.abc import Callable
from functools import partial

from clarinet import nn
from clarinet.frontends.tflite import quantized as q
from clarinet.frontends.tflite.operands import Integer, Integers, Numbers, Vector, Vectors
from clarinet.frontends.tflite.registry import Call, operator
from clarinet.frontends.tflite.tensors import Declared
from clarinet.frontends.tracing import extents, numbers
from clarinet.ir.primitives import ReduceKind
from clarinet.ir.tensor import Tensor, as_tensor, dequantized
from clarinet.ir.types import INT32, Shape, normalize_axis
from clarinet.nn import sequential
from clarinet.nn.integer.products import sum_of
from clarinet.nn.integer.rescaling import Multiplier
from clarinet.nn.reductions import reduce
from clarinet.symbolic import Extent, indicator, maximum


def _axes(x: Tensor, axes: Tensor) -> Shape:
    return tuple(sorted({normalize_axis(axis, x.ndim) for axis in numbers(axes) if x.ndim}))


def _reduce(kind: ReduceKind, x: Tensor, axes: Integers, *, keep_dims: bool = False) -> Tensor:
    return reduce(kind, x, _axes(x, axes), keep_dims)


operator("REDUCE_MAX", "REDUCE_ANY", only_moves=True, shares_scale=True)(partial(_reduce, "max"))
operator("REDUCE_MIN", "REDUCE_ALL", only_moves=True, shares_scale=True)(partial(_reduce, "min"))


@operator("REDUCE_PROD")
def reduce_prod(x: Tensor, axes: Integers, *, out: Declared, keep_dims: bool = False) -> Tensor:
    return q.through_floats(lambda x: _reduce("prod", x, axes, keep_dims=keep_dims), out, x)


def _sum_or_mean(
    kind: ReduceKind, x: Tensor, axes: Integers, *, out: Declared, keep_dims: bool = False
) -> Tensor:
    if x.quantization is None:
        return _reduce(kind, x, axes, keep_dims=keep_dims)
    chosen = _axes(x, axes)
    count = math.prod(x.extents[axis] for axis in chosen)
    multiplier = Multiplier.of(q.scale(x) / out.scale)
    if kind == "mean":
        multiplier = _divided(multiplier, maximum(count, 1))
    result = q.finish(multiplier.rounding_twice(sum_of(x, chosen) - q.zero_point(x) * count), out)
    return result if keep_dims else nn.squeeze(result, chosen)


def _divided(multiplier: Multiplier, count: Extent) -> Multiplier:
    """The count goes into the fraction, with as many more bits as fit."""
    fraction, exponent = multiplier.fraction.fold().item(), multiplier.exponent.fold().item()
    # For each power of two, whether the count reaches it. Unlike `bit_length`, that is a formula.
    reached = [indicator(count + 1 - (2 << bit)) for bit in range(min(30, 31 + exponent))]
    power = 1 + sum(flag * (1 << bit) for bit, flag in enumerate(reached))
    return Multiplier(
        as_tensor(fraction * power // count, INT32), as_tensor(exponent - sum(reached), INT32)
    )


operator("SUM")(partial(_sum_or_mean, "sum"))
operator("MEAN")(partial(_sum_or_mean, "mean"))


def _position(
    find: Callable[[Tensor, int], Tensor], x: Tensor, axis: Integer, *, out: Declared
) -> Tensor:
    return find(x, *numbers(axis)).astype(out.dtype)


operator("ARG_MAX", only_moves=True)(partial(_position, nn.argmax))
operator("ARG_MIN", only_moves=True)(partial(_position, nn.argmin))


@operator("CUMSUM")
def cumsum(x: Numbers, axis: Integer, *, exclusive: bool = False, reverse: bool = False) -> Tensor:
    return sequential.cumsum(dequantized(x), numbers(axis)[0], exclusive=exclusive, reverse=reverse)


@operator("TOPK_V2", only_moves=True)
def top_k(x: Vectors, k: Integer, *, call: Call) -> tuple[Tensor, Tensor]:
    values, positions = sequential.top_k(x, *extents(k))
    return values, positions.astype(call.outputs[1].dtype)


@operator("WHERE", only_moves=True)
def where(x: Tensor, *, out: Declared) -> Tensor:
    return sequential.nonzero(x).astype(out.dtype)


@operator("UNIQUE", only_moves=True)
def unique(x: Vector, *, call: Call) -> tuple[Tensor, Tensor]:
    firsts, inverse, _ = sequential.unique(x, in_order_found=True)
    return nn.take(x, firsts), inverse.astype(call.outputs[1].dtype)


@operator("BUCKETIZE")
def bucketize(x: Tensor, *, boundaries: list[float]) -> Tensor:
    return nn.sum(~(x[..., None] < boundaries), -1)
