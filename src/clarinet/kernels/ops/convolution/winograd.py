"""Winograd's convolution: 3x3 windows with a quarter to a half of the multiplications.

The image is cut into overlapping patches. Patches and filters are transformed so that convolving
them is multiplying them cell by cell, which over the channels is one matrix product for each cell.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyfromroots

from clarinet.ir.index_map import Span
from clarinet.ir.limits import MOST_ELEMENTS
from clarinet.ir.primitives import Convolution, MatMul, Primitive
from clarinet.ir.tensor import apply
from clarinet.ir.types import FLOAT32, Array, Shape, TensorType, ceil_div, compute_type
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.layout import FLOATS_IN_A_LINE
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.gemm.problem import Gemm
from clarinet.kernels.ops.window.sliding import declare_window
from clarinet.symbolic import Extent, typical

# Where the polynomials are evaluated, by the outputs along a side of a tile. These lose about a
# third as much to rounding as the usual 1 and 2.
_POINTS = {2: (0, 1, -1), 4: (0, 0.625, -0.625, 1.5, -1.5)}
# In multiply-adds: transforming one cell of one channel, and fetching one weight from memory.
_CELL_COST, _WEIGHT_COST = 28, 14
# Cells that stay in a core's cache take half as long.
_CACHED_CELLS = 96 << 10
_FEWEST_CHANNELS = 8


class Transforms(NamedTuple):
    """Along one axis, the correlation is ``outputs @ (filters @ filter * (patches @ patch))``."""

    patches: Array
    filters: Array
    outputs: Array


@functools.cache
def transforms(tile: int) -> Transforms:
    """Toom and Cook's multiplication of polynomials, transposed. The last point is infinity."""
    points = np.array(_POINTS[tile], float)
    others = [np.delete(points, i) for i in range(len(points))]
    patches = [*(np.append(polyfromroots(rest), 0) for rest in others), polyfromroots(points)]
    divisors = [*(np.prod(x - rest) for x, rest in zip(points, others, strict=True)), 1]

    def powers(count: int) -> Array:
        return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])

    return Transforms(np.array(patches), powers(3) / np.array(divisors)[:, None], powers(tile).T)


@dataclass(frozen=True)
class _TransformedFilters(Primitive):
    """From (filters, 3, 3, channels) to (cells, channels, filters)."""

    tile: int

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        filters, _, _, channels = inputs[0].shape
        return [TensorType(((self.tile + 2) ** 2, channels, filters), FLOAT32)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        filters, _, _, channels = inputs[0].shape
        along_both = np.kron(*[transforms(self.tile).filters] * 2).astype(FLOAT32)
        by_cell = inputs[0].transpose(1, 2, 3, 0).reshape(9, -1)
        return [(along_both @ by_cell).reshape(-1, channels, filters)]


def tiles(
    emitter: Emitter, convolution: Convolution, weights: Operand, result: Result
) -> list[int]:
    """The outputs along a side of a tile, the most promising first; 0 is direct convolution."""
    window = convolution.window
    if (
        emitter.profile.schedule != "registers"
        or (window.size, window.stride, window.dilation) != ((3, 3), (1, 1), (1, 1))
        or convolution.groups != 1
        or not weights.is_constant
        or compute_type(weights.dtype) != FLOAT32
        or min(weights.shape[0], weights.shape[-1]) < _FEWEST_CHANNELS
    ):
        return [0]
    shape, channels = tuple(map(typical, result.shape)), weights.shape[-1]
    images, height, width, filters = shape

    def count(tile: int) -> int:
        return images * ceil_div(height, tile) * ceil_div(width, tile)

    fitting = [x for x in _POINTS if has_room(emitter, x, shape, channels)]
    if not emitter.profile.runs_items_in_turn:  # Where it has not been measured, the tuner decides.
        return [0, *fitting]

    def cost(tile: int) -> float:
        if not tile:
            return 9 * channels * filters * (images * height * width + _WEIGHT_COST)
        products = (tile + 2) ** 2 * channels * filters * (count(tile) + _WEIGHT_COST)
        cells = (tile + 2) ** 2 * count(tile) * (channels + filters)
        return products + cells * (_CELL_COST / 2 if cells <= _CACHED_CELLS else _CELL_COST)

    return sorted([0, *fitting], key=cost)


def has_room(emitter: Emitter, tile: int, shape: Shape, channels: int) -> bool:
    """For an output of `shape`. The transformed tiles are up to four times as large as that."""
    images, height, width, filters = shape
    count = images * ceil_div(height, tile) * ceil_div(width, tile)
    room = min(emitter.profile.max_allocation // FLOAT32.itemsize, MOST_ELEMENTS)
    return (tile + 2) ** 2 * (count * max(channels, filters) + FLOATS_IN_A_LINE) <= room


def _cells(emitter: Emitter, cells: int, patches: Extent, channels: Extent) -> Operand:
    """A matrix for each cell. On a CPU they lie a line further apart than they have to.

    A transform touches all in turn, and a round distance would put them in one set of the cache.
    """
    size, gap = patches * channels, FLOATS_IN_A_LINE * emitter.profile.runs_items_in_turn
    spaced = Operand.fresh((cells, size + gap), FLOAT32)
    return spaced.sliced([Span(cells), Span(size)]).reshaped(cells, patches, channels)


def emit_winograd(
    emitter: Emitter,
    convolution: Convolution,
    inputs: Sequence[Operand],
    result: Result,
    tile: int,
    multiply: Callable[[Emitter, Gemm], None],
) -> None:
    x, weights = inputs[0], inputs[1].as_constant()
    assert weights is not None
    images, height, width, filters = result.shape
    down, across, side = ceil_div(height, tile), ceil_div(width, tile), tile + 2
    count = images * down * across
    patches, products = (_cells(emitter, side**2, count, n) for n in (x.shape[-1], filters))

    def transform(template: str, cells: Operand, matrix: Array, kernel: KernelBuilder) -> None:
        kernel.launch(
            template,
            kernel.grid(
                ("image", images, 1),
                ("down", down, 1),
                ("across", across, 1),
                ("channel", cells.shape[-1], vector_for(cells)),
            ),
            emitter.profile.tile_group_size,
            matrix=tuple(map(tuple, matrix.tolist())),
            tile=tile,
        )

    def vector_for(cells: Operand) -> int:
        return emitter.line_width(cells.shape[-1])

    def by_patch(cells: Operand) -> Operand:
        return cells.reshaped(side**2, images, down, across, cells.shape[-1])

    kernel = KernelBuilder(emitter)
    kernel.input("x", x, vector_for(patches))
    kernel.output(Result.plain(by_patch(patches)), vector_for(patches))
    declare_window(kernel, convolution.window, x.shape[1:-1])
    transform("ops/convolution/winograd_patches.cl", patches, transforms(tile).patches, kernel)

    transformed = Operand.constant(apply(_TransformedFilters(tile), weights))
    multiply(emitter, Gemm.of_matmul(MatMul(), patches, transformed, Result.plain(products)))

    kernel = KernelBuilder(emitter, may_merge=True)
    kernel.input("products", by_patch(products), vector_for(products))
    kernel.input("x", x)
    by_tap = Operand.constant(weights.reshape(filters, 9, -1).transpose(1, 2, 0))
    kernel.input("weights", by_tap, vector_for(products))
    kernel.output(result, vector_for(products))
    declare_window(kernel, convolution.window, x.shape[1:-1])
    kernel.extent("channels", x.shape[-1])
    kernel.extents("outputs", (height, width))
    transform("ops/convolution/winograd_outputs.cl", products, transforms(tile).outputs, kernel)
