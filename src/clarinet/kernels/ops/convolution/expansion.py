"""A pointwise convolution and the depthwise one after it, in one kernel.

That is the first half of an inverted residual block. The expanded tensor, which is by far its
largest, then exists only in local memory, at the price of computing each tile's halo again.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from clarinet.ir.primitives import Pad, Window
from clarinet.ir.types import FLOAT16, FLOAT32, INT8, ceil_div, round_up
from clarinet.kernels.codegen import printing
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.ops.convolution.depthwise import by_tap, equal_tile, feeds
from clarinet.kernels.ops.costs import BYTE_COST, cost_of_map
from clarinet.kernels.ops.gemm.packing import pack_columns
from clarinet.kernels.ops.gemm.tensor_cores.operands import widest_fetch
from clarinet.kernels.ops.movement.copies import padded_copy, with_contiguous_rows
from clarinet.kernels.ops.part import Part
from clarinet.kernels.ops.window.sliding import declare_window
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import Extent, typical

GROUP_SIZE, LANES, VECTORS = 256, 4, 8
CHANNELS, _TEAMS = LANES * VECTORS, GROUP_SIZE // VECTORS
_WARP, _DEPTH_OF_A_STEP, _ELEMENTS_OF_A_LANE = 32, 32, 8
_MOST_ROWS, _LONGEST_RUN, _MOST_CANDIDATES = (4, 8, 16), 8, 6
# What a squeeze needs besides.
_SPARE_LOCAL_BYTES = (GROUP_SIZE * LANES + CHANNELS) * FLOAT32.itemsize

# A rough model in simple operations, fitted to an H100. A product takes so many here and in a GEMM.
_PRODUCT_COSTS, _TENSOR_CORE_COSTS = (3, 2), (0.45, 0.1)
_STORE_COST, _TAP_COST, _LOAD_COST, _ITEM_COST = 4, 2.5, 12, 120


class Tile(NamedTuple):
    """A work-group's outputs. Each of its teams makes one run of pixels along a row."""

    rows: int
    runs: int
    run: int

    def __str__(self) -> str:
        return f"{self.rows}x{self.columns} in runs of {self.run}"

    @property
    def columns(self) -> int:
        return self.runs * self.run

    def halo(self, window: Window) -> tuple[int, ...]:
        """The rows and the columns of the inputs that it sees."""
        axes = zip((self.rows, self.columns), window.stride, window.span, strict=True)
        return tuple((n - 1) * stride + span for n, stride, span in axes)


def choose_expansion(emitter: Emitter, pointwise: Part, depthwise: Part) -> Tile | None:
    """None stands for two launches."""
    profile, x, window = emitter.profile, pointwise.inputs[0], depthwise.primitive.window
    images, rows, columns, channels = map(typical, depthwise.result.shape)
    depth, taps = x.shape[-1], math.prod(window.size)
    here, in_gemm = (
        _TENSOR_CORE_COSTS if _suits_tensor_cores(profile, pointwise) else _PRODUCT_COSTS
    )
    between, after = (cost_of_map(y.result.epilogue) + _STORE_COST for y in (pointwise, depthwise))

    def cost(tile: Tile) -> float:
        count = ceil_div(rows, tile.rows) * ceil_div(columns, tile.columns)
        count *= images * ceil_div(channels, CHANNELS)
        expanded = CHANNELS * round_up(math.prod(tile.halo(window)), _TEAMS)
        loads = taps + window.size[0] * len(feeds(window, tile.run))
        each = tile.run * LANES * (taps + after) + loads * _LOAD_COST
        group = expanded * (depth * here + between) + GROUP_SIZE * _ITEM_COST
        group += round_up(tile.rows * tile.runs * VECTORS, _WARP) * each
        return float(round_up(count, profile.compute_units) * group)

    tiles = sorted(_tiles(profile, window, rows, columns), key=cost)[:_MOST_CANDIDATES]
    stored = depth * in_gemm + between + 2 * x.dtype.itemsize * BYTE_COST
    each = math.prod(window.stride) * stored + taps * _TAP_COST + after
    apart = images * rows * columns * channels * each + profile.operations_in_a_launch
    # A mobile GPU's local memory may be ordinary memory, so only timing can tell there.
    pays = profile.schedule == "local" and tiles and cost(tiles[0]) <= apart
    return emitter.choose("expanded tile", [*tiles, None] if pays else [None, *tiles])


