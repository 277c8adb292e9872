"""Pooling and resizing."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.model import numbers
from clarinet.frontends.tflite import quantized as q
from clarinet.frontends.tflite.flatbuffer import flexbuffer_map
from clarinet.frontends.tflite.operands import Image, IntegerPair, Operand, Volume
from clarinet.frontends.tflite.operators.products import window_of
from clarinet.frontends.tflite.reader import Options
from clarinet.frontends.tflite.registry import operator
from clarinet.frontends.tflite.tensors import Declared
from clarinet.ir.primitives import Pool, Resample, Window
from clarinet.ir.tensor import Tensor, apply, as_tensor, elementwise, raw
from clarinet.ir.types import FLOAT32, INT16, INT32, INT64, UINT8
from clarinet.nn.arguments import NamedPadding, as_padding, as_window, window_keywords
from clarinet.nn.coordinates import AxisMap, Coordinates, resizing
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
        pooled = _POOLS[kind](
            raw(x), window.size, layout="channels_last", **window_keywords(window)
        )
    else:
        summing = Pool("sum", window, as_padding(0, len(window.size)), INT32)
        sums = apply(summing, raw(x))
        counts = apply(summing, nn.broadcast_to(as_tensor(1, INT32), (1, *x.extents[1:-1], 1)))
        pooled = elementwise(
            "divide", nn.where(sums > 0, sums + (counts >> 1), sums - (counts >> 1)), counts
        )
    if x.dtype.kind == "f":
        return q.activate(pooled, activation)
    return q.limit(pooled, out, q.bounds_of(activation))


def _pool_2d(kind: str, x: Image, *, out: Declared, options: Options) -> Tensor:
    window = window_of(
        x.extents[1:-1], (options["filter_height"], options["filter_width"]), options
    )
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
    window = as_window(x.extents[1:-1], ksize[1:-1], strides[1:-1], 1, sides)
    return _pool(kind, x, window, out, q.NONE)


operator("MAX_POOL_2D")(partial(_pool_2d, "max"))
operator("AVERAGE_POOL_2D")(partial(_pool_2d, "mean"))
operator("L2_POOL_2D")(partial(_pool_2d, "l2"))
operator("MaxPool3D", custom_options=flexbuffer_map)(partial(_pool_3d, "max"))
operator("AveragePool3D", custom_options=flexbuffer_map)(partial(_pool_3d, "mean"))


def _axis_map(old: int, new: int, align_corners: bool, half_pixel: Coordinates | None) -> AxisMap:
    """TFLite takes the step from `align_corners` and the offsets from `half_pixel`, even both."""
    if min(old, new) < 1:
        raise ModelError(f"an extent of {old} cannot be resized to {new}")
    axis_map = resizing(old, new, half_pixel or "asymmetric")
    if not align_corners or new == 1:
        return axis_map
    aligned = resizing(old, new, "align_corners")
    return replace(axis_map, span=aligned.span, scale=aligned.scale)


@operator("RESIZE_NEAREST_NEIGHBOR", only_moves=True)
def resize_nearest_neighbor(
    x: Annotated[Tensor, Operand(rank=4)],
    size: IntegerPair,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Tensor:
    indices = {}
    half_pixel: Coordinates | None = "tf_half_pixel_for_nn" if half_pixel_centers else None
    for axis, new in enumerate(numbers(size), start=1):
        old = x.extents[axis]
        positions = _axis_map(old, new, align_corners, half_pixel).positions("tensorflow")
        nearest = np.minimum(
            round_away(positions) if align_corners else np.floor(positions), old - 1
        )
        indices[axis] = as_tensor(nearest.reshape(-1, *[1] * (3 - axis)), INT32)
    return gather(x, indices, (x.extents[0], *numbers(size), x.extents[-1]))


@operator("RESIZE_BILINEAR", only_moves=True)
def resize_bilinear(
    x: Image, size: IntegerPair, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    is_fixed_point = x.dtype.kind == "i"
    sum_type = (INT64 if x.dtype == INT16 else INT32) if is_fixed_point else FLOAT32
    tables: list[Tensor] = []
    for old, new in zip(x.extents[1:3], numbers(size), strict=True):
        axis_map = _axis_map(old, new, align_corners, "half_pixel" if half_pixel_centers else None)
        if is_fixed_point:
            positions, one = axis_map.fixed_point_positions(_POSITION_BITS), 1 << _POSITION_BITS
        else:
            positions, one = axis_map.positions("tensorflow"), 1
        lower = np.maximum(positions // one, 0)
        taps = np.clip(np.stack([lower, -(-positions // one)], -1), 0, old - 1)
        fraction = positions - lower * one
        tables += [
            as_tensor(taps, INT32),
            as_tensor(np.stack([one - fraction, fraction], -1), sum_type),
        ]
    sums = apply(Resample((1, 2)), x, *tables)
    if x.dtype == UINT8:
        return (sums + 0.5).astype(UINT8)
    return rounding_shift(sums, 2 * _POSITION_BITS).astype(x.dtype) if is_fixed_point else sums
