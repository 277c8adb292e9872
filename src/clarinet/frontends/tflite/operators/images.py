"""Pooling and resizing."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.model import numbers
from clarinet.frontends.tflite import quantized as q
from clarinet.frontends.tflite.flatbuffer import flexbuffer_map
from clarinet.frontends.tflite.operands import (
    Image,
    IntegerPair,
    Operand,
    Volume,
)
from clarinet.frontends.tflite.operators.products import window_of
from clarinet.frontends.tflite.reader import Options
from clarinet.frontends.tflite.registry import operator
from clarinet.frontends.tflite.tensors import Declared
from clarinet.ir import limits
from clarinet.ir.primitives import Pool, Resample, Window
from clarinet.ir.tensor import Tensor, apply, as_tensor, elementwise, raw
from clarinet.ir.types import FLOAT32, INT16, INT32, INT64, UINT8, Array
from clarinet.nn.arguments import NamedPadding, as_padding, as_window
from clarinet.nn.integer.rescaling import round_away, rounding_shift
from clarinet.nn.movement import gather

_POSITION_BITS = 10
_POOLS: dict[str, Callable[..., Tensor]] = {
    "max": nn.max_pool,
    "mean": nn.avg_pool,
    "l2": nn.l2_pool,
}


def _pool(kind: str, x: Tensor, window: Window, out: Declared, activation: int) -> Tensor:
    if kind == "l2" and x.dtype.kind != "f":
        raise UnsupportedError("it takes only floats")
    if kind == "max" or x.dtype.kind == "f":
        layer = _POOLS[kind]
        pooled = layer(
            raw(x),
            window.size,
            stride=window.stride,
            padding=window.padding,
            layout="channels_last",
        )
    else:
        summing = Pool("sum", window, as_padding(0, len(window.size)), INT32)
        sums = apply(summing, raw(x))
        cells = apply(summing, nn.broadcast_to(as_tensor(1, INT32), (1, *x.shape[1:-1], 1)))
        pooled = elementwise(
            "divide", nn.where(sums > 0, sums + (cells >> 1), sums - (cells >> 1)), cells
        )
    if x.dtype.kind == "f":
        return q.activate(pooled, activation)
    return q.limit(pooled, out, q.bounds_of(activation))


def _pool_2d(kind: str, x: Image, *, out: Declared, options: Options) -> Tensor:
    window = window_of(x.shape[1:-1], (options["filter_height"], options["filter_width"]), options)
    return _pool(kind, x, window, out, options["fused_activation_function"])


def _pool_3d(
    kind: str,
    x: Volume,
    *,
    out: Declared,
    ksize: list[int],
    strides: list[int],
    padding: str,
    data_format: str = "NDHWC",
) -> Tensor:
    if data_format != "NDHWC" or padding not in ("SAME", "VALID"):
        raise UnsupportedError("only the layout NDHWC with SAME or VALID padding is supported")
    sides: NamedPadding = "same" if padding == "SAME" else "valid"
    window = as_window(x.shape[1:-1], ksize[1:-1], strides[1:-1], 1, sides)
    return _pool(kind, x, window, out, q.NONE)


operator("MAX_POOL_2D")(partial(_pool_2d, "max"))
operator("AVERAGE_POOL_2D")(partial(_pool_2d, "mean"))
operator("L2_POOL_2D")(partial(_pool_2d, "l2"))
operator("MaxPool3D", custom_options=flexbuffer_map)(partial(_pool_3d, "max"))
operator("AveragePool3D", custom_options=flexbuffer_map)(partial(_pool_3d, "mean"))


def _spans(old: int, new: int, align_corners: bool) -> tuple[int, int]:
    if min(old, new) < 1:
        raise ModelError(f"an extent of {old} cannot be resized to {new}")
    return (old - 1, new - 1) if align_corners and new > 1 else (old, new)


@operator("RESIZE_NEAREST_NEIGHBOR", only_moves=True)
def resize_nearest_neighbor(
    x: Annotated[Tensor, Operand(rank=4)],
    size: IntegerPair,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Tensor:
    indices = {}
    for axis, new in enumerate(numbers(size), start=1):
        source, target = _spans(x.shape[axis], new, align_corners)
        positions = (limits.counting(new, FLOAT32) + half_pixel_centers / 2) * (
            np.float32(source) / target
        )
        nearest = np.minimum(
            round_away(positions) if align_corners else np.floor(positions), x.shape[axis] - 1
        )
        indices[axis] = as_tensor(nearest.reshape(-1, *[1] * (3 - axis)), INT32)
    return gather(x, indices, (len(x), *numbers(size), x.shape[-1]))


@operator("RESIZE_BILINEAR", only_moves=True)
def resize_bilinear(
    x: Image, size: IntegerPair, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    is_fixed_point = x.dtype.kind == "i"
    sum_type = (INT64 if x.dtype == INT16 else INT32) if is_fixed_point else FLOAT32
    tables: list[Tensor] = []
    for old, new in zip(x.shape[1:3], numbers(size), strict=True):
        locate = _fixed_point_positions if is_fixed_point else _float_positions
        positions, one = locate(new, *_spans(old, new, align_corners), half_pixel_centers)
        lower = np.maximum(positions // one, 0)
        taps = np.clip(np.stack([lower, -(-positions // one)], -1), 0, old - 1)
        share = positions - lower * one
        tables += [as_tensor(taps, INT32), as_tensor(np.stack([one - share, share], -1), sum_type)]
    sums = apply(Resample((1, 2)), x, *tables)
    if x.dtype == UINT8:
        return (sums + 0.5).astype(UINT8)
    return rounding_shift(sums, 2 * _POSITION_BITS).astype(x.dtype) if is_fixed_point else sums


def _float_positions(count: int, source: int, target: int, centered: bool) -> tuple[Array, int]:
    """Where each output samples, and how far one input is from the next."""
    index, step = limits.counting(count, FLOAT32), np.float32(source) / target
    return (index + 0.5) * step - 0.5 if centered else index * step, 1


def _fixed_point_positions(
    count: int, source: int, target: int, centered: bool
) -> tuple[Array, int]:
    one = 1 << _POSITION_BITS
    step = (one * source + target // 2) // target
    return limits.counting(count) * step + (step // 2 - one // 2 if centered else 0), one