def _tiles(profile: Profile, window: Window, rows: int, columns: int) -> Iterator[Tile]:
    """Those that fit a work-group, and have no run wholly outside an image of this size."""
    room = (profile.local_memory - _SPARE_LOCAL_BYTES) // ((CHANNELS + LANES) * FLOAT32.itemsize)
    heights = dict.fromkeys(equal_tile(rows, most) for most in _MOST_ROWS)
    lengths = range(1, min(_LONGEST_RUN, columns) + 1)
    for tile in itertools.starmap(Tile, itertools.product(heights, lengths, lengths)):
        fits = tile.rows * tile.runs <= _TEAMS and math.prod(tile.halo(window)) <= room
        if fits and tile.columns - tile.run < columns:
            yield tile


def _suits_tensor_cores(profile: Profile, pointwise: Part) -> bool:
    x, weights = pointwise.inputs
    element = weights.dtype
    is_aligned = widest_fetch(x, element) >= _ELEMENTS_OF_A_LANE * element.itemsize
    return profile.has_tensor_cores and element in (FLOAT16, INT8) and is_aligned


def try_expansion(emitter: Emitter, pointwise: Part, depthwise: Part) -> bool:
    if (tile := choose_expansion(emitter, pointwise, depthwise)) is None:
        return False
    kernel = KernelBuilder(emitter)
    groups, _, variables = declare_expansion(emitter, kernel, pointwise, depthwise, tile)
    kernel.launch("ops/convolution/expansion.cl", groups * GROUP_SIZE, GROUP_SIZE, **variables)
    return True


def declare_expansion(
    emitter: Emitter, kernel: KernelBuilder, pointwise: Part, depthwise: Part, tile: Tile
) -> tuple[Extent, Extent, dict[str, Any]]:
    """For `expanded_depthwise.cl`. Returns the work-groups, an image's tiles, and its variables."""
    window, result = depthwise.primitive.window, depthwise.result
    images, rows, columns, channels = result.shape
    variables = _declare_pointwise(emitter, kernel, pointwise)
    filters, sum_type = depthwise.inputs[1], depthwise.primitive.sum_type
    kernel.input("weights", by_tap(emitter, window, filters, CHANNELS), LANES, sum_type)
    kernel.epilogue("after", result, LANES)
    kernel.destination("out", result.destination, LANES)
    kernel.extents("outputs", (rows, columns))
    kernel.extent("tiles_across", across := ceil_div(columns, tile.columns))
    blocks = ceil_div(rows, tile.rows) * across
    axes = ("image", images, 1), ("block", blocks, 1), ("chunk", ceil_div(channels, CHANNELS), 1)
    variables |= {
        "window": declare_window(kernel, window, pointwise.result.shape[1:-1]),
        "tile": tile,
        "halo": tile.halo(window),
        "feeds": feeds(window, tile.run),
        "channels": channels,
        "sum_type": printing.register_type(sum_type or FLOAT32),
        "fill": depthwise.primitive.fill,
    }
    return kernel.grid(*axes, of_groups=True), blocks, variables


def _declare_pointwise(emitter: Emitter, kernel: KernelBuilder, part: Part) -> dict[str, Any]:
    x, weights = with_contiguous_rows(emitter, part.inputs[0]), part.inputs[1]
    channels, depth = weights.shape[0], x.shape[-1]
    if _suits_tensor_cores(emitter.profile, part):
        kernel.uses_tensor_cores = True
        pad = Pad(((0, -channels % CHANNELS), (0, -depth % _DEPTH_OF_A_STEP)))
        by_filter = weights.reshaped(channels, depth)
        kernel.input("expanding", padded_copy(emitter, by_filter, pad, weights.dtype))
        kernel.input("x", x)
        kernel.epilogue("between", part.result, 2 * LANES)
        return {"expander": "ops/convolution/expand_tensor_cores.cl", "depth": depth}
    sum_type = part.primitive.sum_type
    matrix = weights.reshaped(1, channels, depth).transposed(0, 2, 1)
    kernel.input("expanding", pack_columns(emitter, matrix, CHANNELS), LANES, sum_type)
    kernel.input("x", x, LANES, sum_type)
    kernel.epilogue("between", part.result, LANES)
    kernel.loop_end("depth", depth)
    return {"expander": "ops/convolution/expand_registers.cl"}
