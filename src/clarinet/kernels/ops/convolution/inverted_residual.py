"""A whole inverted residual block in one kernel: expansion, depthwise convolution and projection.

A work-group goes through the expanded channels 32 at a time, and keeps the projection's sums in
registers. So only the block's narrow input and output are ever in global memory.
"""

from clarinet.ir.primitives import Pad
from clarinet.ir.types import FLOAT16, ceil_div, round_up
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.ops.convolution.expansion import (
    BYTES_OF_A_PIXEL,
    CHANNELS,
    GROUP_SIZE,
    LANES,
    Costs,
    Tile,
    choose_tile,
    declare_layers,
    suits_tensor_cores,
)
from clarinet.kernels.ops.costs import BYTE_COST
from clarinet.kernels.ops.gemm.packing import pack_columns
from clarinet.kernels.ops.movement.copies import padded_copy
from clarinet.kernels.ops.part import Part
from clarinet.symbolic import typical

MOST_FILTERS = 96
_PIXELS_OF_A_FRAGMENT, _PIXELS_OF_ALL_WARPS = 16, 128
_MOST_REGISTERS, _REGISTERS_BESIDES_SUMS = 128, 40
# A rough model in simple operations, fitted to an H100. Two work-groups share a compute unit, and
# wait together for each round of their expansion.
_GROUPS_AT_ONCE, _BUSY_SHARE, _PIXEL_OF_A_RUN = 2, 0.35, 3000
_ROUND_ON_TENSOR_CORES, _ROUND, _GROUP_START_AND_END = 120_000, 350_000, 1_800_000


def try_inverted_residual(
    emitter: Emitter, pointwise: Part, depthwise: Part, projection: Part
) -> bool:
    profile, (middle, weights) = emitter.profile, projection.inputs
    on_tensor_cores = suits_tensor_cores(profile, pointwise) and suits_tensor_cores(
        profile, projection
    )
    tile = _choose_tile(emitter, Costs(profile, pointwise, depthwise), projection, on_tensor_cores)
    if tile is None:
        return False
    kernel, (images, *_, channels), filters = KernelBuilder(emitter), middle.shape, weights.shape[0]
    blocks, variables = declare_layers(emitter, kernel, pointwise, depthwise, tile)
    pad = Pad(((0, -filters % CHANNELS), (0, -channels % CHANNELS)))
    matrix = padded_copy(emitter, weights.reshaped(filters, channels), pad, weights.dtype)
    if on_tensor_cores:
        kernel.input("projecting", matrix)
        variables["middle_flag"] = kernel.overflow_flag("middle", middle)
    else:
        by_channel = matrix.reshaped(1, *matrix.shape).transposed(0, 2, 1)
        kernel.input("projecting", pack_columns(emitter, by_channel, matrix.shape[0]), LANES)
    kernel.output(projection.result, 2 * LANES if on_tensor_cores else LANES)
    kernel.loop_end("chunks", ceil_div(channels, CHANNELS))
    way = "tensor_cores" if on_tensor_cores else "registers"
    kernel.launch(
        "ops/convolution/inverted_residual.cl",
        kernel.grid(("image", images, 1), ("block", blocks, 1), of_groups=True) * GROUP_SIZE,
        GROUP_SIZE,
        projector=f"ops/convolution/project_{way}.cl",
        filters=filters,
        # The sums leave fewer registers for the other layers.
        rolls_lines=True,
        pixels_at_once=1 if profile.has_few_registers else 4,
        **variables,
    )
    return True


def _choose_tile(
    emitter: Emitter, costs: Costs, projection: Part, on_tensor_cores: bool
) -> Tile | None:
    """None stands for a launch of the projection's own."""
    profile, middle = emitter.profile, projection.inputs[0]
    filters = round_up(projection.result.shape[-1], CHANNELS)

    def sums(tile: Tile) -> int:
        """Of a work-group."""
        if on_tensor_cores:
            return int(round_up(tile.pixels, _PIXELS_OF_A_FRAGMENT) * filters)
        return int(tile.pixels * filters)

    def cost(tile: Tile) -> float:
        groups = ceil_div(costs.count(tile), profile.compute_units)
        busy = _BUSY_SHARE * costs.of_chunk(tile) + sums(tile) * CHANNELS * costs.product
        rounds = ceil_div(costs.halo(tile), _PIXELS_OF_ALL_WARPS) * ceil_div(costs.depth, CHANNELS)
        waiting = rounds * (_ROUND_ON_TENSOR_CORES if on_tensor_cores else _ROUND)
        waiting += tile.run * _PIXEL_OF_A_RUN
        chunk = groups * busy + ceil_div(groups, _GROUPS_AT_ONCE) * waiting
        return float(costs.chunks * chunk + _GROUP_START_AND_END) * profile.compute_units

    def has_room(tile: Tile) -> bool:
        """In a work-item's registers, for the sums of both layers."""
        pixels = 4 * ceil_div(tile.pixels, _PIXELS_OF_ALL_WARPS) if on_tensor_cores else tile.run
        held = LANES * (pixels * filters // CHANNELS + tile.run)
        return bool(held + _REGISTERS_BESIDES_SUMS <= min(profile.registers, _MOST_REGISTERS))

    fitting = costs.tiles(CHANNELS * FLOAT16.itemsize if on_tensor_cores else BYTES_OF_A_PIXEL)
    each = filters * costs.product_in_gemm + 2 * middle.dtype.itemsize * BYTE_COST
    apart = min([costs.apart, *map(costs.fused, costs.tiles())])
    apart += typical(middle.index_map.size) * each + profile.operations_in_a_launch
    tiles = filter(has_room, fitting)
    # Without tensor cores it has been no faster than two launches, so only a tuner picks it.
    return choose_tile(emitter, "block's tile", tiles, cost, apart if on_tensor_cores else 0)
