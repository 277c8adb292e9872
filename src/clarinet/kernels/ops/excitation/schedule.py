"""Squeeze-and-excite in two launches, of which the first may be the depthwise convolution's.

The first layer is linear. So each work-group that sums a block of pixels and channels multiplies
its sums by that layer's weights, and the second launch adds these parts up.
"""

import math
from typing import Any

from clarinet.ir.primitives import Pad, Reduce
from clarinet.ir.types import FLOAT32, ceil_div
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand
from clarinet.kernels.ops.convolution import expansion
from clarinet.kernels.ops.convolution.depthwise import choose_tile, declare_depthwise
from clarinet.kernels.ops.convolution.dispatch import emit_convolution
from clarinet.kernels.ops.elementwise.map import emit_map
from clarinet.kernels.ops.gemm.packing import pack_columns
from clarinet.kernels.ops.gemm.problem import Gemm
from clarinet.kernels.ops.gemm.prologue import try_gemm_with_prologue
from clarinet.kernels.ops.movement.copies import padded_copy
from clarinet.kernels.ops.part import Part
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import Extent, typical

LANES = 4
MOST_HIDDEN = 512
# Neighbouring work-items take neighbouring vectors of channels.
_SQUEEZED_VECTORS, _EXCITED_VECTORS = 8, 16
_PIXELS_IN_A_TASK = 8
# It has a work-item for each of its channels.
SMALLEST_GROUP = _SQUEEZED_VECTORS * LANES
# More work-groups than these only make more parts to add up.
_GROUPS_FOR_A_UNIT, _MOST_BLOCKS = 32, 128


def local_bytes(profile: Profile, hidden: int) -> int:
    return FLOAT32.itemsize * (LANES * _group_size(profile) + 2 * max(hidden, profile.group_size))


def try_excitation(emitter: Emitter, pool: Part, first: Part, second: Part) -> bool:
    if not emitter.choose("squeeze and excite", [True, False]):
        return False
    (x,), kernel, pixels = pool.inputs, KernelBuilder(emitter), _pixels(pool)
    images = math.prod(pool.result.shape[:-1])
    kernel.input("x", x.reshaped(images, pixels, x.shape[-1]), LANES)
    kernel.extent("pixels", pixels)
    tasks, template = ceil_div(pixels, _PIXELS_IN_A_TASK), "ops/excitation/squeeze.cl"
    parts = _squeeze_tasks(emitter, kernel, template, pool, first, tasks, run=_PIXELS_IN_A_TASK)
    _excite(emitter, parts, first, second)
    return True


def try_excited_block(emitter: Emitter, *block: Part) -> bool:
    """One or two convolutions, the pool, its two layers, the scaling, and maybe a convolution."""
    if not emitter.choose("squeeze and excite", [True, False]):
        return False
    count = next(i for i, part in enumerate(block) if isinstance(part.primitive, Reduce))
    (*widening, depthwise), (pool, first, second, scaling, *narrowing) = (
        block[:count],
        block[count:],
    )
    if widening and (tile := expansion.choose_expansion(emitter, widening[0], depthwise)):
        kernel = KernelBuilder(emitter)
        groups, blocks, variables = expansion.declare_expansion(
            emitter, kernel, widening[0], depthwise, tile
        )
        parts = _declare_squeeze(emitter, kernel, pool, first, blocks, expansion.VECTORS, variables)
        size = expansion.GROUP_SIZE
        kernel.launch("ops/excitation/expansion_squeeze.cl", groups * size, size, **variables)
    else:
        for part in widening:
            emit_convolution(emitter, *part)
        parts = _squeeze_depthwise(emitter, depthwise, pool, first)
    _excite(emitter, parts, first, second)
    if not narrowing or not try_gemm_with_prologue(emitter, scaling, *narrowing):
        emit_map(emitter, scaling.result)
        for part in narrowing:
            emit_convolution(emitter, *part)
    return True


def _squeeze_depthwise(emitter: Emitter, depthwise: Part, pool: Part, layer: Part) -> Operand:
    kernel, (convolution, inputs, result) = KernelBuilder(emitter), depthwise
    tile = choose_tile(emitter, convolution, result.shape)
    kernel.epilogue("after", result, LANES)
    kernel.destination("out", result.destination, LANES)
    variables = declare_depthwise(emitter, kernel, convolution, inputs, result.shape, tile)
    kernel.extents("tiles", tiles := (*result.shape[1:-2], ceil_div(result.shape[-2], tile)))
    template = "ops/excitation/depthwise_squeeze.cl"
    return _squeeze_tasks(emitter, kernel, template, pool, layer, math.prod(tiles), **variables)


