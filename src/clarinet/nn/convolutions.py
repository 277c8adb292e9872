"""Convolutions: plain, transposed, and with weights of their own at each position."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from clarinet.errors import ModelError
from clarinet.ir.primitives import Convolution, Padding, Window
from clarinet.ir.tensor import Tensor, TensorLike, annotate, apply, as_tensor, broadcast, raw
from clarinet.ir.types import INT32, Quantization, Shape, ceil_div, with_extent
from clarinet.nn.arguments import (
    Ints,
    Layout,
    NamedPadding,
    PaddingLike,
    as_padding,
    as_window,
    extents_per_axis,
    from_channels_last,
    per_axis,
    tap_positions,
    to_channels_last,
)
from clarinet.nn.blocks import depth_to_space
from clarinet.nn.factors import Sums, as_bias, as_factors, per_output, settled, sum_type
from clarinet.nn.integer.products import centered, conv_sums
from clarinet.nn.movement import broadcast_to, flatten, gather, moveaxis, pad
from clarinet.nn.products import matrix_sums
from clarinet.symbolic import maximum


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
    window = as_window(x.extents[1:-1], weight.extents[1:-1], stride, dilation, padding)
    x, weight = settled(x, range(x.ndim), weight, range(1, weight.ndim), bias)
    if x.quantization and weight.quantization:
        step, zero = x.quantization.parameters(x.ndim)
        steps, zeros = weight.quantization.parameters(weight.ndim)
        wide = sum_type(x, weight, math.prod(weight.extents[1:]))
        integers = conv_sums(x, zero, centered(weight, zeros), window, groups, sum_type=wide)
        sums = Sums(integers, step * steps.reshape(-1))
    else:
        sums = Sums(apply(Convolution(window, groups), x, weight))
    return from_channels_last(sums.plus(per_output(bias, weight.extents[0], x)), layout)


def locally_connected(
    x: TensorLike,
    weight: TensorLike,
    bias: TensorLike | None = None,
    *,
    stride: Ints = 1,
    padding: PaddingLike | NamedPadding = 0,
    dilation: Ints = 1,
    layout: Layout = "channels_first",
) -> Tensor:
    """A convolution in which each output position has its own weights and bias.

    `weight` is (*positions, filters, channels, *window), or for channels-last data
    (*positions, filters, *window, channels). `bias` is broadcast to (*positions, filters).
    """
    x, weight = as_factors(x, weight)
    x = to_channels_last(x, layout)
    rank, first = x.ndim - 2, x.ndim - 1  # The weights' summed axes start at `first`.
    if weight.ndim != 2 * rank + 2:
        raise ModelError(
            f"weights of shape {weight.extents} need {2 * rank + 2} axes for this input"
        )
    weight = moveaxis(weight, first if layout == "channels_first" else -1, -1)
    window = as_window(x.extents[1:-1], weight.extents[first:-1], stride, dilation, padding)
    positions = window.output_extents(x.extents[1:-1])
    if (*weight.extents[:rank], weight.extents[-1]) != (*positions, x.extents[-1]):
        raise ModelError(
            f"there are {positions} positions and {x.extents[-1]} channels, "
            f"but the weights expect {weight.extents[:rank]} and {weight.extents[-1]}"
        )
    x, weight = settled(x, range(x.ndim), weight, range(first, weight.ndim), bias)
    filters = annotate(flatten(raw(weight), first), weight.quantization)
    sums = matrix_sums(_patches(x, window), moveaxis(filters, -1, -2))
    if bias is not None:
        bias = broadcast_to(as_bias(bias, x), weight.extents[:first])[..., None, :]
    return from_channels_last(moveaxis(sums.plus(bias), -2, 0), layout)


def _patches(x: Tensor, window: Window) -> Tensor:
    """What the window sees of a channels-last input, as (*positions, batch, taps * channels)."""
    taps = tap_positions(window, x.extents[1:-1])
    indices = {
        axis: as_tensor(along.reshape(with_extent((1,) * x.ndim, axis, along.size)), INT32)
        for axis, along in enumerate(taps, start=1)
    }
    shape = (x.extents[0], *(along.size for along in taps), x.extents[-1])
    seen = gather(pad(x, [0, *window.padding, 0]), indices, shape)
    cut = seen.reshape(
        x.extents[0], *itertools.chain(*(along.shape for along in taps)), x.extents[-1]
    )
    positions, places = range(1, cut.ndim - 1, 2), range(2, cut.ndim - 1, 2)
    return flatten(cut.transpose(*positions, 0, *places, -1), x.ndim - 1)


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

    x, weight = settled(x, range(x.ndim), weight, range(weight.ndim - 1), bias)
    scales = None
    if weight.quantization and weight.quantization.axis is not None:
        # The phases reorder the filters, so their scales come off now and go back on afterwards.
        steps, zeros = weight.quantization.parameters(weight.ndim)
        weight, scales = centered(weight, zeros), steps.reshape(-1)
    biases = per_output(bias, groups * weight.extents[-1], x)

    def convolve(phases: Tensor, margins: Padding) -> Tensor:
        if scales is not None:
            phases = annotate(phases, Quantization(np.resize(scales, phases.extents[0]), axis=0))
        repeated = None if biases is None else for_each_phase(biases, groups, phases.extents[0])
        return conv(x, phases, repeated, padding=margins, groups=groups, layout="channels_last")

    options = stride, padding, output_padding, dilation, groups
    return from_channels_last(transposed_by_phases(convolve, x, weight, *options), layout)


def for_each_phase(per_filter: Tensor, groups: int, channels: int) -> Tensor:
    """A value for each filter, repeated for the channels that `transposed_by_phases` convolves."""
    filters, phases = per_filter.numel // groups, channels // maximum(per_filter.numel, 1)
    return flatten(broadcast(per_filter.reshape(groups, 1, filters), (groups, phases, filters)))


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
    if groups < 1 or weight.extents[0] != x.extents[-1] or weight.extents[0] % groups:
        raise ModelError(
            f"the input has {x.extents[-1]} channels, but the weights expect {weight.extents[0]} "
            f"in {groups} groups"
        )
    weight = _dilated(weight, per_axis("dilation", dilation, rank))
    phases = _phase_filters(weight, strides, groups)

    # Output pixels that are equal modulo the stride form a plain convolution each, with no zeros
    # to multiply. All phases are computed as channels of one, and then interleaved.
    margins, crops = [], []
    extras = extents_per_axis("output_padding", output_padding, rank, least=0)
    for axis, (before, after) in enumerate(as_padding(padding, rank)):
        extent, step, taps = x.extents[axis + 1], strides[axis], phases.extents[axis + 1]
        end = (extent - 1) * step + weight.extents[axis + 1] + extras[axis] - after
        if end <= before:
            raise ModelError(f"padding of {padding} crops away the whole result")
        margins.append((taps - 1, maximum(ceil_div(end, step) - extent, 0)))
        crops.append(slice(before, end))
    sums = convolve(phases, tuple(margins))
    by_group = sums.reshape(*sums.extents[:-1], groups, math.prod(strides), weight.extents[-1])
    by_phase = moveaxis(by_group, -3, -2)
    return depth_to_space(by_phase.reshape(sums.extents), strides, layout="channels_last")[
        :, *crops
    ]


def _dilated(weight: Tensor, dilation: Shape) -> Tensor:
    """Channels-last weights with zeros in the window's gaps."""
    for axis, gap in enumerate(dilation, start=1):
        last = moveaxis(weight, axis, -1)
        spaced = pad(last[..., None], [*[0] * last.ndim, (0, gap - 1)])
        span = (last.extents[-1] - 1) * gap + 1
        weight = moveaxis(flatten(spaced, -2)[..., :span], -1, axis)
    return weight


