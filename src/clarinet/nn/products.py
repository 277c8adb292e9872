"""Convolutions and matrix products."""

import math
from collections.abc import Callable

from clarinet.errors import ModelError
from clarinet.ir.primitives import Convolution, MatMul, Padding
from clarinet.ir.shapes import broadcast_shapes
from clarinet.ir.tensor import Tensor, TensorLike, apply, as_tensor, broadcast, common_type
from clarinet.ir.types import Shape, ceil_div
from clarinet.nn.arguments import (
    Ints,
    Layout,
    NamedPadding,
    PaddingLike,
    as_float,
    as_padding,
    as_window,
    from_channels_last,
    per_axis,
    to_channels_last,
)
from clarinet.nn.movement import depth_to_space, moveaxis, pad


def matmul(a: TensorLike, b: TensorLike) -> Tensor:
    """The matrix product, with NumPy's rules for vectors and batches."""
    dtype = common_type([a, b])
    return multiply_matrices(MatMul(), as_tensor(a, dtype), as_tensor(b, dtype))


def multiply_matrices(primitive: MatMul, a: Tensor, b: Tensor) -> Tensor:
    if not a.ndim or not b.ndim or a.dtype.kind == "b":
        raise ModelError(f"a matrix product needs vectors or matrices of numbers, not {a} and {b}")
    if a.ndim == 1:
        row = multiply_matrices(primitive, a[None], b)
        return row[..., 0, :] if b.ndim > 1 else row[0]
    if b.ndim == 1:
        return multiply_matrices(primitive, a, b[:, None])[..., 0]
    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return apply(primitive, *(broadcast(x, batch + x.shape[-2:]) for x in (a, b)))


def linear(x: TensorLike, weight: TensorLike, bias: TensorLike | None = None) -> Tensor:
    """A fully connected layer over the last axis; `weight` is (outputs, inputs)."""
    x = as_float(x)
    return _add_bias(matmul(x, as_tensor(weight, x.dtype).transpose()), bias)


def conv(
    x: TensorLike,
    weight: TensorLike,
    bias: TensorLike | None = None,
    *,
    stride: Ints = 1,
    padding: PaddingLike | NamedPadding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    layout: Layout = "channels_first",
) -> Tensor:
    """A convolution over any number of spatial axes; depthwise if `groups` is the channel count.

    `weight` is (filters, channels / groups, *window), or for channels-last data
    (filters, *window, channels / groups).
    """
    x, weight = _channels_last_operands(x, weight, layout)
    window = as_window(x.shape[1:-1], weight.shape[1:-1], stride, dilation, padding)
    sums = apply(Convolution(window, groups), x, weight)
    return from_channels_last(_add_bias(sums, bias), layout)


def conv_transpose(
    x: TensorLike,
    weight: TensorLike,
    bias: TensorLike | None = None,
    *,
    stride: Ints = 1,
    padding: PaddingLike = 0,
    output_padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
    layout: Layout = "channels_first",
) -> Tensor:
    """A transposed convolution. `padding` crops the result and `output_padding` extends its end.

    `weight` is (channels, filters / groups, *window), or for channels-last data
    (channels, *window, filters / groups): that of the convolution which it is the transpose of.
    """
    x, weight = _channels_last_operands(x, weight, layout)

    def convolve(phases: Tensor, margins: Padding) -> Tensor:
        repeated = None if bias is None else for_each_phase(as_tensor(bias), groups, len(phases))
        return conv(x, phases, repeated, padding=margins, groups=groups, layout="channels_last")

    options = stride, padding, output_padding, dilation, groups
    return from_channels_last(transposed_by_phases(convolve, x, weight, *options), layout)


