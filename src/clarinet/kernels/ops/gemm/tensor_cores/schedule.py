"""Launching the kernel, for half, tf32 and int8."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from clarinet.ir.tensor import as_tensor
from clarinet.ir.types import FLOAT16, FLOAT32, INT8, INT32, DType
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand
from clarinet.kernels.ops.gemm.problem import Gemm
from clarinet.kernels.ops.gemm.tensor_cores.operands import CHUNK, declare_tiles, fetchable
from clarinet.kernels.ops.gemm.tensor_cores.tiles import Tile
from clarinet.symbolic import Extent, is_static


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


class Finisher(NamedTuple):
    """What becomes of the sums."""

    template: str
    variables: dict[str, Any]
    further_groups: Extent = 0
    further_registers: int = 0


def declare_epilogue(kernel: KernelBuilder, gemm: Gemm, tile: Tile) -> Finisher:
    kernel.output(gemm.result, tile.result_width)
    template = f"ops/gemm/tensor_cores/epilogue{'_sliced' if tile.slices > 1 else ''}.cl"
    return Finisher(template, {"stores_mirrored_rows": not is_static(gemm.rows)})


def emit_with_tensor_cores(
    emitter: Emitter,
    gemm: Gemm,
    element: DType,
    tile: Tile,
    declare_finisher: Callable[[KernelBuilder, Gemm, Tile], Finisher] = declare_epilogue,
) -> None:
    gemm, weights, piece, real_channels = fetchable(emitter, gemm, element)
    kernel = KernelBuilder(emitter)
    kernel.uses_tensor_cores = True
    kernel.input("x", gemm.x)
    packed = gemm.packed.declare(kernel, 1) if gemm.packed else None
    if weights:
        kernel.input("weights", weights)
    if gemm.fill and gemm.window.is_padded:
        kernel.input("border", Operand.constant(as_tensor(np.full(CHUNK, gemm.fill, element))))
    finisher = declare_finisher(kernel, gemm, tile)
    tiles, steps, variables = declare_tiles(kernel, gemm, tile.rows, tile.columns, tile.depth)
    known_steps = steps if is_static(steps) else tile.stages
    kernel.launch(
        "ops/gemm/tensor_cores/gemm_tensor_cores.cl",
        (tiles + finisher.further_groups) * tile.group_size,
        tile.group_size,
        registers=tile.registers + finisher.further_registers,
        input_loader="ops/gemm/tensor_cores/input_buffer.cl",
        weight_loader=f"ops/gemm/tensor_cores/weight_{'packed' if packed else 'buffer'}.cl",
        packed=packed,
        tile=tile,
        piece=piece,
        real_channels=real_channels,
        stages=tile.stages_for(known_steps),
        local_bytes=tile.local_bytes(known_steps),
        sum_type="int" if element == INT8 else "float",
        starts_on_weights=tile.slices > 1 and bool(weights and weights.is_constant),
        finisher=finisher.template,
        **finisher.variables,
        **variables,
        **_declare_prologue(kernel, gemm),
    )


def _declare_prologue(kernel: KernelBuilder, gemm: Gemm) -> dict[str, Any]:
    """Returns the variables of `input_prologue.cl`."""
    prologue = gemm.declare_prologue(kernel, CHUNK // gemm.x.dtype.itemsize)
    if not prologue or not gemm.prologue:
        return {"prologue": None}
    address = kernel.overflow_flag("prior", gemm.prologue.destination)
    pairs = zip(prologue.operands, gemm.prologue.operands, strict=True)
    same = tuple(accessor.name for accessor, x in pairs if x.index_map.is_broadcast(1))
    return {"prologue": prologue, "prologue_flag": address, "same_for_all_rows": same}
