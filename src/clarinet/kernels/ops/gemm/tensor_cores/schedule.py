"""Choosing a tile by a cost model, and launching the kernel, for half, tf32 and int8."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clarinet.ir.tensor import as_tensor
from clarinet.ir.types import FLOAT16, FLOAT32, INT8, INT32, DType, ceil_div
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand
from clarinet.kernels.ops.gemm.problem import Gemm
from clarinet.kernels.ops.gemm.tensor_cores.operands import CHUNK, declare_tiles, fetchable
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import is_static

_WARP = 32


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

    def stages_for(self, steps: int) -> int:
        return min(self.stages, steps + 1)

    def local_bytes(self, steps: int) -> int:
        ring = min(self.stages, steps) * (self.rows + self.columns) * self.depth
        return max(ring, (self.slices - 1) * self.rows * self.columns * 4)


TILES = (
    Tile(128, 128, 128, 2, 2, 1, 3),
    Tile(128, 96, 64, 4, 1, 1, 4),
    Tile(128, 64, 128, 2, 2, 1, 3),
    Tile(128, 64, 64, 2, 2, 1, 4),
    Tile(128, 32, 64, 4, 1, 1, 3),
    Tile(96, 64, 128, 2, 2, 1, 4),
    Tile(64, 128, 128, 2, 2, 1, 3),
    Tile(64, 64, 256, 2, 2, 2, 3),
    Tile(64, 64, 128, 2, 2, 1, 4),
    Tile(64, 64, 64, 2, 2, 1, 3),
    Tile(64, 32, 256, 4, 1, 2, 4),
    Tile(64, 32, 128, 4, 1, 1, 4),
    Tile(32, 32, 512, 2, 1, 4, 3),
    Tile(32, 32, 128, 2, 1, 2, 4),
    Tile(16, 32, 512, 1, 1, 8, 4),
)

# A rough model of a compute unit, in clock cycles, fitted to an H100.
_LOCAL_BYTES, _REGISTERS, _REGISTERS_BESIDES_SUMS = 227 << 10, 65536, 64
_MULTIPLIED_BYTES_PER_CYCLE, _FETCHED_BYTES_PER_CYCLE, _SUMS_STORED_PER_CYCLE = 4096, 200, 5
_WARP_START, _STEP_LATENCY, _REWRITTEN_BYTES_PER_CYCLE = 80, 380, 32


def element_type(
    emitter: Emitter, x: DType, weights: DType, sum_type: DType | None
) -> DType | None:
    """The type in which tensor cores may take a product's operands, if there is one."""
    if not emitter.profile.has_tensor_cores:
        return None
    if sum_type is not None:
        return INT8 if (x, weights, sum_type) == (INT8, INT8, INT32) else None
    if x == weights == FLOAT16:
        return FLOAT16
    allowed = {"fp16": FLOAT16, "tf32": FLOAT32}.get(emitter.precision)
    return allowed if {x, weights} <= {FLOAT16, FLOAT32} else None


def tiles(profile: Profile, gemm: Gemm, element: DType) -> list[Tile]:
    """Those that fit the device, the one that promises to finish first at the front."""
    groups, rows, columns, depth = gemm.typical_sizes
    depth *= element.itemsize

    def cycles(tile: Tile) -> float:
        count = groups * ceil_div(rows, tile.rows) * ceil_div(columns, tile.columns)
        per_unit, steps = ceil_div(count, profile.compute_units), ceil_div(depth, tile.depth)
        multiplying = tile.rows * tile.columns * tile.depth / _MULTIPLIED_BYTES_PER_CYCLE
        fetching = (tile.rows + tile.columns) * tile.depth / _FETCHED_BYTES_PER_CYCLE
        fetching += tile.rows * tile.depth / _REWRITTEN_BYTES_PER_CYCLE if gemm.prologue else 0
        sums = tile.rows * tile.columns * tile.slices
        ends = sums / _SUMS_STORED_PER_CYCLE + tile.group_size // _WARP * _WARP_START
        # Work-groups that fit a unit together hide each other's waiting.
        registers = sums + tile.group_size * _REGISTERS_BESIDES_SUMS
        together = min(_LOCAL_BYTES // tile.local_bytes(steps), _REGISTERS // registers)
        waiting = ceil_div(per_unit, together) * steps * _STEP_LATENCY
        return per_unit * (steps * (multiplying + fetching) + ends) + waiting

    return sorted((x for x in TILES if x.group_size <= profile.max_group_size), key=cycles)


def emit_with_tensor_cores(emitter: Emitter, gemm: Gemm, element: DType, tile: Tile) -> None:
    gemm, weights, piece = fetchable(emitter, gemm, element)
    kernel = KernelBuilder(emitter)
    kernel.input("x", gemm.x)
    packed = gemm.packed.declare(kernel, 1) if gemm.packed else None
    if weights:
        kernel.input("weights", weights)
    if gemm.fill and gemm.window.is_padded:
        kernel.input("border", Operand.constant(as_tensor(np.full(CHUNK, gemm.fill, element))))
    kernel.output(gemm.result, 8)
    tiles, steps, variables = declare_tiles(kernel, gemm, tile.rows, tile.columns, tile.depth)
    known_steps = steps if is_static(steps) else tile.stages
    kernel.launch(
        "ops/gemm/tensor_cores/gemm_tensor_cores.cl",
        tiles * tile.group_size,
        tile.group_size,
        registers=tile.warp_rows * tile.warp_columns // _WARP + _REGISTERS_BESIDES_SUMS,
        input_loader="ops/gemm/tensor_cores/input_buffer.cl",
        weight_loader=f"ops/gemm/tensor_cores/weight_{'packed' if packed else 'buffer'}.cl",
        packed=packed,
        tile=tile,
        piece=piece,
        stages=tile.stages_for(known_steps),
        local_bytes=tile.local_bytes(known_steps),
        sum_type="int" if element == INT8 else "float",
        stores_mirrored_rows=not is_static(gemm.rows),
        **variables,
        **_declare_prologue(emitter, kernel, gemm),
    )


def _declare_prologue(emitter: Emitter, kernel: KernelBuilder, gemm: Gemm) -> dict[str, Any]:
    """Returns the variables of `input_prologue.cl`."""
    prologue = gemm.declare_prologue(kernel, CHUNK // gemm.x.dtype.itemsize)
    if not prologue or not gemm.prologue:
        return {"prologue": None}
    flags, address = emitter.overflow_flags, None
    if gemm.x.dtype == FLOAT16 and (flag := flags.flag_for(gemm.prologue.destination)):
        address = kernel.flag("prior_overflow", flag, "out" if flags.share_the_arena else None)
    pairs = zip(prologue.operands, gemm.prologue.operands, strict=True)
    same = tuple(accessor.name for accessor, x in pairs if x.index_map.is_broadcast(1))
    return {"prologue": prologue, "prologue_flag": address, "same_for_all_rows": same}
