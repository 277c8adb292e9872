"""Flash attention on tensor cores: its scores never leave the registers."""

from dataclasses import replace

from clarinet.ir.primitives import Pad
from clarinet.ir.types import FLOAT16, round_up
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand
from clarinet.kernels.ops.attention.problem import Problem
from clarinet.kernels.ops.gemm.tensor_cores.schedule import CHUNK, element_type, widest_fetch
from clarinet.kernels.ops.movement.copies import padded_copy

_QUERIES_IN_A_WARP, _FEATURES_IN_A_STEP = 16, 16
# A warp holds its sums in registers.
_WIDEST_HEAD = 128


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
    kernel.output(problem.result, 2)
    groups = kernel.grid(
        ("batch", problem.batch, 1),
        ("head", problem.heads, 1),
        ("first_query", problem.query_count, warps * _QUERIES_IN_A_WARP),
        of_groups=True,
    )
    kernel.launch(
        "ops/attention/flash_tensor_cores.cl",
        groups * 32 * warps,
        32 * warps,
        padded_depth=round_up(problem.depth, _FEATURES_IN_A_STEP),
        padded_width=round_up(problem.width, _FEATURES_IN_A_STEP),
        **problem.declare(kernel, 1, 8),
    )
    return True
