"""Resize, and Upsample which it replaced."""

import math

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.model import numbers
from clarinet.frontends.onnx.registry import operator
from clarinet.ir.tensor import Tensor
from clarinet.nn.resizing import Coordinates, Mode, Rounding

_ROUNDINGS: dict[str, Rounding] = {
    "round_prefer_floor": "half_down",
    "round_prefer_ceil": "half_up",
    "floor": "floor",
    "ceil": "ceil",
}


@operator("Upsample")
@operator("Resize", since=10)
def upsample(x: Tensor, scales: Tensor | list[float], *, mode: str = "nearest") -> Tensor:
    factors = numbers(scales)
    sizes = _scaled(x.shape, factors)
    if mode != "nearest":
        return nn.resize(
            x, sizes, scale=factors, coordinates="asymmetric", axes=range(x.ndim)
        ).astype(x.dtype)
    # These versions round down where they enlarge and up where they shrink.
    for rounding, shrinks in (("ceil", True), ("floor", False)):
        if axes := [axis for axis, factor in enumerate(factors) if (factor < 1) == shrinks]:
            x = nn.resize(
                x,
                [sizes[axis] for axis in axes],
                scale=[factors[axis] for axis in axes],
                axes=axes,
                mode="nearest",
                coordinates="asymmetric",
                rounding=_ROUNDINGS[rounding],
            )
    return x


@operator("Resize", since=11)
def resize(
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
    *,
    antialias: int = 0,
    axes: list[int] | None = None,
    coordinate_transformation_mode: Coordinates = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: Mode = "nearest",
    nearest_mode: str = "round_prefer_floor",
) -> Tensor:
    if str(coordinate_transformation_mode) == "tf_crop_and_resize":
        raise UnsupportedError("resizing with tf_crop_and_resize is not supported")
    if mode != "nearest" and x.dtype.kind != "f":
        raise UnsupportedError("integers can only be resized to the nearest pixel")
    axes = axes or list(range(x.ndim))
    extents = tuple(x.shape[axis] for axis in axes)
    wanted, factors = numbers(sizes), numbers(scales)
    if not wanted and not factors:
        raise ModelError("it has neither scales nor sizes")
    if wanted and keep_aspect_ratio_policy != "stretch":
        pick = min if keep_aspect_ratio_policy == "not_larger" else max
        factor = pick(new / old for new, old in zip(wanted, extents, strict=True))
        wanted, factors = [math.floor(factor * n + 0.5) for n in extents], [factor] * len(axes)
    return nn.resize(
        x,
        wanted or _scaled(extents, factors),
        scale=factors or None,
        axes=axes,
        mode=mode,
        coordinates=coordinate_transformation_mode,
        rounding=_ROUNDINGS[nearest_mode],
        antialias=bool(antialias),
        cubic_a=cubic_coeff_a,
        exclude_outside=bool(exclude_outside),
    )


def _scaled(extents: tuple[int, ...], factors: list[float]) -> list[int]:
    # In float32, where 10 times the stored 0.7 is 7 and not just below it.
    return [int(np.float32(n) * np.float32(f)) for n, f in zip(extents, factors, strict=True)]
