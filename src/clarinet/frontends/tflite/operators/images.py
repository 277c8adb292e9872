"""Pooling and resizing."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.positions import along
from clarinet.frontends.tflite import quantized as q
from clarinet.frontends.tflite.flatbuffer import flexbuffer_map
from clarinet.frontends.tflite.operands import Image, IntegerPair, Operand, Volume
from clarinet.frontends.tflite.operators.products import window_of
from clarinet.frontends.tflite.reader import Options
from clarinet.frontends.tflite.registry import operator
from clarinet.frontends.tflite.tensors import Declared
from clarinet.frontends.tracing import extents
from clarinet.ir.primitives import Pool, Resample, Window
from clarinet.ir.tensor import Tensor, apply, as_tensor, elementwise, iota, raw, varying
from clarinet.ir.types import FLOAT32, INT16, INT32, INT64, UINT8
from clarinet.nn.arguments import NamedPadding, as_padding, as_window, window_keywords
from clarinet.nn.elementwise import round_half_away
from clarinet.nn.integer.rescaling import rounding_shift
from clarinet.nn.movement import gather
from clarinet.symbolic import Extent, indicator, maximum

_POSITION_BITS = 10
_ONE = 1 << _POSITION_BITS
# With these, a quotient from 2**-12 to 2**24 has more bits than a float32, and fits in an int64.
_QUOTIENT_BITS = 37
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


def _step(old: Extent, new: Extent, align_corners: bool) -> tuple[Extent, Extent]:
    """So many inputs to so many outputs."""
    if old < 1 or new < 1:
        raise ModelError(f"an extent of {old} cannot be resized to {new}")
    ends = indicator(new - 1) if align_corners else 0
    return old - ends, new - ends


def _in_float32(numerator: Extent, denominator: Extent) -> Tensor:
    """Their quotient, correctly rounded. Its last bit picks pixels, and a device may divide less
    exactly than it converts."""
    bits = _QUOTIENT_BITS
    if not denominator <= maximum(numerator, 1) * 2**12 < denominator * 2**36:
        bits += denominator.bit_length() - numerator.bit_length()
    quotient, rest = divmod(numerator * 2**bits, denominator)
    # The lowest bit says that it is inexact, and so is no tie.
    return varying(2 * quotient + indicator(rest), INT64).astype(FLOAT32) * 0.5 ** (bits + 1)


def _positions(old: Extent, new: Extent, align_corners: bool, half_pixel: bool) -> Tensor:
    """TFLite takes the step from `align_corners` and the offset from `half_pixel`, even both."""
    return (iota(new, FLOAT32) + half_pixel / 2) * _in_float32(*_step(old, new, align_corners))


def _fixed_point_positions(
    old: Extent, new: Extent, align_corners: bool, half_pixel: bool
) -> Tensor:
    """The step is rounded before it is repeated."""
    inputs, outputs = _step(old, new, align_corners)
    step = (2 * _ONE * inputs + outputs) // (2 * outputs)
    start = step // 2 - _ONE // 2 if half_pixel else 0
    dtype = INT32 if (new + 1) * step < 2**30 else INT64
    return iota(new, dtype) * varying(step, dtype) + varying(start, dtype)


def _within(positions: Tensor, extent: Extent) -> Tensor:
    return nn.clip(positions.astype(INT32), 0, varying(extent - 1, INT32))


@operator("RESIZE_NEAREST_NEIGHBOR", only_moves=True)
def resize_nearest_neighbor(
    x: Annotated[Tensor, Operand(rank=4)],
    size: IntegerPair,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Tensor:
    indices, sizes = {}, extents(size)
    for axis, new in enumerate(sizes, start=1):
        positions = _positions(x.extents[axis], new, align_corners, half_pixel_centers)
        nearest = round_half_away(positions) if align_corners else nn.floor(positions)
        indices[axis] = along(_within(nearest, x.extents[axis]), axis, x.ndim)
    return gather(x, indices, (x.extents[0], *sizes, x.extents[-1]))


@operator("RESIZE_BILINEAR", only_moves=True)
def resize_bilinear(
    x: Image, size: IntegerPair, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    is_fixed_point = x.dtype.kind == "i"
    sum_type = (INT64 if x.dtype == INT16 else INT32) if is_fixed_point else FLOAT32
    tables: list[Tensor] = []
    for old, new in zip(x.extents[1:3], extents(size), strict=True):
        side = old, new, align_corners, half_pixel_centers
        if is_fixed_point:
            positions, one = _fixed_point_positions(*side)[:, None], _ONE
            lower, upper = positions >> _POSITION_BITS, positions + (one - 1) >> _POSITION_BITS
        else:
            positions, one = (_positions(*side) - half_pixel_centers / 2)[:, None], 1
            lower, upper = nn.floor(positions), nn.ceil(positions)
        fraction = positions - nn.maximum(lower, 0) * one
        tables += [
            _within(nn.where([True, False], lower, upper), old),
            nn.where([True, False], one - fraction, fraction).astype(sum_type),
        ]
    sums = apply(Resample((1, 2)), x, *tables)
    if x.dtype == UINT8:
        return (sums + 0.5).astype(UINT8)
    return rounding_shift(sums, 2 * _POSITION_BITS).astype(x.dtype) if is_fixed_point else sums
