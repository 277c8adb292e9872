"""Operators that choose each element by its position."""

from typing import Literal

from clarinet import nn
from clarinet.frontends.onnx.parameters import Scalar
from clarinet.frontends.onnx.registry import operator
from clarinet.frontends.positions import along, coordinates, extent_of, reverse_sequences, updated
from clarinet.frontends.tracing import extents
from clarinet.ir import limits
from clarinet.ir.tensor import Tensor, as_tensor, iota
from clarinet.ir.types import INT32, INT64, normalize_axis


@operator("Trilu")
def trilu(x: Tensor, k: Tensor | None = None, *, upper: int = 1) -> Tensor:
    diagonal = coordinates(x.extents, -1) - coordinates(x.extents, -2)
    lowest, highest = -extent_of(x, -2), extent_of(x, -1)
    edge = 0 if k is None else nn.clip(k.reshape(), lowest, highest).astype(INT32)
    return nn.where(diagonal >= edge if upper else diagonal <= edge, x, as_tensor(0, x.dtype))


@operator("OneHot")
def one_hot(indices: Tensor, depth: Scalar, values: Tensor, *, axis: int = -1) -> Tensor:
    (count,) = extents(depth.astype(INT64))
    hot = nn.expand_dims(indices.astype(INT64), axis)
    limits.check_shape((*indices.extents, count))
    classes = along(iota(count, INT64), axis, hot.ndim)
    off, on = values.reshape(2)
    wrapped = nn.where(hot < 0, hot + extent_of(classes, axis), hot)
    return nn.where(nn.equal(wrapped, classes), on, off)


@operator("ReverseSequence")
def reverse_sequence(
    x: Tensor, lengths: Tensor, *, batch_axis: int = 1, time_axis: int = 0
) -> Tensor:
    return reverse_sequences(x, lengths, batch_axis, time_axis)


@operator("TensorScatter")
def tensor_scatter(
    cache: Tensor,
    update: Tensor,
    starts: Tensor | None = None,
    *,
    axis: int = -2,
    mode: Literal["linear", "circular"] = "linear",
) -> Tensor:
    if not update.numel:
        return cache
    if mode == "linear" and (axis := normalize_axis(axis, cache.ndim)):
        return updated(cache, update, as_tensor(0) if starts is None else starts, axis)
    # Each place of the cache looks up its update, which needs no scattering.
    source = coordinates(cache.extents, axis)
    if starts is not None:
        source = source - along(starts, 0, cache.ndim)
    if mode == "circular":
        source = nn.remainder(source, extent_of(cache, axis))
    is_written = (source >= 0) & (source < extent_of(update, axis))
    return nn.where(is_written, nn.take_along_axis(update, source, axis), cache)
