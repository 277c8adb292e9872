"""Kernels that slide a window over each channel by itself: pooling and depthwise convolution."""

import math
from collections import defaultdict
from collections.abc import Sequence

from clarinet.ir.index_map import IndexMap
from clarinet.ir.primitives import Convolution, Pool, Window
from clarinet.ir.primitives.reduction import neutral_element
from clarinet.ir.types import DType, Shape
from clarinet.kernels import printing
from clarinet.kernels.builder import Emitter, KernelBuilder
from clarinet.kernels.movement import with_contiguous_rows
from clarinet.kernels.operands import Operand, Result
from clarinet.kernels.packing import pack_columns

# The depthwise kernel unrolls the window's last axis.
_WIDEST_DEPTHWISE_WINDOW = 32
_DEPTHWISE_TILES = (4, 2, 7, 1)


def declare_window(kernel: KernelBuilder, window: Window, spatial: Shape) -> None:
    """Declare the extents that the macros in windows.cl use."""
    kernel.extents("extent", spatial)
    kernel.extents("before", [before for before, _ in window.padding])


def emit_pool(emitter: Emitter, pool: Pool, inputs: Sequence[Operand], result: Result) -> None:
    (x,) = inputs
    kernel = KernelBuilder(emitter, rows_are_fixed=True)
    items = _slide(emitter, kernel, pool.window, x, result, 1, pool.sum_type)
    kernel.launch(
        "pool",
        items,
        window=pool.window,
        kind=pool.kind,
        counted=pool.counted_padding,
        lowest=printing.number(neutral_element("max", x.dtype), x.dtype),
    )


def is_depthwise(convolution: Convolution, channels: int) -> bool:
    return (
        convolution.groups == channels > 1
        and convolution.window.size[-1] <= _WIDEST_DEPTHWISE_WINDOW
    )


def emit_depthwise(
    emitter: Emitter, convolution: Convolution, inputs: Sequence[Operand], result: Result
) -> None:
    x, weights = with_contiguous_rows(emitter, inputs[0]), inputs[1]
    window, filters = convolution.window, result.shape[-1]
    # With several filters for each channel, the input repeats its channels to match.
    repeated = IndexMap.dense((*x.shape, 1)).broadcast((*x.shape, filters // x.shape[-1]))
    x = x.through(repeated).reshaped(*x.shape[:-1], filters)
    width = emitter.vector_width(filters, is_fixed=True)
    by_cell = weights.reshaped(1, filters, math.prod(window.size)).transposed(0, 2, 1)
    packed = pack_columns(emitter, by_cell, width)

    # Which outputs of a tile each input along the last axis feeds, and through which cells.
    tile = min(emitter.choose("pixels in an item", _DEPTHWISE_TILES), result.shape[-2])
    feeds = defaultdict(list)
    for output in range(tile):
        for cell in range(window.size[-1]):
            feeds[output * window.stride[-1] + cell * window.dilation[-1]].append((output, cell))

    kernel = KernelBuilder(emitter, rows_are_fixed=True)
    kernel.input(
        "weights", packed.reshaped(*window.size, packed.shape[-1]), width, convolution.sum_type
    )
    kernel.extent("row_length", result.shape[-2])
    items = _slide(emitter, kernel, window, x, result, tile, convolution.sum_type)
    kernel.launch(
        "depthwise",
        items,
        window=window,
        fill=convolution.fill,
        tile=tile,
        feeds=tuple((distance, tuple(feeds[distance])) for distance in sorted(feeds)),
    )


def _slide(
    emitter: Emitter,
    kernel: KernelBuilder,
    window: Window,
    x: Operand,
    result: Result,
    tile: int,
    sum_type: DType | None,
) -> int:
    """One work-item for a vector of channels of `tile` neighbouring outputs."""
    images, *extents, channels = result.shape
    width = emitter.vector_width(channels, is_fixed=True)
    kernel.input("x", x, width, sum_type)
    kernel.output(result, width)
    declare_window(kernel, window, x.shape[1:-1])
    steps = [*[1] * (len(extents) - 1), tile]
    pixels = [(f"o{axis}", extent, steps[axis]) for axis, extent in enumerate(extents)]
    return kernel.grid(("image", images, 1), *pixels, ("channel", channels, width))