def _squeeze_tasks(
    emitter: Emitter,
    kernel: KernelBuilder,
    template: str,
    pool: Part,
    layer: Part,
    tasks: Extent,
    **variables: Any,
) -> Operand:
    """Launches a template that has so many `tasks` for each image and each vector of channels."""
    profile, (*outer, channels), usual = emitter.profile, pool.result.shape, typical(tasks)
    images = math.prod(outer)
    vectors = min(_SQUEEZED_VECTORS, 1 << (channels // LANES - 1).bit_length())
    chunks = ceil_div(channels, vectors * LANES)
    size = min(max(vectors << (usual - 1).bit_length(), SMALLEST_GROUP), _group_size(profile))
    to_fill = ceil_div(_GROUPS_FOR_A_UNIT * profile.compute_units, typical(images) * chunks)
    rounds = ceil_div(usual, size // vectors * min(to_fill, _MOST_BLOCKS))
    variables["blocks"] = blocks = ceil_div(usual, size // vectors * rounds)

    parts = _declare_squeeze(emitter, kernel, pool, layer, blocks, vectors, variables)
    kernel.loop_end("tasks", tasks)
    axes = ("image", images, 1), ("block", blocks, 1), ("chunk", chunks, 1)
    kernel.launch(template, kernel.grid(*axes, of_groups=True) * size, size, **variables)
    return parts


def _declare_squeeze(
    emitter: Emitter,
    kernel: KernelBuilder,
    pool: Part,
    layer: Part,
    blocks: Extent,
    vectors: int,
    variables: dict[str, Any],
) -> Operand:
    """Adds to the `variables` those of `squeezing.cl`. Returns its (images, parts, hidden)."""
    gemm = Gemm.of_layer(*layer)
    images, channels, hidden = gemm.rows, gemm.depth, gemm.columns
    chunks = ceil_div(channels, vectors * LANES)
    # Neighbouring work-items load neighbouring vectors, and past the last channel zeros.
    padding = Pad(((0, 0), (0, 0), (0, chunks * vectors * LANES - channels)))
    by_unit = padded_copy(emitter, gemm.weights.transposed(0, 2, 1), padding, gemm.weights.dtype)
    panels = pack_columns(emitter, by_unit, LANES).reshaped(hidden, chunks, vectors, LANES)
    kernel.input("squeezing", panels.transposed(1, 2, 0, 3), LANES)
    kernel.destination(
        "parts", parts := Operand.fresh((images, blocks * chunks, hidden), FLOAT32), 1
    )
    kernel.extent("divisor", _pixels(pool) if pool.primitive.kind == "mean" else 1)
    variables |= {"vectors": vectors, "chunks": chunks, "hidden": hidden, "channels": channels}
    return parts


def _pixels(pool: Part) -> Extent:
    return math.prod(pool.inputs[0].shape[axis] for axis in pool.primitive.axes)


def _excite(emitter: Emitter, parts: Operand, first: Part, second: Part) -> None:
    (images, count, hidden), gemm = parts.shape, Gemm.of_layer(*second)
    size, kernel = _group_size(emitter.profile), KernelBuilder(emitter)
    vectors = min(_EXCITED_VECTORS, size)
    kernel.input("parts", parts)
    kernel.epilogue("between", first.result.reshaped(images, hidden), 1)
    kernel.input("weights", pack_columns(emitter, gemm.weights, vectors * LANES), LANES)
    kernel.output(second.result.reshaped(images, gemm.columns), LANES)
    kernel.loop_end("count", count)
    kernel.loop_end("depth", hidden)
    kernel.extent("columns", gemm.columns)
    axes = ("image", images, 1), ("first_column", gemm.columns, vectors * LANES)
    kernel.launch(
        "ops/excitation/excite.cl",
        kernel.grid(*axes, of_groups=True) * size,
        size,
        hidden=hidden,
        across=min(1 << (hidden - 1).bit_length(), size),
        vectors=vectors,
    )


def _group_size(profile: Profile) -> int:
    return min(profile.group_size, profile.max_group_size)
