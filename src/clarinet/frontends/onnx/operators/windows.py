"""Convolution and pooling."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, TypeAlias

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends.onnx.parameters import AttributesOf, PositiveNumber
from clarinet.frontends.onnx.registry import before_and_after, operator
from clarinet.ir import limits
from clarinet.ir.halves import narrowed
from clarinet.ir.primitives import Window
from clarinet.ir.tensor import Tensor, as_tensor, iota, varying
from clarinet.ir.types import INT64, Shape, ceil_div, compute_type
from clarinet.nn.arguments import NamedPadding, as_window, per_axis, split_padding, window_keywords
from clarinet.nn.pooling import overhanging
from clarinet.symbolic import maximum

_AutoPad: TypeAlias = Literal["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", ""]
_AUTO_PADS: dict[str, NamedPadding] = {
    "SAME_UPPER": "same",
    "SAME_LOWER": "same_lower",
    "VALID": "valid",
}


def window_of(
    spatial: Shape,
    size: Sequence[int] = (),
    /,
    *,
    auto_pad: _AutoPad = "NOTSET",
    dilations: Sequence[int] = (),
    kernel_shape: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Window:
    """Reads the attributes that place a window. Weights tell its `size`, where there are any."""
    padding = (before_and_after(pads) or 0) if auto_pad in ("NOTSET", "") else _AUTO_PADS[auto_pad]
    return as_window(spatial, size or kernel_shape, strides or 1, dilations or 1, padding)


Placement: TypeAlias = Annotated[Any, AttributesOf(window_of)]
"""For the ``**placement`` of an operator that has a window."""


@operator("Conv")
def conv(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, *, group: int = 1, **placement: Placement
) -> Tensor:
    window = window_of(x.extents[2:], weight.extents[2:], **placement)
    return nn.conv(x, weight, bias, groups=group, **window_keywords(window))


@operator("ConvTranspose")
def conv_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    group: int = 1,
    output_padding: list[int] | None = None,
    output_shape: list[int] | None = None,
    **placement: Placement,
) -> Tensor:
    spatial = x.extents[2:]
    window, auto_pad = (
        window_of(spatial, weight.extents[2:], **placement),
        placement.get("auto_pad"),
    )
    padding = list(window.padding)
    extra = list(per_axis("output_padding", output_padding or 0, len(spatial), least=0))
    if output_shape and len(output_shape) < len(spatial):
        raise ModelError(f"output_shape needs {len(spatial)} numbers, not {output_shape}")
    if output_shape or auto_pad in ("SAME_UPPER", "SAME_LOWER"):
        for axis, (extent, step) in enumerate(zip(spatial, window.stride, strict=True)):
            wanted = output_shape[axis - len(spatial)] if output_shape else extent * step
            excess = (extent - 1) * step + window.span[axis] + extra[axis] - wanted
            padding[axis] = split_padding(maximum(excess, 0), more_before=auto_pad != "SAME_UPPER")
            extra[axis] += maximum(-excess, 0)
    options = window_keywords(replace(window, padding=tuple(padding)))
    return nn.conv_transpose(x, weight, bias, output_padding=extra, groups=group, **options)


@operator("MaxPool")
def max_pool(
    x: Tensor, *, ceil_mode: int = 0, storage_order: int = 0, outputs: int, **placement: Placement
) -> list[Tensor]:
    window = window_of(x.extents[2:], **placement)
    pooled = nn.max_pool(x, window.size, ceil_mode=bool(ceil_mode), **window_keywords(window))
    return [pooled, _positions(x, pooled, window, storage_order)] if outputs > 1 else [pooled]


def _positions(x: Tensor, maxima: Tensor, window: Window, column_major: int) -> Tensor:
    """Where in the flattened input each window has its first maximum."""
    spatial, extents = x.extents[2:], maxima.extents[2:]
    in_plane = iota(math.prod(spatial), INT64)
    if column_major:
        in_plane = in_plane.reshape(spatial[::-1]).transpose()
    in_plane = in_plane.reshape(spatial)
    ample = [
        (before, after + step)
        for (before, after), step in zip(window.padding, window.stride, strict=True)
    ]
    values, places = nn.pad(x, [0, 0, *ample]), nn.pad(in_plane, ample, value=-1)
    limits.check(math.prod(window.size), limits.MOST_UNROLLED, "taps to search for a maximum")
    found = as_tensor(0)
    for tap in reversed(list(window.tap_slices(extents))):
        is_maximum = nn.equal(values[..., *tap], maxima) & (places[tap] >= 0)
        found = nn.where(is_maximum, places[tap], found)
    planes = iota(math.prod(x.extents[:2]), INT64).reshape(*x.extents[:2], *[1] * len(spatial))
    return found + planes * varying(in_plane.numel, INT64)


@operator("AveragePool")
def average_pool(
    x: Tensor, *, ceil_mode: int = 0, count_include_pad: int = 0, **placement: Placement
) -> Tensor:
    window = window_of(x.extents[2:], **placement)
    if ceil_mode and max(window.dilation) > 1:
        # ONNX's own cases count a dilated window's overhang as padding. PyTorch, whose pools have
        # no dilation and which models are exported from, does not count a plain window's.
        window, ceil_mode = overhanging(window, x.extents[2:]), 0
    return nn.avg_pool(
        x,
        window.size,
        ceil_mode=bool(ceil_mode),
        count_padding=bool(count_include_pad),
        **window_keywords(window),
    )


@operator("LpPool")
def lp_pool(
    x: Tensor, *, ceil_mode: int = 0, p: PositiveNumber = 2, **placement: Placement
) -> Tensor:
    window = window_of(x.extents[2:], **placement)
    # With zeros under every overhang, each mean is of the same number of taps.
    padding, kept = [], []
    for extent, step, (before, after) in zip(
        x.extents[2:], window.stride, window.padding, strict=True
    ):
        padding.append((before, after + step - 1 if ceil_mode else after))
        kept.append(slice(ceil_div(before + extent, step) if ceil_mode else None))
    powers = abs(x.astype(compute_type(x.dtype))) ** p
    options = window_keywords(replace(window, padding=tuple(padding)))
    means = nn.avg_pool(powers, window.size, count_padding=True, **options)[..., *kept]
    return narrowed((means * math.prod(window.size)) ** (1 / p), x.dtype)


@operator("MaxRoiPool")
def max_roi_pool(
    x: Tensor, boxes: Tensor, *, pooled_shape: list[int], spatial_scale: float = 1.0
) -> Tensor:
    return nn.roi_pool(x, boxes, pooled_shape, scale=spatial_scale)
