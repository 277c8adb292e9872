"""Resizing. Where each output samples depends on shapes alone, so it makes small tables."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias

import numpy as np

from clarinet.errors import ModelError
from clarinet.ir import limits
from clarinet.ir.primitives import Resample
from clarinet.ir.tensor import Tensor, TensorLike, apply, as_tensor
from clarinet.ir.types import INT32, Array, compute_type, with_extent
from clarinet.nn import reductions
from clarinet.nn.arguments import (
    Ints,
    Layout,
    as_axes,
    as_float,
    check_choice,
    extents_per_axis,
)
from clarinet.nn.coordinates import Coordinates, Positions, Rounding, resizing, resizing_formula
from clarinet.nn.elementwise import clip, floor, maximum, where
from clarinet.nn.movement import gather
from clarinet.symbolic import Extent, is_static, surely_equal

Mode: TypeAlias = Literal["nearest", "linear", "cubic"]
Arithmetic: TypeAlias = Literal["onnx", "tensorflow"]

# No axis is long enough for a scale beyond these.
_LEAST_SCALE, _MOST_SCALE = 2.0**-31, 2.0**31
# With more inputs to each output than this, one pass for each axis is cheaper than one in all.
_MOST_TAPS_IN_ONE_PASS = 16


def resize(
    x: TensorLike,
    size: Ints,
    *,
    mode: Mode = "linear",
    coordinates: Coordinates = "half_pixel",
    rounding: Rounding = "half_up",
    arithmetic: Arithmetic = "onnx",
    scale: Sequence[float] | None = None,
    antialias: bool = False,
    cubic_a: float = -0.75,
    exclude_outside: bool = False,
    axes: Ints | None = None,
    layout: Layout = "channels_first",
) -> Tensor:
    """Resize the spatial axes, or `axes`, to `size`. The options mean what they do in ONNX.

    `rounding` picks the nearest pixel. `scale` replaces the ratio of the sizes in the coordinates.
    Edges are repeated, or with `exclude_outside` left out of the filter.

    With ONNX's `arithmetic` the nearest pixel is found exactly, and a `scale` stands for the
    simplest fraction that is the same float32. TensorFlow's, which is also Arm NN's, multiplies by
    ``old / new`` in float32, so that the last bit decides ties between pixels.
    """
    check_choice("mode", mode, Mode)
    check_choice("coordinates", coordinates, Coordinates)
    check_choice("rounding", rounding, Rounding)
    check_choice("arithmetic", arithmetic, Arithmetic)
    check_choice("layout", layout, Layout)
    x = as_tensor(x) if mode == "nearest" else as_float(x)
    spatial = range(2, x.ndim) if layout == "channels_first" else range(1, x.ndim - 1)
    axes = as_axes(spatial if axes is None else axes, x.ndim)
    sizes = extents_per_axis("size", size, len(axes))
    if any(x.extents[axis] == 0 for axis in axes) or (
        scale is not None
        and (len(scale) != len(axes) or not all(_LEAST_SCALE < s < _MOST_SCALE for s in scale))
    ):
        raise ModelError(f"shape {x.extents} cannot be resized to {sizes} with scale {scale}")

    new_extents = dict(zip(axes, sizes, strict=True))
    limits.check_shape([new_extents.get(axis, n) for axis, n in enumerate(x.extents)])
    shape, nearest, tables = x.extents, {}, {}
    for i, axis in enumerate(axes):
        old, new = x.extents[axis], sizes[i]
        factor = None if scale is None else scale[i]
        # Where the sizes only happen to be equal, other coordinates give the input back anyway.
        is_kept = new == old if coordinates == "tf_half_pixel_for_nn" else surely_equal(new, old)
        if is_kept and factor in (None, 1):
            continue
        shape = with_extent(shape, axis, new)
        if mode == "nearest":
            index = _nearest(old, new, coordinates, factor, rounding, arithmetic)
            nearest[axis] = index.reshape(with_extent((1,) * x.ndim, axis, new))
            continue
        stretch = max(1 / (factor or new / old), 1) if antialias else 1
        if is_static(old, new):
            along = resizing(old, new, coordinates, factor)
            taps, weights = filter_taps(along.positions(arithmetic), mode, stretch, cubic_a)
            if exclude_outside:
                weights *= (taps >= 0) & (taps < old)
            tables[axis] = (
                as_tensor(np.clip(taps, 0, old - 1), INT32),
                as_tensor(weights / weights.sum(1, keepdims=True), compute_type(x.dtype)),
            )
        else:
            positions = resizing_formula(old, new, coordinates, factor).positions(arithmetic)
            inputs, shares = filter_taps_on_device(positions, mode, stretch, cubic_a)
            if exclude_outside:
                shares = where((inputs >= 0) & (inputs < old), shares, 0)
            if exclude_outside or stretch > 1:  # Otherwise they sum to one as they are.
                shares = shares / reductions.sum(shares, 1, keepdims=True)
            tables[axis] = (
                clip(inputs, 0, old - 1),
                shares.astype(compute_type(x.dtype)),
            )
    if nearest:
        return gather(x, nearest, shape)
    return resample(x, tables)


def _nearest(
    old: Extent,
    new: Extent,
    coordinates: Coordinates,
    scale: float | None,
    rounding: Rounding,
    arithmetic: Arithmetic,
) -> Tensor:
    if arithmetic == "onnx" and not is_static(old, new):
        return resizing_formula(old, new, coordinates, scale).nearest(rounding)
    # TensorFlow's picks hang on the last bit of a division, which a device need not get right.
    along = resizing(old, new, coordinates, scale)
    return as_tensor(along.nearest(rounding, "exact" if arithmetic == "onnx" else arithmetic))


def resample(x: Tensor, tables: Mapping[int, tuple[Tensor, Tensor]]) -> Tensor:
    """For each axis, the tables say which inputs each output sums, and with what weights."""
    one_pass = math.prod(taps.extents[1] for taps, _ in tables.values()) <= _MOST_TAPS_IN_ONE_PASS
    for batch in [tuple(tables)] if tables and one_pass else [(axis,) for axis in tables]:
        x = apply(Resample(batch), x, *(table for axis in batch for table in tables[axis]))
    return x


def filter_taps(positions: Array, mode: Mode, stretch: float, a: float) -> tuple[Array, Array]:
    """The inputs that each position's filter reaches, and their weights before normalization."""
    reach = math.ceil(stretch * (1 if mode == "linear" else 2))
    limits.check_table(len(positions), 2 * reach)
    taps = np.floor(positions).astype(np.int64)[:, None] + np.arange(1 - reach, reach + 1)
    distance = np.abs(taps - positions[:, None]) / stretch
    if mode == "linear":
        return taps, np.maximum(1 - distance, 0)
    return taps, np.select([distance <= 1, distance < 2], cubic_weights(distance, a))


def filter_taps_on_device(
    positions: Tensor, mode: Mode, stretch: float, a: float
) -> tuple[Tensor, Tensor]:
    """The same for positions that only a run knows."""
    reach = math.ceil(stretch * (1 if mode == "linear" else 2))
    limits.check_table(positions.numel, 2 * reach)
    below, steps = floor(positions)[:, None], np.arange(1 - reach, reach + 1)
    taps, distance = (
        (below + steps).astype(INT32),
        abs(positions[:, None] - below - steps) / stretch,
    )
    if mode == "linear":
        return taps, maximum(1 - distance, 0)
    near, far = cubic_weights(distance, a)
    return taps, where(distance <= 1, near, where(distance < 2, far, 0))


def cubic_weights(distance: Positions, a: float) -> tuple[Positions, Positions]:
    """Keys's cubic filter, for a distance of up to 1 and for one from 1 to 2."""
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    return near, a * (distance - 1) * (distance - 2) ** 2
