"""Resize, and Upsample which it replaced."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Any, Literal

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.onnx.operators.interpolation import (
    cubic_taps,
    interpolate,
    linear_taps,
    rounded_to,
)
from clarinet.frontends.onnx.parameters import Integers, one_of
from clarinet.frontends.onnx.registry import operator
from clarinet.frontends.positions import extent_of
from clarinet.frontends.tracing import extents, numbers
from clarinet.ir import limits
from clarinet.ir.tensor import Tensor, as_tensor, iota
from clarinet.ir.types import FLOAT32, INT32, normalize_axis, with_extent
from clarinet.nn.coordinates import Coordinates, Rounding, cropping, rounded, simplest_fraction
from clarinet.nn.movement import gather
from clarinet.nn.resizing import Mode
from clarinet.symbolic import Extent, is_static, surely_equal

_ROUNDINGS: dict[str, Rounding] = {
    "round_prefer_floor": "half_down",
    "round_prefer_ceil": "half_up",
    "floor": "floor",
    "ceil": "ceil",
}
_FLOAT32_INTEGERS, _EXTENTS_TRIED = 2**24, 2**16


@operator("Upsample")
@operator("Resize", since=10)
def upsample(
    x: Tensor,
    scales: Tensor | list[float],
    *,
    mode: Literal["nearest", "linear", "bilinear"] = "nearest",
) -> Tensor:
    factors = numbers(scales)
    sizes = _scaled(x.extents, factors)
    if mode != "nearest":
        return _resized(x, range(x.ndim), sizes, factors, coordinates="asymmetric")
    # These versions round down where they enlarge and up where they shrink.
    for axes, rounding in (
        ([axis for axis, factor in enumerate(factors) if factor < 1], "ceil"),
        ([axis for axis, factor in enumerate(factors) if factor >= 1], "floor"),
    ):
        chosen = [sizes[axis] for axis in axes], [factors[axis] for axis in axes]
        x = _resized(x, axes, *chosen, mode="nearest", coordinates="asymmetric", rounding=rounding)
    return x


@operator("Resize", since=11)
def resize(
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Integers | None = None,
    *,
    antialias: int = 0,
    axes: list[int] | None = None,
    coordinate_transformation_mode: Coordinates | Literal["tf_crop_and_resize"] = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: Literal["stretch", "not_larger", "not_smaller"] = "stretch",
    mode: Mode = "nearest",
    nearest_mode: Annotated[str, one_of(list(_ROUNDINGS))] = "round_prefer_floor",
) -> Tensor:
    axes = [normalize_axis(axis, x.ndim) for axis in axes or range(x.ndim)]
    old = tuple(x.extents[axis] for axis in axes)
    wanted, factors = extents(sizes), numbers(scales)
    if not wanted and not factors:
        raise ModelError("it has neither scales nor sizes")
    if wanted:
        factors = factors and _checked("scales", factors, old)
        limits.check_shape(_checked("sizes", wanted, old))
    if wanted and keep_aspect_ratio_policy != "stretch":
        if 0 in old:
            raise ModelError(f"the extents {old} have no aspect ratio to keep")
        pick = min if keep_aspect_ratio_policy == "not_larger" else max
        factor = pick(map(Fraction, map(int, wanted), map(int, old)), default=Fraction(1))
        wanted = [math.floor(factor * int(n) + Fraction(1, 2)) for n in old]
        factors = [float(factor)] * len(axes)
    wanted = wanted or _scaled(old, factors)
    if coordinate_transformation_mode == "tf_crop_and_resize":
        if antialias:
            raise UnsupportedError("tf_crop_and_resize with antialias is not supported")
        if roi is None or roi.numel != 2 * len(axes):
            raise ModelError(f"its roi needs a start and an end for each of {len(axes)} axes")
        crop = _Crop(mode, _ROUNDINGS[nearest_mode], cubic_coeff_a, bool(exclude_outside))
        return crop(x, dict(zip(axes, wanted, strict=True)), roi, extrapolation_value)
    return _resized(
        x,
        axes,
        wanted,
        factors,
        mode=mode,
        coordinates=coordinate_transformation_mode,
        rounding=_ROUNDINGS[nearest_mode],
        antialias=bool(antialias),
        cubic_a=cubic_coeff_a,
        exclude_outside=bool(exclude_outside),
    )


def _resized(
    x: Tensor, axes: Sequence[int], sizes: list[int], factors: list[float], **options: Any
) -> Tensor:
    """Axes that stay as they are take no part, so they may be empty."""

    def is_kept(axis: int, size: Extent) -> bool:
        # A batch or channels that keep their size are worth a guard. In an image it is chance.
        is_spatial = (axis >= 2 or x.ndim <= 2) and x.extents[axis] != 0
        return surely_equal(size, x.extents[axis]) if is_spatial else size == x.extents[axis]

    changed = [
        i
        for i, (axis, size) in enumerate(zip(axes, sizes, strict=True))
        if (factors and factors[i] != 1) or not is_kept(axis, size)
    ]
    if not changed:
        return x
    if any(sizes[i] == 0 for i in changed):
        return _empty(x, dict(zip(axes, sizes, strict=True)))
    result = nn.resize(
        x,
        [sizes[i] for i in changed],
        scale=[factors[i] for i in changed] if factors else None,
        axes=[axes[i] for i in changed],
        **options,
    )
    return rounded_to(result, x.dtype)


def _empty(x: Tensor, sizes: dict[int, int]) -> Tensor:
    shape = [sizes.get(axis, extent) for axis, extent in enumerate(x.extents)]
    return nn.broadcast_to(as_tensor(0, x.dtype), shape)


@dataclass(frozen=True)
class _Crop:
    """Resizes a box of the input, which may be data, so that `nn.resize`'s tables do not serve."""

    mode: Mode
    rounding: Rounding
    cubic_a: float
    exclude_outside: bool

    def __call__(self, x: Tensor, sizes: dict[int, int], box: Tensor, fill: float) -> Tensor:
        if 0 in sizes.values():
            return _empty(x, sizes)
        result, is_inside = x, as_tensor(True)
        corners = box.astype(FLOAT32).reshape(2, len(sizes)).transpose()
        for (axis, size), (start, end) in zip(sizes.items(), corners, strict=True):
            last = x.extents[axis] - 1
            is_whole = box.is_constant and (*numbers(start), *numbers(end)) == (0, 1)
            if is_whole and size == last + 1:
                continue
            shape = with_extent((1,) * x.ndim, axis, size)
            positions, is_within = self._positions(last, size, start, end)
            is_inside = is_inside & is_within.reshape(shape)
            result = self._along(result, axis, positions.reshape(shape))
        return nn.where(is_inside, rounded_to(result, x.dtype), as_tensor(fill, x.dtype))

    def _positions(self, last: int, size: int, start: Tensor, end: Tensor) -> tuple[Tensor, Tensor]:
        """Where the outputs lie, and which of them within the input."""
        ends = [*numbers(start), *numbers(end)] if start.is_constant else []
        if self.mode == "nearest" and ends and all(map(math.isfinite, ends)):
            along = cropping(last + 1, size, *ends)
            exact = along.positions("exact")
            nearest = as_tensor(along.nearest(self.rounding, "exact"))
            return nearest, as_tensor((exact >= 0) & (exact <= int(last)))
        if size == 1:
            positions = (start + end) * last / 2
        else:
            positions = start * last + iota(size) * (end - start) * last / (size - 1)
        is_within = (positions >= 0) & (positions <= last)
        if self.mode == "nearest":
            positions = nn.relu(rounded(positions, self.rounding)).astype(INT32)
        return positions, is_within

    def _along(self, x: Tensor, axis: int, positions: Tensor) -> Tensor:
        shape = with_extent(x.extents, axis, positions.numel)
        if self.mode == "nearest":
            return gather(x, {axis: positions}, shape)
        taps = (
            linear_taps(positions) if self.mode == "linear" else cubic_taps(positions, self.cubic_a)
        )
        if not self.exclude_outside:
            return interpolate(x, {axis: taps.clamped(extent_of(x, axis))}, shape)
        taps = taps.zero_outside(extent_of(x, axis))
        return interpolate(x, {axis: taps}, shape) / nn.sum(taps.weights, 0)


