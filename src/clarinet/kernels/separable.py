"""A depthwise convolution and the pointwise one after it, in one kernel.

It multiplies more slowly than a GEMM does, so it is for layers whose time goes on being launched.
"""

import math
from typing import NamedTuple

from clarinet.ir.node import Node
from clarinet.ir.primitives import Convolution, producer_of
from clarinet.ir.types import ceil_div, compute_type
from clarinet.kernels import printing
from clarinet.kernels.builder import Emitter, KernelBuilder
from clarinet.kernels.gemm.problem import Gemm
from clarinet.kernels.packing import pack_columns
from clarinet.kernels.profile import Profile
from clarinet.kernels.units import Part
from clarinet.kernels.window import declare_window

_GROUP_SIZE = 256
_PIXELS_IN_AN_ITEM = 4
# What a compute unit multiplies in this kernel while it would otherwise wait for a second launch.
_PRODUCTS_IN_A_LAUNCH = 250_000
# In products: one depthwise output, loading one weight, and a work-group's start and end.
_DEPTHWISE_COST, _WEIGHT_COST, _GROUP_COST = 64, 8, 40_000
_GROUPS_AT_ONCE = 3


class Tile(NamedTuple):
    pixels: int
    columns: int

    def __str__(self) -> str:
        return f"{self.pixels}x{self.columns}"

    def local_bytes(self, channels: int) -> int:
        return 4 * (self.pixels * channels + _GROUP_SIZE * _PIXELS_IN_AN_ITEM * 4)


TILES = tuple(Tile(pixels, columns) for pixels in (4, 8, 16, 32, 64) for columns in (16, 32))


def fits(profile: Profile, first: Node, second: Node) -> bool:
    depthwise, pointwise = producer_of(first.primitive), producer_of(second.primitive)
    if not isinstance(depthwise, Convolution) or not isinstance(pointwise, Convolution):
        return False
    channels, window = first.inputs[0].shape[-1], pointwise.window
    sum_types = (
        depthwise.sum_type or first.inputs[0].dtype,
        pointwise.sum_type or first.outputs[0].dtype,
    )
    return (
        profile.team_size > 1
        and profile.max_group_size >= _GROUP_SIZE
        and depthwise.groups == channels == first.outputs[0].shape[-1]
        and channels % 4 == 0
        and math.prod(window.size + window.stride) == pointwise.groups == 1
        and not window.is_padded
        and all(compute_type(x).itemsize == 4 for x in sum_types)
    )


def try_to_emit(emitter: Emitter, first: Part, second: Part) -> bool:
    depthwise, (x, filters) = first.primitive, first.inputs
    gemm = Gemm.of_convolution(second.primitive, second.inputs[0], second.inputs[1], second.result)
    tile = emitter.choose("separable tile", _candidates(emitter.profile, gemm))
    if tile is None:
        return False
    window, rows, channels = depthwise.window, gemm.rows, gemm.channels
    by_cell = filters.reshaped(1, channels, math.prod(window.size)).transposed(0, 2, 1)
    filters = pack_columns(emitter, by_cell, channels).reshaped(*window.size, channels)
    weights = pack_columns(emitter, gemm.weights, tile.columns)

    kernel = KernelBuilder(emitter, rows_are_fixed=True)
    kernel.input("x", x, 4, depthwise.sum_type)
    kernel.input("filters", filters, 4, depthwise.sum_type)
    kernel.epilogue("between", first.result.reshaped(rows, channels), 4)
    kernel.input("weights", weights, 4, gemm.sum_type)
    kernel.output(second.result.reshaped(rows, gemm.columns), 4)
    declare_window(kernel, window, x.shape[1:-1])
    kernel.extents("outputs", first.result.shape[1:-1])
    kernel.extent("rows", rows)
    across = ceil_div(gemm.columns, tile.columns)
    kernel.launch(
        "separable",
        ceil_div(rows, tile.pixels) * across * _GROUP_SIZE,
        _GROUP_SIZE,
        window=window,
        fill=printing.number(depthwise.fill, x.dtype),
        tile=tile,
        channels=channels,
        columns=gemm.columns,
        tiles_across=across,
    )
    return True


def _candidates(profile: Profile, gemm: Gemm) -> list[Tile | None]:
    """None stands for two launches."""

    def cost(tile: Tile) -> float:
        count = ceil_div(gemm.rows, tile.pixels) * ceil_div(gemm.columns, tile.columns)
        for_a_channel = tile.pixels * (tile.columns + _DEPTHWISE_COST) + _WEIGHT_COST * tile.columns
        waves = max(count / (_GROUPS_AT_ONCE * profile.compute_units), 1)
        return waves * (gemm.channels * for_a_channel + _GROUP_COST)

    fitting = (x for x in TILES if x.local_bytes(gemm.channels) <= profile.local_memory)
    tiles: list[Tile | None] = [*sorted(fitting, key=cost)]
    products = gemm.rows * gemm.columns * gemm.channels
    pays = profile.schedule == "local" and products <= _PRODUCTS_IN_A_LAUNCH * profile.compute_units
    return [*tiles, None] if pays else [None, *tiles]
