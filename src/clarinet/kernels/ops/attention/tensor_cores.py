"""Flash attention on tensor cores: its scores never leave the registers."""

import math
from dataclasses import replace

from clarinet.ir.primitives import Pad
from clarinet.ir.types import FLOAT16, ceil_div, round_up
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand
from clarinet.kernels.ops.attention.problem import Problem
from clarinet.kernels.ops.gemm.tensor_cores.operands import CHUNK, widest_fetch
from clarinet.kernels.ops.gemm.tensor_cores.schedule import element_type
from clarinet.kernels.ops.movement.copies import padded_copy
from clarinet.symbolic import typical

_QUERIES_IN_A_WARP, _FEATURES_IN_A_STEP = 16, 16
# A warp holds its sums in registers.
_WIDEST_HEAD = 128
# For each compute unit. With fewer, wgmma's latency costs more than its rate gains.
_FEWEST_SCORES_FOR_WARPGROUPS = 16 << 10


def try_tensor_cores(emitter: Emitter, problem: Problem) -> bool:
    x = problem.inputs
    types = (element_type(emitter, x.queries.dtype, y.dtype, None) for y in (x.keys, x.values))
    if set(types) != {FLOAT16} or max(problem.depth, problem.width) > _WIDEST_HEAD:
        return False
    warps = emitter.choose("flash attention warps", [4, 2, 8, 0])
    if not 0 < 32 * warps <= emitter.profile.max_group_size:
        return False

    def in_chunks(y: Operand) -> Operand:
        lacking = -int(y.shape[-1]) % _FEATURES_IN_A_STEP
        if not lacking and widest_fetch(y, FLOAT16) == CHUNK:
            return y
        return padded_copy(emitter, y, Pad(((0, 0), (0, 0), (0, 0), (0, lacking))), FLOAT16)

    queries, keys, values = map(in_chunks, (x.queries, x.keys, x.values))
    problem = replace(problem, inputs=replace(x, queries=queries, keys=keys, values=values))
    kernel = KernelBuilder(emitter)
    kernel.uses_tensor_cores = True
    kernel.output(problem.result, 4)
    heads = ("batch", problem.batch, 1), ("head", problem.heads, 1)
    tiles = "tile_number", ceil_div(problem.query_count, warps * _QUERIES_IN_A_WARP), 1
    kernel.extent("tile_count", tiles[1])
    # Tiles of one head share its keys. But with causality the longest have to start first.
    axes = (tiles, *heads) if problem.primitive.has_ends else (*heads, tiles)
    groups = kernel.grid(*axes, of_groups=True)
    kernel.launch(
        "ops/attention/flash_tensor_cores.cl",
        groups * 32 * warps,
        32 * warps,
        by_warpgroups=warps % 4 == 0 and _by_warpgroups(emitter, problem),
        block=_keys_in_a_block(typical(problem.key_count)),
        padded_depth=round_up(problem.depth, _FEATURES_IN_A_STEP),
        padded_width=round_up(problem.width, _FEATURES_IN_A_STEP),
        **problem.declare(kernel, 1, 8),
    )
    return True


def _by_warpgroups(emitter: Emitter, problem: Problem) -> bool:
    if not emitter.profile.has_warpgroups:
        return False
    sizes = problem.batch, problem.heads, problem.query_count, problem.key_count
    scores = math.prod(map(typical, sizes)) // emitter.profile.compute_units
    is_large = scores >= _FEWEST_SCORES_FOR_WARPGROUPS
    return emitter.choose("flash attention by warpgroups", [is_large, not is_large])


def _keys_in_a_block(keys: int) -> int:
    """The shorter one costs a tenth more for each key, but may waste less at the end."""
    return 32 if 1.1 * round_up(keys, 32) < round_up(keys, 64) else 64
