"""The ways in which a register tile gets its weights, each with its template."""

from dataclasses import replace
from typing import Any

from clarinet.ir.primitives import Pad
from clarinet.ir.tensor import apply
from clarinet.ir.types import FLOAT16, FLOAT32, INT32, ceil_div, round_up
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Storage
from clarinet.kernels.ops.gemm.packing import in_whole_blocks, pack_columns
from clarinet.kernels.ops.gemm.problem import Gemm
from clarinet.symbolic import Extent, typical

# Weights up to this size stay in a core's cache, if they are read where they lie.
_CACHED_STRIDED_BYTES = 1 << 20
_FEWEST_ROWS_TO_PACK_FOR = 9
_PIXEL = 4


def choose_loader(emitter: Emitter, gemm: Gemm, tile_rows: int, vectors: int, width: int) -> str:
    """The profile's, where the problem allows it."""
    profile = emitter.profile
    if profile.runs_items_in_turn or gemm.packed:
        return "buffer"
    possible = ["buffer"]
    if width == _PIXEL and _fits_an_image(emitter, gemm, vectors):
        possible.append("image")
    # With fewer tiles, too much of each wave would be idle.
    if typical(gemm.rows) >= tile_rows * profile.wave_size:
        possible.append("shared")
    usual = profile.weight_loader if profile.weight_loader in possible else "buffer"
    return emitter.choose("weight loader", [usual, *possible])


def declare_weights(
    emitter: Emitter, kernel: KernelBuilder, gemm: Gemm, loader: str, vectors: int, width: int
) -> dict[str, Any]:
    """Returns the template's variables."""
    if gemm.packed:
        reader = gemm.packed.declare(kernel, width)
        path = "ops/gemm/registers/weight_packed.cl"
        return {"weight_loader": path, "packed": reader, "weights": reader.expanded}
    if loader == "image":
        kernel.input("weights", _as_image(gemm.weights, vectors), width)
        kernel.extent("depth", gemm.depth)
        return {"weight_loader": "ops/gemm/registers/weight_image.cl"}
    pitch = _declare_panels(emitter, kernel, gemm, vectors, width)
    if not emitter.profile.has_immediate_offsets:
        kernel.argument("w_bytes", pitch * gemm.weights.dtype.itemsize)
    return {
        "weight_loader": "ops/gemm/registers/weight_panels.cl",
        "pitch": kernel.number("pitch", pitch),
    }


def _fits_an_image(emitter: Emitter, gemm: Gemm, vectors: int) -> bool:
    weights = gemm.weights
    is_readable = weights.dtype == (gemm.sum_type or weights.dtype) in (FLOAT32, FLOAT16, INT32)
    if not weights.is_constant or not is_readable or weights.index_map.is_empty:
        return False
    groups, depth, columns = weights.shape
    pixels = round_up(ceil_div(columns, _PIXEL), vectors)
    return max(groups * depth, pixels) <= emitter.profile.max_image_extent


def _as_image(weights: Operand, vectors: int) -> Operand:
    """A line for each row of each group, filled with zeros up to whole panels."""
    constant, (groups, depth, columns) = weights.as_constant(), weights.shape
    assert constant is not None
    filled = apply(Pad(((0, 0), (0, 0), (0, -columns % (vectors * _PIXEL)))), constant)
    pixels = filled.reshape(groups * depth, -1, _PIXEL)
    image = Storage(pixels.numel, pixels.dtype, pixels, is_image=True)
    return replace(Operand.fresh(pixels.extents, pixels.dtype), storage=image)


def _declare_panels(
    emitter: Emitter, kernel: KernelBuilder, gemm: Gemm, vectors: int, width: int
) -> Extent:
    """Returns the distance between two rows of a panel."""
    # Packing pays if the weights are read many times over and would not stay cached otherwise.
    _, rows, _, depth = gemm.typical_sizes
    reach = depth * abs(typical(gemm.weights.stride(1))) * gemm.weights.dtype.itemsize
    is_worth_packing = reach > _CACHED_STRIDED_BYTES and rows >= _FEWEST_ROWS_TO_PACK_FOR
    lay_out = pack_columns if is_worth_packing else in_whole_blocks
    panels = lay_out(emitter, gemm.weights, vectors * width).reshaped(
        gemm.groups, gemm.depth, ceil_div(gemm.columns, vectors * width), vectors * width
    )
    groups, depth_axis, _, columns = panels.index_map.axes
    first = replace(
        panels, index_map=replace(panels.index_map, axes=(groups, depth_axis, (), columns))
    )
    kernel.input("weights", first, width, gemm.sum_type)
    kernel.extent("panel_pitch", panels.stride(2))
    return panels.stride(1)
