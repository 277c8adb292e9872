"""Convolution and pooling."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from clarinet import nn
from clarinet.frontends.onnx.registry import before_and_after, operator
from clarinet.ir.primitives import Window
from clarinet.ir.tensor import Tensor, as_tensor
from clarinet.nn.arguments import NamedPadding, PaddingLike, as_window, split_padding

_AUTO_PADS: dict[str, NamedPadding] = {
    "SAME_UPPER": "same",
    "SAME_LOWER": "same_lower",
    "VALID": "valid",
}


def padding_of(auto_pad: str, pads: list[int] | None) -> PaddingLike | NamedPadding:
    if auto_pad not in ("NOTSET", ""):
        return _AUTO_PADS[auto_pad]
    return before_and_after(pads) if pads else 0


@operator("Conv")
def conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: list[int] | None = None,
    group: int = 1,
    kernel_shape: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Tensor:
    padding = padding_of(auto_pad, pads)
    return nn.conv(
        x, weight, bias, stride=strides or 1, padding=padding, dilation=dilations or 1, groups=group
    )


@operator("ConvTranspose")
def conv_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: list[int] | None = None,
    group: int = 1,
    kernel_shape: list[int] | None = None,
    output_padding: list[int] | None = None,
    output_shape: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Tensor:
    spatial = x.shape[2:]
    explicit = padding_of("NOTSET", pads if auto_pad == "NOTSET" else None)
    window = as_window(spatial, weight.shape[2:], strides or 1, dilations or 1, explicit)
    padding, extra = list(window.padding), list(output_padding or [0] * len(spatial))
    if output_shape or auto_pad.startswith("SAME"):
        for axis, (extent, step) in enumerate(zip(spatial, window.stride, strict=True)):
            wanted = output_shape[axis - len(spatial)] if output_shape else extent * step
            excess = (extent - 1) * step + window.span[axis] + extra[axis] - wanted
            padding[axis] = split_padding(max(excess, 0), more_before=auto_pad != "SAME_UPPER")
            extra[axis] += max(-excess, 0)
    return nn.conv_transpose(
        x,
        weight,
        bias,
        stride=window.stride,
        padding=padding,
        output_padding=extra,
        dilation=window.dilation,
        groups=group,
    )


def _pool(
    layer: Callable[..., Tensor],
    x: Tensor,
    *,
    kernel_shape: list[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: list[int] | None = None,
    pads: list[int] | None = None,
    storage_order: int = 0,
    strides: list[int] | None = None,
    outputs: int,
) -> list[Tensor]:
    placement = strides or 1, dilations or 1, padding_of(auto_pad, pads)
    window = as_window(x.shape[2:], kernel_shape, *placement)
    pooled = layer(
        x,
        window.size,
        stride=window.stride,
        padding=window.padding,
        dilation=window.dilation,
        ceil_mode=bool(ceil_mode),
        **({"count_padding": True} if count_include_pad else {}),
    )
    return [pooled, _positions(x, pooled, window, storage_order)] if outputs > 1 else [pooled]


def _positions(x: Tensor, maxima: Tensor, window: Window, column_major: int) -> Tensor:
    """Where in the flattened input each window has its first maximum."""
    spatial, extents = x.shape[2:], maxima.shape[2:]
    in_plane = np.arange(math.prod(spatial)).reshape(spatial, order="F" if column_major else "C")
    ample = [
        (before, after + step)
        for (before, after), step in zip(window.padding, window.stride, strict=True)
    ]
    values, places = nn.pad(x, [0, 0, *ample]), nn.pad(in_plane, ample, value=-1)
    found = as_tensor(0)
    for cell in reversed(list(window.cells(extents))):
        is_maximum = nn.equal(values[..., *cell], maxima) & (places[cell] >= 0)
        found = nn.where(is_maximum, places[cell], found)
    planes = np.arange(math.prod(x.shape[:2])).reshape(*x.shape[:2], *[1] * len(spatial))
    return found + planes * in_plane.size


operator("MaxPool")(partial(_pool, nn.max_pool))
operator("AveragePool")(partial(_pool, nn.avg_pool))
