"""Flash attention on tensor cores: its scores never leave the registers."""

import math

from clarinet.ir.expression import Literal
from clarinet.ir.primitives import Pad
from clarinet.ir.types import FLOAT16, ceil_div
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand
from clarinet.kernels.ops.gemm.tensor_cores.schedule import CHUNK, widest_fetch
from clarinet.kernels.ops.movement.copies import padded_copy
from clarinet.kernels.ops.part import Part

_QUERIES_IN_A_WARP = 16


def try_flash_attention(
    emitter: Emitter, scores: Part, probabilities: Part, attended: Part
) -> bool:
    warps = emitter.choose("flash attention warps", [4, 2, 8, 0])
    if not 0 < 32 * warps <= emitter.profile.max_group_size:
        return False
    *batch, length, _ = scores.result.shape
    heads = math.prod(batch)

    def by_head(x: Operand) -> Operand:
        return x.reshaped(heads, *x.shape[-2:])

    def in_chunks(x: Operand) -> Operand:
        is_ready = widest_fetch(x, FLOAT16) == CHUNK
        return x if is_ready else padded_copy(emitter, x, Pad(((0, 0),) * 3), FLOAT16)

    queries, values = in_chunks(by_head(scores.inputs[0])), in_chunks(by_head(attended.inputs[1]))
    keys = in_chunks(by_head(scores.inputs[1]).transposed(0, 2, 1))
    kernel = KernelBuilder(emitter)
    kernel.input("queries", queries)
    kernel.input("keys", keys)
    kernel.input("values", values)
    kernel.epilogue("scoring", scores.result.rearranged(by_head), 8)
    kernel.output(attended.result.rearranged(by_head), 2)
    kernel.extent("query_count", length)
    kernel.extent("key_count", keys.shape[1])
    kernel.extent("tiles", tiles := ceil_div(length, warps * _QUERIES_IN_A_WARP))
    kernel.launch(
        "ops/attention/flash_attention.cl",
        heads * tiles * 32 * warps,
        32 * warps,
        depth=queries.shape[-1],
        width=values.shape[-1],
        drops_nan=any(isinstance(term, Literal) for term in probabilities.result.epilogue.terms),
    )
    return True
