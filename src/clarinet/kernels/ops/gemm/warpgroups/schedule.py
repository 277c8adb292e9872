"""Choosing a tile by a cost model, and launching the kernel, for half."""

from dataclasses import dataclass, replace
from typing import ClassVar

from clarinet.ir.expression import Call
from clarinet.ir.types import FLOAT16, DType, ceil_div
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.ops.gemm.problem import Gemm
from clarinet.kernels.ops.gemm.tensor_cores.operands import CHUNK, declare_tiles, fetchable
from clarinet.kernels.ops.gemm.warpgroups.weights import HALVES_IN_A_STEP, swizzled
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import minimum

_WARPGROUP, _ROWS_OF_A_PRODUCT = 128, 64
_LOCAL_BYTES, _MBARRIER_BYTES, _MOST_STAGES = 226 << 10, 256, 8
# Those of a compute unit, divided by a warpgroup's work-items. They are handed out in eights.
_REGISTERS, _REGISTERS_BESIDES_SUMS = 512, 72


@dataclass(frozen=True)
class Tile:
    """What a team of `warpgroups` computes at a time, and how many teams a work-group has."""

    rows: int
    columns: int
    warpgroups: int
    teams: int
    depth: ClassVar[int] = HALVES_IN_A_STEP * FLOAT16.itemsize

    def __str__(self) -> str:
        return f"{self.rows}x{self.columns}, {self.teams}x{self.warpgroups} warpgroups"

    @property
    def group_size(self) -> int:
        return _WARPGROUP * (1 + self.teams * self.warpgroups)

    @property
    def stage_bytes(self) -> int:
        return (self.rows + self.columns) * self.depth

    @property
    def stages(self) -> int:
        return min((_LOCAL_BYTES - _MBARRIER_BYTES) // self.stage_bytes, _MOST_STAGES)

    @property
    def local_bytes(self) -> int:
        return self.stages * self.stage_bytes + _MBARRIER_BYTES

    @property
    def sums(self) -> int:
        """Of each work-item."""
        return self.rows * self.columns // (self.warpgroups * _WARPGROUP)

    @property
    def vectors_in_a_batch(self) -> int:
        """For which the epilogue has the registers to load its operands."""
        return 8 if self.sums <= 128 and self.group_size <= 512 else 4

    @property
    def registers(self) -> tuple[int, int] | None:
        """Those of a work-item that fetches and of one that multiplies, unless they are equal."""
        multiplying = self.teams * self.warpgroups
        even = _REGISTERS // (1 + multiplying) // 8 * 8
        if self.sums + _REGISTERS_BESIDES_SUMS <= even:
            return None
        total, fewest = even * (1 + multiplying), 40 if self.sums > 128 else 56
        more = (total - fewest) // multiplying // 8 * 8
        return total - more * multiplying, more


TILES = (
    Tile(192, 192, 3, 1),
    Tile(192, 128, 3, 1),
    Tile(128, 256, 2, 1),
    Tile(128, 192, 2, 1),
    Tile(128, 192, 1, 2),
    Tile(128, 128, 1, 2),
    Tile(128, 128, 2, 2),
    Tile(128, 96, 1, 2),
    Tile(128, 64, 1, 3),
    Tile(128, 32, 1, 3),
    Tile(64, 192, 1, 3),
    Tile(64, 128, 1, 3),
    Tile(64, 96, 1, 4),
    Tile(64, 64, 1, 4),
)

# A rough model of a compute unit, in clock cycles, fitted to an H100.
_LOCAL_BYTES_PER_CYCLE, _MAPPED_PER_CYCLE, _STREAMED_BYTES_PER_CYCLE = 105, 26.4, 37.6
_TILE_START, _LONE_EPILOGUE, _MAPPING_NOT_HIDDEN = 210, 0.77, 0.78
_COSTS_OF_MAPS = {"erf": 3, "tanh": 2}
_COLUMNS_OF_A_WIDE_PRODUCT, _CACHED_BYTES = 1024, 16 << 20
# For each compute unit. A smaller product is over sooner than its own launch.
_FEWEST_PRODUCTS, _FEWEST_ELEMENTS = 4 << 20, 32 << 10


def tiles(profile: Profile, gemm: Gemm, element: DType) -> list[Tile]:
    """Those that can make this product, the one that promises to finish first at the front."""
    if not profile.has_warpgroups or element != FLOAT16 or gemm.packed or gemm.prologue:
        return []
    (groups, rows, columns, depth), result = gemm.typical_sizes, gemm.result
    calls = (term.operation for term in result.epilogue.terms if isinstance(term, Call))
    maps = sum(_COSTS_OF_MAPS.get(operation, 1) for operation in calls)
    streams = (x for x in (result.destination, *result.operands) if not x.index_map.is_broadcast(1))
    streamed_bytes = sum(x.dtype.itemsize for x in streams)

    def cycles(tile: Tile) -> float:
        count = groups * ceil_div(rows, tile.rows) * ceil_div(columns, tile.columns)
        # Local memory is what limits a step. Each wgmma reads all of its weights again.
        read_bytes = (tile.rows + tile.rows // _ROWS_OF_A_PRODUCT * tile.columns) * tile.depth
        step = (tile.stage_bytes + read_bytes) / _LOCAL_BYTES_PER_CYCLE
        multiplying = _TILE_START + step * ceil_div(depth, HALVES_IN_A_STEP)
        mapping = tile.rows * tile.columns * maps / _MAPPED_PER_CYCLE
        streaming = tile.rows * tile.columns * streamed_bytes / _STREAMED_BYTES_PER_CYCLE
        # Few warps cannot hide each other's latencies.
        first = multiplying + mapping * (1 + _LONE_EPILOGUE / tile.warpgroups) + streaming
        later = max(multiplying, 2 * streaming, first / tile.teams) + _MAPPING_NOT_HIDDEN * mapping
        return first + (ceil_div(count, profile.compute_units) - 1) * min(first, later)

    return sorted((x for x in TILES if x.group_size <= profile.max_group_size), key=cycles)


def are_faster(emitter: Emitter, gemm: Gemm) -> bool:
    """Whether it gains more from these tiles than from sharing a launch with its neighbours."""
    groups, rows, columns, depth = gemm.typical_sizes
    share = groups / emitter.profile.compute_units
    products, elements = rows * columns * depth, rows * columns + (rows + columns) * depth
    if share * products < _FEWEST_PRODUCTS and share * elements < _FEWEST_ELEMENTS:
        return False
    # One warpgroup cannot start narrower copies fast enough.
    return fetchable(replace(emitter, launches=[]), gemm, FLOAT16).piece == CHUNK


def _goes_down_first(gemm: Gemm) -> bool:
    """Whether the tiles that are made at the same time share their weights, and not their input.

    That is faster for a wide product, if the input is then read again from the cache.
    """
    _, rows, columns, depth = gemm.typical_sizes
    is_cached = rows * depth * FLOAT16.itemsize <= _CACHED_BYTES
    return rows < columns or (columns >= _COLUMNS_OF_A_WIDE_PRODUCT and is_cached)


def emit_with_warpgroups(emitter: Emitter, gemm: Gemm, tile: Tile) -> None:
    gemm, by_filter, piece, real_channels = fetchable(emitter, gemm, FLOAT16)
    assert by_filter is not None
    kernel = KernelBuilder(emitter)
    kernel.uses_tensor_cores = True
    kernel.input("x", gemm.x)
    loader, width = "tensor_cores/weight_buffer.cl", 8
    if (constant := by_filter.as_constant()) is not None:
        # A store that is wider than a chunk would leave each sector half written at first.
        width = min(max(CHUNK // gemm.result.destination.dtype.itemsize, 4), 8)
        loader, by_filter = "warpgroups/weight_swizzled.cl", swizzled(constant, width)
        kernel.extent("stored_columns", by_filter.shape[2])
    kernel.input("weights", by_filter)
    kernel.epilogue("maps", gemm.result, width)
    kernel.destination("out", gemm.result.destination, width)
    count, _, variables = declare_tiles(kernel, gemm, tile.rows, tile.columns, tile.depth)
    kernel.extent("tiles", count)
    kernel.launch(
        "ops/gemm/warpgroups/gemm_warpgroups.cl",
        minimum(count, emitter.profile.compute_units) * tile.group_size,
        tile.group_size,
        weight_loader=f"ops/gemm/{loader}",
        tile=tile,
        piece=piece,
        real_channels=real_channels,
        goes_down_first=_goes_down_first(gemm),
        **variables,
    )