def _checked(name: str, values: list[Any], extents: tuple[int, ...]) -> list[Any]:
    if len(values) != len(extents) or not all(n >= 0 for n in values):
        raise ModelError(f"the extents {extents} cannot be resized with the {name} {values}")
    return values


def _scaled(extents: tuple[int, ...], factors: list[float]) -> list[int]:
    _checked("scales", factors, extents)
    limits.check(max(factors, default=0), limits.MOST_ELEMENTS, "copies of an element")
    return list(map(_times, extents, factors))


def _times(extent: Extent, factor: float) -> Extent:
    """In float32, where 10 times the stored 0.7 is 7 and not just below it."""
    if factor == 1:
        return extent
    if not is_static(extent) and extent < _extents_scaled_exactly(factor):
        numerator, denominator = simplest_fraction(factor).as_integer_ratio()
        return extent * numerator // denominator
    return int(np.float32(int(extent)) * np.float32(factor))


@functools.lru_cache(maxsize=64)
def _extents_scaled_exactly(factor: float) -> int:
    """Below this, float32 gives what the fraction gives that `factor` stands for."""
    numerator, denominator = simplest_fraction(factor).as_integer_ratio()
    if numerator > _FLOAT32_INTEGERS or denominator > _FLOAT32_INTEGERS:
        return 0
    if denominator.bit_count() == 1:
        return _FLOAT32_INTEGERS // max(numerator, 1)
    tried = np.arange(_EXTENTS_TRIED)
    scaled = np.floor(tried.astype(FLOAT32) * np.float32(factor))
    return int(np.append(scaled != tried * numerator // denominator, True).argmax())
