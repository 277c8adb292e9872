"""A pointwise convolution and the depthwise one after it, in one kernel.

That is the first half of an inverted residual block. The expanded tensor, which is by far its
largest, then exists only in local memory, at the price of computing each tile's halo again.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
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
BYTES_OF_A_PIXEL = (CHANNELS + LANES) * FLOAT32.itemsize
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

    @property
    def pixels(self) -> int:
        return self.rows * self.columns

    def halo(self, window: Window) -> tuple[int, ...]:
        """The rows and the columns of the inputs that it sees."""
        axes = zip((self.rows, self.columns), window.stride, window.span, strict=True)
        return tuple((n - 1) * stride + span for n, stride, span in axes)


class Costs:
    """Of the two layers, in simple operations."""

    def __init__(self, profile: Profile, pointwise: Part, depthwise: Part) -> None:
        self._profile, self._window = profile, depthwise.primitive.window
        self._shape = tuple(map(typical, depthwise.result.shape))
        x, self._taps = pointwise.inputs[0], math.prod(self._window.size)
        self.depth, self._itemsize = typical(x.shape[-1]), x.dtype.itemsize
        on_tensor_cores = suits_tensor_cores(profile, pointwise)
        products = _TENSOR_CORE_COSTS if on_tensor_cores else _PRODUCT_COSTS
        self.product, self.product_in_gemm = map(float, products)
        self._between, self._after = (
            cost_of_map(y.result.epilogue) + _STORE_COST for y in (pointwise, depthwise)
        )

    def tiles(self, bytes_of_an_output: int = 0) -> Iterator[Tile]:
        """Those that fit a work-group, and have no run wholly outside the image."""
        _, rows, columns, _ = self._shape
        heights = dict.fromkeys(equal_tile(rows, most) for most in _MOST_ROWS)
        lengths = range(1, min(_LONGEST_RUN, columns) + 1)
        for tile in itertools.starmap(Tile, itertools.product(heights, lengths, lengths)):
            nbytes = self.halo(tile) * BYTES_OF_A_PIXEL
            nbytes += round_up(tile.pixels, _TEAMS) * bytes_of_an_output + _SPARE_LOCAL_BYTES
            fits = tile.rows * tile.runs <= _TEAMS and nbytes <= self._profile.local_memory
            if fits and tile.columns - tile.run < columns:
                yield tile

    def halo(self, tile: Tile) -> int:
        """How many pixels it expands."""
        return math.prod(tile.halo(self._window))

    def count(self, tile: Tile) -> int:
        images, rows, columns, _ = self._shape
        return images * ceil_div(rows, tile.rows) * ceil_div(columns, tile.columns)

    @property
    def chunks(self) -> int:
        return ceil_div(self._shape[-1], CHANNELS)

    def of_chunk(self, tile: Tile) -> float:
        """For a work-group to make 32 channels."""
        window = self._window
        expanded = CHANNELS * round_up(self.halo(tile), _TEAMS)
        loads = self._taps + window.size[0] * len(feeds(window, tile.run))
        each = tile.run * LANES * (self._taps + self._after) + loads * _LOAD_COST
        cost = expanded * (self.depth * self.product + self._between) + GROUP_SIZE * _ITEM_COST
        return float(cost + round_up(tile.rows * tile.runs * VECTORS, _WARP) * each)

    def fused(self, tile: Tile) -> float:
        groups = round_up(self.count(tile) * self.chunks, self._profile.compute_units)
        return float(groups * self.of_chunk(tile))

    @property
    def apart(self) -> float:
        """With the further launch."""
        stored = self.depth * self.product_in_gemm + self._between + 2 * self._itemsize * BYTE_COST
        each = math.prod(self._window.stride) * stored + self._taps * _TAP_COST + self._after
        return float(math.prod(self._shape) * each + self._profile.operations_in_a_launch)


def choose_expansion(emitter: Emitter, pointwise: Part, depthwise: Part) -> Tile | None:
    """None stands for two launches."""
    costs = Costs(emitter.profile, pointwise, depthwise)
    return choose_tile(emitter, "expanded tile", costs.tiles(), costs.fused, costs.apart)


def choose_tile(
    emitter: Emitter,
    question: str,
    tiles: Iterable[Tile],
    cost: Callable[[Tile], float],
    otherwise: float,
) -> Tile | None:
    best = sorted(tiles, key=cost)[:_MOST_CANDIDATES]
    # A mobile GPU's local memory may be ordinary memory, so only timing can tell there.
    pays = emitter.profile.schedule == "local" and best and cost(best[0]) <= otherwise
    return emitter.choose(question, [*best, None] if pays else [None, *best])


def suits_tensor_cores(profile: Profile, pointwise: Part) -> bool:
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
    images, _, _, channels = depthwise.result.shape
    blocks, variables = declare_layers(emitter, kernel, pointwise, depthwise, tile)
    kernel.destination("out", depthwise.result.destination, LANES)
    axes = ("image", images, 1), ("block", blocks, 1), ("chunk", ceil_div(channels, CHANNELS), 1)
    variables |= {"rolls_lines": emitter.profile.unrolls_eagerly, "pixels_at_once": 4}
    return kernel.grid(*axes, of_groups=True), blocks, variables


def declare_layers(
    emitter: Emitter, kernel: KernelBuilder, pointwise: Part, depthwise: Part, tile: Tile
) -> tuple[Extent, dict[str, Any]]:
    """The same without an output or a grid. Returns an image's tiles, and the variables."""
    window, result = depthwise.primitive.window, depthwise.result
    _, rows, columns, channels = result.shape
    variables = _declare_pointwise(emitter, kernel, pointwise)
    filters, sum_type = depthwise.inputs[1], depthwise.primitive.sum_type
    kernel.input("weights", by_tap(emitter, window, filters, CHANNELS), LANES, sum_type)
    kernel.epilogue("after", result, LANES)
    kernel.extents("outputs", (rows, columns))
    kernel.extent("tiles_across", across := ceil_div(columns, tile.columns))
    variables |= {
        "window": declare_window(kernel, window, pointwise.result.shape[1:-1]),
        "tile": tile,
        "halo": tile.halo(window),
        "feeds": feeds(window, tile.run),
        "channels": channels,
        "sum_type": printing.register_type(sum_type or FLOAT32),
        "fill": depthwise.primitive.fill,
    }
    return ceil_div(rows, tile.rows) * across, variables


def _declare_pointwise(emitter: Emitter, kernel: KernelBuilder, part: Part) -> dict[str, Any]:
    x, weights = with_contiguous_rows(emitter, part.inputs[0]), part.inputs[1]
    channels, depth = weights.shape[0], x.shape[-1]
    if suits_tensor_cores(emitter.profile, part):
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
