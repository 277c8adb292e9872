"""The tiles, and the two cost models that rank them. They count an H100's cycles."""

from dataclasses import dataclass

from clarinet.ir.expression import Call
from clarinet.ir.types import DType, ceil_div
from clarinet.kernels.codegen import megakernel
from clarinet.kernels.ops.gemm.problem import Gemm
from clarinet.kernels.targets.profile import Profile

_WARP, _REGISTERS_BESIDES_SUMS = 32, 64


@dataclass(frozen=True)
class Tile:
    """What a work-group computes, how many bytes deep it steps, and how its warps share that."""

    rows: int
    columns: int
    depth: int
    warps_down: int
    warps_across: int
    slices: int
    """Sliced-K: how many warps each sum a part of every step's depth."""
    stages: int

    def __str__(self) -> str:
        warps = f"{self.warps_down}x{self.warps_across}x{self.slices} warps"
        return f"{self.rows}x{self.columns}x{self.depth}, {warps}, {self.stages} stages"

    @property
    def warp_rows(self) -> int:
        return self.rows // self.warps_down

    @property
    def warp_columns(self) -> int:
        return self.columns // self.warps_across

    @property
    def group_size(self) -> int:
        return _WARP * self.warps_down * self.warps_across * self.slices

    @property
    def results_of_an_item(self) -> int:
        return self.rows * self.columns // self.group_size

    @property
    def result_width(self) -> int:
        """Of the vectors in which a work-item finishes those."""
        return min(self.results_of_an_item, 8)

    @property
    def padded_columns(self) -> int:
        """Of the slices' sums in local memory, so that neighbouring rows are in other banks."""
        return self.columns + 4

    @property
    def registers(self) -> int:
        """Of a work-item, roughly."""
        return self.warp_rows * self.warp_columns // _WARP + _REGISTERS_BESIDES_SUMS

    def stages_for(self, steps: int) -> int:
        return min(self.stages, steps + 1)

    def local_bytes(self, steps: int) -> int:
        ring = min(self.stages, steps) * (self.rows + self.columns) * self.depth
        return max(ring, (self.slices > 1) * self.slices * self.rows * self.padded_columns * 4)


TILES = (
    Tile(128, 128, 128, 2, 2, 1, 3),
    Tile(128, 96, 64, 4, 1, 1, 4),
    Tile(128, 64, 128, 2, 2, 1, 3),
    Tile(128, 64, 128, 4, 2, 1, 3),
    Tile(128, 64, 64, 2, 2, 1, 4),
    Tile(128, 32, 64, 4, 1, 1, 3),
    Tile(96, 64, 128, 2, 2, 1, 4),
    Tile(96, 64, 128, 2, 2, 2, 4),
    Tile(64, 128, 128, 2, 2, 1, 3),
    Tile(64, 64, 256, 2, 2, 2, 3),
    Tile(64, 64, 128, 2, 2, 1, 4),
    Tile(64, 64, 128, 4, 2, 1, 4),
    Tile(64, 64, 64, 2, 2, 1, 3),
    Tile(64, 32, 256, 4, 1, 2, 4),
    Tile(64, 32, 128, 4, 1, 1, 4),
    Tile(64, 32, 128, 4, 1, 2, 4),
    Tile(32, 64, 256, 2, 2, 2, 4),
    Tile(32, 32, 512, 2, 1, 4, 3),
    Tile(32, 32, 128, 2, 1, 2, 4),
    Tile(16, 32, 512, 1, 1, 8, 4),
)

# A compute unit that has many work-groups to run.
_LOCAL_BYTES, _REGISTERS = 227 << 10, 65536
_MULTIPLIED_BYTES_PER_CYCLE, _FETCHED_BYTES_PER_CYCLE, _SUMS_STORED_PER_CYCLE = 4096, 200, 5
_WARP_START, _STEP_LATENCY, _REWRITTEN_BYTES_PER_CYCLE = 80, 380, 32
# One that runs a step of a megakernel, and has nothing else to do while it waits.
_LONE_START, _LONE_STEP, _LONE_FETCHED_BYTES_PER_CYCLE = 470, 133, 44
_LONE_MULTIPLIED_BYTES_PER_CYCLE, _LONE_RESULT, _LONE_MAP = 15, 45, 5


def tiles(profile: Profile, gemm: Gemm, element: DType) -> list[Tile]:
    """Those that fit the device, the one that promises to finish first at the front."""
    cycles = cycles_by_tile(profile, gemm, element)
    return sorted(cycles, key=cycles.__getitem__)


def cycles_by_tile(profile: Profile, gemm: Gemm, element: DType) -> dict[Tile, float]:
    groups, rows, columns, depth = gemm.typical_sizes
    operations = 2 * groups * rows * columns * depth / profile.compute_units
    is_small = profile.has_grid_barrier and operations <= megakernel.MOST_OPERATIONS

    def cycles(tile: Tile) -> float:
        count = groups * ceil_div(rows, tile.rows) * ceil_div(columns, tile.columns)
        steps = max(ceil_div(depth * element.itemsize, tile.depth), 1)
        model = _cycles_in_a_megakernel if is_small else _cycles_in_a_launch
        return model(gemm, tile, ceil_div(count, profile.compute_units), steps)

    return {x: cycles(x) for x in TILES if x.group_size <= profile.max_group_size}


def _cycles_in_a_launch(gemm: Gemm, tile: Tile, per_unit: int, steps: int) -> float:
    multiplying = tile.rows * tile.columns * tile.depth / _MULTIPLIED_BYTES_PER_CYCLE
    fetching = (tile.rows + tile.columns) * tile.depth / _FETCHED_BYTES_PER_CYCLE
    sums = tile.rows * tile.columns * tile.slices
    ends = sums / _SUMS_STORED_PER_CYCLE + tile.group_size // _WARP * _WARP_START
    # Work-groups that fit a unit together hide each other's waiting.
    registers = tile.group_size * tile.registers
    together = min(_LOCAL_BYTES // tile.local_bytes(steps), _REGISTERS // registers)
    waiting = ceil_div(per_unit, together) * steps * _STEP_LATENCY
    return per_unit * (steps * (multiplying + fetching + _rewriting(gemm, tile)) + ends) + waiting


def _cycles_in_a_megakernel(gemm: Gemm, tile: Tile, per_unit: int, steps: int) -> float:
    together = megakernel.side_by_side(tile.group_size, tile.local_bytes(steps), megakernel.NARROW)
    multiplying = tile.results_of_an_item * tile.depth / _LONE_MULTIPLIED_BYTES_PER_CYCLE
    fetching = (tile.rows + tile.columns) * tile.depth / _LONE_FETCHED_BYTES_PER_CYCLE
    maps = sum(isinstance(term, Call) for term in gemm.result.epilogue.terms)
    finishing = tile.results_of_an_item * (_LONE_RESULT + maps * _LONE_MAP)
    one_round = _LONE_START + steps * (_LONE_STEP + multiplying) + finishing
    shared = per_unit * steps * (fetching + _rewriting(gemm, tile))
    return ceil_div(per_unit, together) * one_round + shared


def _rewriting(gemm: Gemm, tile: Tile) -> float:
    return tile.rows * tile.depth / _REWRITTEN_BYTES_PER_CYCLE if gemm.prologue else 0
