"""A depthwise convolution and the pointwise one after it, in one kernel.

It multiplies more slowly than a GEMM does, so it is for layers whose time goes on being launched.
"""

from typing import NamedTuple

from clarinet.ir.types import ceil_div
from clarinet.kernels.codegen import printing
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.ops.convolution.depthwise import by_tap
from clarinet.kernels.ops.gemm.packing import pack_columns
from clarinet.kernels.ops.gemm.problem import Gemm
from clarinet.kernels.ops.part import Part
from clarinet.kernels.ops.window.sliding import declare_window
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import Extent, typical

GROUP_SIZE = 256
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
        return 4 * (self.pixels * channels + GROUP_SIZE * _PIXELS_IN_AN_ITEM * 4)


TILES = tuple(Tile(pixels, columns) for pixels in (4, 8, 16, 32, 64) for columns in (16, 32))


def try_separable_local(emitter: Emitter, first: Part, second: Part) -> bool:
    depthwise, (x, filters) = first.primitive, first.inputs
    gemm = Gemm.of_convolution(second.primitive, second.inputs[0], second.inputs[1], second.result)
    tile = emitter.choose("separable tile", _candidates(emitter.profile, gemm))
    if tile is None:
        return False
    window, rows, channels = depthwise.window, gemm.rows, gemm.channels
    filters = by_tap(emitter, window, filters, channels)
    weights = pack_columns(emitter, gemm.weights, tile.columns)

    kernel = KernelBuilder(emitter)
    kernel.input("x", x, 4, depthwise.sum_type)
    kernel.input("filters", filters, 4, depthwise.sum_type)
    kernel.epilogue("between", first.result.reshaped(rows, channels), 4)
    kernel.input("weights", weights, 4, gemm.sum_type)
    kernel.output(second.result.reshaped(rows, gemm.columns), 4)
    sliding = declare_window(kernel, window, x.shape[1:-1])
    kernel.extents("outputs", first.result.shape[1:-1])
    kernel.extent("rows", rows)
    across = ceil_div(gemm.columns, tile.columns)
    kernel.launch(
        "ops/convolution/separable_local.cl",
        ceil_div(rows, tile.pixels) * across * GROUP_SIZE,
        GROUP_SIZE,
        window=sliding,
        fill=printing.number(depthwise.fill, x.dtype),
        tile=tile,
        channels=channels,
        columns=gemm.columns,
        tiles_across=across,
    )
    return True


def _candidates(profile: Profile, gemm: Gemm) -> list[Tile | None]:
    """None stands for two launches."""
    rows = typical(gemm.rows)

    def cost(tile: Tile) -> float:
        count = ceil_div(rows, tile.pixels) * ceil_div(gemm.columns, tile.columns)
        for_a_channel = tile.pixels * (tile.columns + _DEPTHWISE_COST) + _WEIGHT_COST * tile.columns
        waves = max(count / (_GROUPS_AT_ONCE * profile.compute_units), 1)
        return waves * (gemm.channels * for_a_channel + _GROUP_COST)

    fitting = (x for x in TILES if x.local_bytes(gemm.channels) <= profile.local_memory)
    tiles: list[Tile | None] = [*sorted(fitting, key=cost)]
    pays = is_launch_bound(profile, rows * gemm.columns * gemm.channels)
    return [*tiles, None] if pays else [None, *tiles]


def is_launch_bound(profile: Profile, products: Extent) -> bool:
    """Whether this kernel is the faster for a pointwise convolution of so many."""
    most = _PRODUCTS_IN_A_LAUNCH * profile.compute_units
    return profile.schedule == "local" and typical(products) <= most
