"""Pooling over any number of spatial axes."""

from dataclasses import replace

from clarinet.ir.primitives import Pool, Window
from clarinet.ir.tensor import (
    Tensor,
    TensorLike,
    annotate,
    apply,
    as_tensor,
    broadcast,
    shared_quantization,
)
from clarinet.ir.types import BOOL, UINT8, Shape, ceil_div, compute_type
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
from clarinet.nn.elementwise import sqrt, where
from clarinet.nn.movement import stored_as
from clarinet.nn.reductions import mean
from clarinet.symbolic import indicator, maximum, minimum, surely_at_most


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
    Padding supplies no value, and a window that sees nothing else gives zero.
    """
    x = to_channels_last(as_tensor(x), layout)
    window = as_window(x.extents[1:-1], size, size if stride is None else stride, dilation, padding)
    whole = overhanging(window, x.extents[1:-1]) if ceil_mode else window
    numbers = x.astype(UINT8) if x.dtype == BOOL else x
    pooled = apply(Pool("max", whole, as_padding(0, x.ndim - 2)), numbers)
    if whole.is_padded and _may_miss_input(window, x.extents[1:-1]):
        ones = broadcast(as_tensor(1, UINT8), (1, *x.extents[1:-1], 1))
        sees_input = apply(Pool("max", whole, as_padding(0, x.ndim - 2)), ones) > 0
        pooled = where(sees_input, pooled, stored_as(0, x))
    return from_channels_last(annotate(pooled.astype(x.dtype), shared_quantization(x)), layout)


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
    window = as_window(x.extents[1:-1], size, size if stride is None else stride, dilation, padding)
    whole = overhanging(window, x.extents[1:-1]) if ceil_mode else window
    pairs = zip(window.padding, whole.padding, strict=True)
    counted = [tuple(map(minimum, *sides)) for sides in pairs] if count_padding else 0
    return from_channels_last(
        apply(Pool("mean", whole, as_padding(counted, x.ndim - 2)), x), layout
    )


def l2_pool(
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
    """The root of each window's mean square, with the options of `avg_pool`."""
    x = as_float(x)
    means = avg_pool(
        x.astype(compute_type(x.dtype)) ** 2,
        size,
        stride=stride,
        padding=padding,
        dilation=dilation,
        ceil_mode=ceil_mode,
        count_padding=count_padding,
        layout=layout,
    )
    return sqrt(means).astype(x.dtype)


def global_avg_pool(
    x: TensorLike, *, keepdims: bool = False, layout: Layout = "channels_first"
) -> Tensor:
    """The mean of each channel over all spatial axes."""
    x = to_channels_last(as_float(x), layout)
    return from_channels_last(mean(x, range(1, x.ndim - 1), keepdims=keepdims), layout)


def overhanging(window: Window, spatial: Shape) -> Window:
    """`window` with the padding that rounds the number of outputs up."""
    padding = []
    for extent, span, stride, (before, after) in zip(
        spatial, window.span, window.stride, window.padding, strict=True
    ):
        last_start = ceil_div(before + extent + after - span, stride) * stride
        last_start -= stride * indicator(last_start + 1 - before - extent)
        padding.append((before, maximum(last_start + span - before - extent, 0)))
    return replace(window, padding=tuple(padding))


def _may_miss_input(window: Window, spatial: Shape) -> bool:
    """Whether a window may lie wholly in the padding, or have the input in a gap."""
    return not all(
        surely_at_most(gap, extent) and all(surely_at_most(n, span - 1) for n in sides)
        for extent, gap, span, sides in zip(
            spatial, window.dilation, window.span, window.padding, strict=True
        )
    )
