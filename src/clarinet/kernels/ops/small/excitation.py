"""Squeeze-and-excite in two launches, of which the first may be the depthwise convolution's.

The first layer is linear. So each work-group that sums a block of pixels and channels multiplies
its sums by that layer's weights, and the second launch adds these parts up.
"""

import math
from typing import Any

from clarinet.ir.types import FLOAT32, ceil_div
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand
from clarinet.kernels.ops.convolution.depthwise import choose_tile, declare_depthwise
from clarinet.kernels.ops.convolution.dispatch import emit_convolution
from clarinet.kernels.ops.elementwise.map import emit_map
from clarinet.kernels.ops.gemm.packing import pack_columns
from clarinet.kernels.ops.gemm.problem import Gemm
from clarinet.kernels.ops.gemm.prologue import try_gemm_with_prologue
from clarinet.kernels.ops.part import Part
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import typical

LANES = 4
MOST_HIDDEN = 512
# Neighbouring work-items take neighbouring vectors of channels.
_SQUEEZED_VECTORS, _EXCITED_VECTORS = 8, 16
_PIXELS_IN_AN_ITEM = 4
# More work-groups than these only make more parts to add up.
_GROUPS_FOR_A_UNIT, _MOST_BLOCKS = 32, 128


def local_bytes(profile: Profile, hidden: int) -> int:
    return FLOAT32.itemsize * (LANES * _group_size(profile) + 2 * max(hidden, profile.group_size))


def try_excitation(emitter: Emitter, pool: Part, first: Part, second: Part) -> bool:
    if not emitter.choose("squeeze and excite", [True, False]):
        return False
    (x,), kernel = pool.inputs, KernelBuilder(emitter)
    pixels = math.prod(x.shape[axis] for axis in pool.primitive.axes)
    images = math.prod(pool.result.shape[:-1])
    kernel.input("x", x.reshaped(images, pixels, x.shape[-1]), LANES)
    kernel.loop_end("tasks", pixels)
    tasks = ceil_div(typical(pixels), _PIXELS_IN_AN_ITEM)
    parts = _squeeze(emitter, kernel, "ops/small/squeeze.cl", pool, first, tasks)
    _excite(emitter, parts, first, second)
    return True


def try_excited_block(emitter: Emitter, depthwise: Part, pool: Part, *others: Part) -> bool:
    """`others` are the two layers, the map that scales, and maybe a pointwise convolution."""
    if not emitter.choose("squeeze and excite", [True, False]):
        return False
    first, second, scaling, *projection = others
    kernel, result = KernelBuilder(emitter), depthwise.result
    tile = choose_tile(emitter, depthwise.primitive, result.shape)
    kernel.epilogue("after", result, LANES)
    kernel.destination("out", result.destination, LANES)
    variables = declare_depthwise(
        emitter, kernel, depthwise.primitive, depthwise.inputs, result.shape, tile
    )
    counts = *result.shape[1:-2], ceil_div(result.shape[-2], tile)
    kernel.extents("tiles", counts)
    kernel.loop_end("tasks", math.prod(counts))
    template, tasks = "ops/small/depthwise_squeeze.cl", typical(math.prod(counts))
    _excite(
        emitter, _squeeze(emitter, kernel, template, pool, first, tasks, **variables), first, second
    )
    if not projection or not try_gemm_with_prologue(emitter, scaling, *projection):
        emit_map(emitter, scaling.result)
        for part in projection:
            emit_convolution(emitter, *part)
    return True


def _squeeze(
    emitter: Emitter,
    kernel: KernelBuilder,
    template: str,
    pool: Part,
    layer: Part,
    tasks: int,
    **variables: Any,
) -> Operand:
    """Returns (images, parts, hidden). An image has about so many `tasks` for each channel."""
    profile, gemm = emitter.profile, Gemm.of_layer(*layer)
    images, channels, hidden = gemm.rows, gemm.depth, gemm.columns
    vectors = min(_SQUEEZED_VECTORS, 1 << (channels // LANES - 1).bit_length())
    chunks = ceil_div(channels, vectors * LANES)
    size = min(_group_size(profile), max(vectors << (tasks - 1).bit_length(), profile.wave_size))
    to_fill = ceil_div(_GROUPS_FOR_A_UNIT * profile.compute_units, typical(images) * chunks)
    rounds = ceil_div(tasks, size // vectors * min(to_fill, _MOST_BLOCKS))
    blocks = ceil_div(tasks, size // vectors * rounds)

    parts = Operand.fresh((images, blocks * chunks, hidden), FLOAT32)
    kernel.input("squeezing", pack_columns(emitter, gemm.weights, hidden))
    kernel.destination("parts", parts, 1)
    pixels = math.prod(pool.inputs[0].shape[axis] for axis in pool.primitive.axes)
    kernel.extent("divisor", pixels if pool.primitive.kind == "mean" else 1)
    groups = kernel.grid(
        ("image", images, 1), ("block", blocks, 1), ("chunk", chunks, 1), of_groups=True
    )
    variables |= {"vectors": vectors, "blocks": blocks, "chunks": chunks, "hidden": hidden}
    variables["channels"] = channels
    kernel.launch(template, groups * size, size, **variables)
    return parts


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
        "ops/small/excite.cl",
        kernel.grid(*axes, of_groups=True) * size,
        size,
        hidden=hidden,
        across=min(1 << (hidden - 1).bit_length(), size),
        vectors=vectors,
    )


def _group_size(profile: Profile) -> int:
    return min(profile.group_size, profile.max_group_size)
