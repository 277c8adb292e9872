"""Choosing a tile and a split of the depth by a cost model, and launching the kernel."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from clarinet.ir.primitives import Reduce
from clarinet.ir.types import ceil_div, compute_type, round_up
from clarinet.kernels.codegen import printing
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.gemm import half_sums
from clarinet.kernels.ops.gemm.packing import in_whole_blocks
from clarinet.kernels.ops.gemm.problem import Gemm
from clarinet.kernels.ops.movement.copies import with_contiguous_rows
from clarinet.kernels.ops.reduction.reduce import emit_reduce
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import is_multiple, surely_at_most


@dataclass(frozen=True)
class Tile:
    """What a work-group computes, how deep it steps, and what each of its work-items computes."""

    rows: int
    columns: int
    depth: int
    item_rows: int
    item_columns: int
    efficiency: float
    """The fraction of a compute unit's multipliers that the inner loop keeps busy."""

    @property
    def items_down(self) -> int:
        return self.rows // self.item_rows

    @property
    def items_across(self) -> int:
        return self.columns // self.item_columns

    @property
    def group_size(self) -> int:
        return self.items_down * self.items_across

    def registers(self, input_width: int, sums_in_half: bool) -> int:
        """Roughly: the sums, two sets of factors, the next step, and where its inputs lie."""
        inputs, weights = (self.depth * n // self.group_size for n in (self.rows, self.columns))
        sums, factors = self.item_rows * self.item_columns, self.item_rows + self.item_columns
        multiplying = 2 * sums + factors if sums_in_half else sums + 2 * factors
        return multiplying + inputs + weights + 3 * inputs // input_width

    def fits(self, profile: Profile, itemsize: int) -> bool:
        local_memory = 2 * self.depth * (self.rows + 4 + self.columns) * itemsize
        return self.group_size <= profile.max_group_size and local_memory <= profile.local_memory


TILES = (
    Tile(128, 64, 16, 8, 8, 0.62),
    Tile(64, 64, 8, 8, 8, 0.58),
    Tile(32, 64, 16, 4, 4, 0.45),
    Tile(64, 32, 16, 4, 4, 0.41),
    Tile(32, 32, 32, 4, 4, 0.37),
)
# Stand-ins where the first of those spills. Larger groups share out the fetching of a step.
LEAN_TILES = (Tile(128, 128, 8, 8, 8, 0.62), Tile(64, 64, 16, 8, 4, 0.5))
SPLITS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
_MOST_CANDIDATES = 16
_WORD = 4
# An eager compiler reads all of a step from local memory before it multiplies.
_DEEPEST_UNROLLED = 16

# A rough model of a compute unit, in clock cycles. Like the efficiencies, it is fitted to an H100.
_MULTIPLIERS = 128
_LOAD_LATENCY = 200
_STORE_COST_IN_DEPTH = 8
_LAUNCH_COST = 12000
_SUMS_ADDED_PER_CYCLE = 4


class Tiling(NamedTuple):
    tile: Tile
    splits: int
    """Split-K: how many parts of the depth are summed apart."""

    def __str__(self) -> str:
        tile = self.tile
        return f"local {tile.rows}x{tile.columns}x{tile.depth} split-K {self.splits}"


def tilings(
    profile: Profile, gemm: Gemm, sums_in_half: bool, launch_cost: int = _LAUNCH_COST
) -> list[Tiling]:
    """Those that fit the device, the one that promises to finish first at the front."""
    groups, rows, columns, depth = gemm.typical_sizes

    def cycles(tile: Tile, splits: int) -> float:
        tiles = groups * ceil_div(rows, tile.rows) * ceil_div(columns, tile.columns)
        per_unit = ceil_div(tiles * splits, profile.compute_units)
        steps = ceil_div(depth, splits * tile.depth)
        work = tile.rows * tile.columns * (steps * tile.depth + _STORE_COST_IN_DEPTH)
        busy = per_unit * work / (_MULTIPLIERS * tile.efficiency)
        waiting = steps * _LOAD_LATENCY / per_unit
        sums = splits * groups * rows * columns
        adding = launch_cost + sums / (_SUMS_ADDED_PER_CYCLE * profile.compute_units)
        return busy + waiting + (adding if splits > 1 else 0)

    itemsize = compute_type(gemm.sum_type or gemm.x.dtype).itemsize
    if itemsize > _WORD and profile.unrolls_eagerly:  # Even the smallest tile would spill.
        return []

    def best(tiles: Iterable[Tile]) -> list[Tiling]:
        candidates = [Tiling(x, n) for x in tiles if x.fits(profile, itemsize) for n in SPLITS]
        return sorted(candidates, key=lambda candidate: cycles(*candidate))[:_MOST_CANDIDATES]

    budget = profile.registers // (2 if sums_in_half and profile.packs_halves_of_two_items else 1)

    def spills(tile: Tile) -> bool:
        is_too_deep = profile.unrolls_eagerly and tile.depth > _DEEPEST_UNROLLED
        # With offsets, each row has a sum of its inputs, for which a compiler may hold many back.
        more = tile.item_rows * tile.depth // 2 if gemm.offsets else 0
        # Without a dot product, an integer product waits in a register to be added.
        more += 2 * tile.item_columns if gemm.sum_type and not gemm.dot_product else 0
        if gemm.prologue:  # Its operands are fetched with the inputs.
            more += len(gemm.prologue.operands) * tile.depth * tile.rows // tile.group_size
        return is_too_deep or tile.registers(_input_width(gemm), sums_in_half) + more > budget

    if not any(map(spills, TILES)):
        return best(TILES)
    # The count of registers is an estimate, so a tuner may still try the others.
    within_budget = best(x for x in TILES + LEAN_TILES if not spills(x))
    return list(dict.fromkeys(within_budget + best(TILES)))


def _input_width(gemm: Gemm) -> int:
    return 4 if is_multiple(gemm.channels, 4) else 1


def _fill(gemm: Gemm) -> str:
    """What the input's tile holds outside the input. Past the depth, only a row's sum sees that."""
    padding = printing.number(gemm.fill, gemm.x.dtype)
    if gemm.offsets is None or gemm.dot_product is None:
        return padding
    return f"k < depth ? {padding} : {'(int)0x80808080' if gemm.dot_product.bias else 0}"


def emit_with_local_memory(emitter: Emitter, gemm: Gemm, tile: Tile, splits: int) -> None:
    profile, width = emitter.profile, _input_width(gemm)
    x = with_contiguous_rows(emitter, gemm.x) if width > 1 else gemm.x
    result = gemm.result
    if splits > 1:
        # Split-K: each part has its own sums. Adding them in a second launch, and not with
        # atomics, makes results repeat bit for bit.
        parts = Operand.fresh((splits, *result.shape), compute_type(gemm.sum_type or x.dtype))
        result = Result.plain(parts).reshaped(splits * gemm.groups, gemm.rows, gemm.columns)

    kernel = KernelBuilder(emitter)
    kernel.input("x", x, width, gemm.sum_type)
    loader = _declare_weights(emitter, kernel, gemm)
    kernel.output(result, 4)
    window, channels = gemm.declare(kernel)
    down, across = ceil_div(gemm.rows, tile.rows), ceil_div(gemm.columns, tile.columns)
    kernel.extent("groups", gemm.groups)
    kernel.extent("tiles_down", down)
    kernel.extent("tiles_across", across)
    kernel.extent("depth", gemm.depth)
    kernel.loop_end("rows", gemm.rows)  # Or the epilogue loads for all rows first, and spills.
    kernel.loop_end("steps", ceil_div(gemm.depth, splits * tile.depth))
    has_whole_steps = is_multiple(gemm.depth, splits * tile.depth) and surely_at_most(1, gemm.depth)
    half_run = half_sums.half_run(emitter, gemm, [tile.depth]) if profile.spills_arrays else 0
    kernel.launch(
        "ops/gemm/local/gemm_local.cl",
        splits * gemm.groups * down * across * tile.group_size,
        tile.group_size,
        registers=tile.registers(width, bool(half_run)),
        input_loader="ops/gemm/local/input_buffer.cl",
        prologue=gemm.declare_prologue(kernel, width),
        window=window,
        channels=channels,
        tile=tile,
        tile_type="half4"
        if half_run
        else printing.register_type(compute_type(gemm.sum_type or x.dtype), 4),
        half_run=half_run,
        overflow_flag=half_sums.declare_overflow_flag(emitter, kernel) if half_run else None,
        # A compiler that knows the number of steps sees for itself if the depth needs no test.
        tests_depth=not (profile.unrolls_eagerly and has_whole_steps),
        fill=_fill(gemm),
        dot_product=gemm.dot_product,
        has_offsets=gemm.declare_offsets(kernel, 4),
        **loader,
    )
    if splits > 1:
        emit_reduce(emitter, Reduce("sum", (0,)), [parts], gemm.result)


def _declare_weights(emitter: Emitter, kernel: KernelBuilder, gemm: Gemm) -> dict[str, Any]:
    """Returns the template's variables."""
    if gemm.packed:
        reader, path = gemm.packed.declare(kernel, 4), "ops/gemm/local/weight_packed.cl"
        return {"weight_loader": path, "packed": reader, "weights": reader.expanded}
    weights = in_whole_blocks(emitter, gemm.weights, round_up(gemm.columns, 4))
    kernel.input("weights", weights, 4, gemm.sum_type)
    return {"weight_loader": "ops/gemm/local/weight_buffer.cl"}