def _phase_filters(weight: Tensor, strides: Shape, groups: int) -> Tensor:
    """Filters ordered (group, *phase, filter), each with the taps that reach its phase, flipped."""
    channels, *size, filters = weight.extents
    rank = len(size)
    whole = pad(weight, [0, *((0, -n % step) for n, step in zip(size, strides, strict=True)), 0])
    taps = [ceil_div(n, step) for n, step in zip(size, strides, strict=True)]
    pairs = [n for pair in zip(taps, strides, strict=True) for n in pair]
    split = whole.reshape(groups, channels // groups, *pairs, filters)
    tap_axes, phase_axes = range(2, 2 + 2 * rank, 2), range(3, 3 + 2 * rank, 2)
    ordered = split.transpose(0, *phase_axes, -1, *tap_axes, 1)
    stacked = ordered.reshape(groups * math.prod(strides) * filters, *taps, channels // groups)
    return stacked[:, *[slice(None, None, -1)] * rank]


def _channels_last_operands(x: TensorLike, weight: TensorLike, layout: Layout) -> list[Tensor]:
    x, weight = as_factors(x, weight)
    if x.ndim != weight.ndim:
        raise ModelError(
            f"an input of shape {x.extents} does not go with weights of shape {weight.extents}: "
            "both need the same number of axes, the input's first being the batch"
        )
    return [to_channels_last(tensor, layout) for tensor in (x, weight)]
