"""Pooling over any number of spatial axes."""

from dataclasses import replace

from clarinet.ir.primitives import Pool, Window
from clarinet.ir.tensor import Tensor, TensorLike, annotate, apply, as_tensor, shared_quantization
from clarinet.ir.types import BOOL, UINT8, Shape, ceil_div
from clarinet.nn.arguments import (
    Ints,
    Layout,
    NamedPadding,
    PaddingLike,
    as_float,
    as_padding,
    as_window,
    from_channels_last,
    to_channels_last,
)
from clarinet.nn.reductions import mean


def max_pool(
    x: TensorLike,
    size: Ints,
    *,
    stride: Ints | None = None,
    padding: PaddingLike | NamedPadding = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    layout: Layout = "channels_first",
) -> Tensor:
    """The largest element of each window. The stride defaults to the window's size.

    With `ceil_mode`, a last window may hang over the end, as long as it starts inside the input.
    """
    x = to_channels_last(as_tensor(x), layout)
    window = as_window(x.shape[1:-1], size, size if stride is None else stride, dilation, padding)
    whole = _overhanging(window, x.shape[1:-1]) if ceil_mode else window
    numbers = x.astype(UINT8) if x.dtype == BOOL else x
    pooled = apply(Pool("max", whole, window.padding), numbers).astype(x.dtype)
    return from_channels_last(annotate(pooled, shared_quantization(x)), layout)


def avg_pool(
    x: TensorLike,
    size: Ints,
    *,
    stride: Ints | None = None,
    padding: PaddingLike | NamedPadding = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    count_padding: bool = False,
    layout: Layout = "channels_first",
) -> Tensor:
    """The mean of each window, placed as in `max_pool`. Padding counts as zeros if asked."""
    x = to_channels_last(as_float(x), layout)
    window = as_window(x.shape[1:-1], size, size if stride is None else stride, dilation, padding)
    whole = _overhanging(window, x.shape[1:-1]) if ceil_mode else window
    counted = window.padding if count_padding else as_padding(0, x.ndim - 2)
    return from_channels_last(apply(Pool("mean", whole, counted), x), layout)


def global_avg_pool(
    x: TensorLike, *, keepdims: bool = False, layout: Layout = "channels_first"
) -> Tensor:
    """The mean of each channel over all spatial axes."""
    x = to_channels_last(as_float(x), layout)
    return from_channels_last(mean(x, range(1, x.ndim - 1), keepdims=keepdims), layout)


def _overhanging(window: Window, spatial: Shape) -> Window:
    """`window` with the further padding that rounds the number of outputs up."""
    padding = []
    for extent, span, stride, (before, after) in zip(
        spatial, window.span, window.stride, window.padding, strict=True
    ):
        last_start = ceil_div(before + extent + after - span, stride) * stride
        if last_start < before + extent:
            after = last_start + span - before - extent
        padding.append((before, after))
    return replace(window, padding=tuple(padding))