def for_each_phase(per_filter: Tensor, groups: int, channels: int) -> Tensor:
    """A value for each filter, repeated for the channels that `transposed_by_phases` convolves."""
    by_group = per_filter.reshape(groups, 1, -1)
    return broadcast(by_group, (groups, channels // per_filter.size, by_group.shape[-1])).reshape(
        -1
    )


def transposed_by_phases(
    convolve: Callable[[Tensor, Padding], Tensor],
    x: Tensor,
    weight: Tensor,
    stride: Ints,
    padding: PaddingLike,
    output_padding: Ints,
    dilation: Ints,
    groups: int,
) -> Tensor:
    """A channels-last transposed convolution, given how to convolve `x` with any filters."""
    rank = x.ndim - 2
    strides = per_axis("stride", stride, rank)
    if groups < 1 or len(weight) != x.shape[-1] or len(weight) % groups:
        raise ModelError(
            f"the input has {x.shape[-1]} channels, but the weights expect {len(weight)} "
            f"in {groups} groups"
        )
    weight = _dilated(weight, per_axis("dilation", dilation, rank))
    phases = _phase_filters(weight, strides, groups)

    # Output pixels that are equal modulo the stride form a plain convolution each, with no zeros
    # to multiply. All phases are computed as channels of one, and then interleaved.
    margins, crops = [], []
    extras = per_axis("output_padding", output_padding, rank, least=0)
    for axis, (before, after) in enumerate(as_padding(padding, rank)):
        extent, step, taps = x.shape[axis + 1], strides[axis], phases.shape[axis + 1]
        end = (extent - 1) * step + weight.shape[axis + 1] + extras[axis] - after
        if end <= before:
            raise ModelError(f"padding of {padding} crops away the whole result")
        margins.append((taps - 1, max(ceil_div(end, step) - extent, 0)))
        crops.append(slice(before, end))
    sums = convolve(phases, tuple(margins))
    by_phase = moveaxis(sums.reshape(*sums.shape[:-1], groups, math.prod(strides), -1), -3, -2)
    return depth_to_space(by_phase.reshape(sums.shape), strides, layout="channels_last")[:, *crops]


def _dilated(weight: Tensor, dilation: Shape) -> Tensor:
    """Channels-last weights with zeros in the window's gaps."""
    for axis, gap in enumerate(dilation, start=1):
        last = moveaxis(weight, axis, -1)
        spaced = pad(last[..., None], [*[0] * last.ndim, (0, gap - 1)])
        span = (last.shape[-1] - 1) * gap + 1
        weight = moveaxis(spaced.reshape(*last.shape[:-1], -1)[..., :span], -1, axis)
    return weight


def _phase_filters(weight: Tensor, strides: Shape, groups: int) -> Tensor:
    """Filters ordered (group, *phase, filter), each with the taps that reach its phase, flipped."""
    channels, *size, filters = weight.shape
    rank = len(size)
    whole = pad(weight, [0, *((0, -n % step) for n, step in zip(size, strides, strict=True)), 0])
    taps = [ceil_div(n, step) for n, step in zip(size, strides, strict=True)]
    pairs = [n for pair in zip(taps, strides, strict=True) for n in pair]
    split = whole.reshape(groups, channels // groups, *pairs, filters)
    tap_axes, phase_axes = range(2, 2 + 2 * rank, 2), range(3, 3 + 2 * rank, 2)
    ordered = split.transpose(0, *phase_axes, -1, *tap_axes, 1)
    return ordered.reshape(-1, *taps, channels // groups)[:, *[slice(None, None, -1)] * rank]


def _channels_last_operands(x: TensorLike, weight: TensorLike, layout: Layout) -> list[Tensor]:
    x = as_float(x)
    weight = as_tensor(weight, x.dtype)
    if x.ndim != weight.ndim:
        raise ModelError(
            f"an input of shape {x.shape} does not go with weights of shape {weight.shape}: "
            "both need the same number of axes, the input's first being the batch"
        )
    return [to_channels_last(tensor, layout) for tensor in (x, weight)]


def _add_bias(x: Tensor, bias: TensorLike | None) -> Tensor:
    if bias is None:
        return x
    bias = as_tensor(bias, x.dtype)
    if bias.size not in (1, x.shape[-1]):
        raise ModelError(f"a bias of shape {bias.shape} does not go with {x.shape[-1]} outputs")
    return x + bias.reshape(-1)
