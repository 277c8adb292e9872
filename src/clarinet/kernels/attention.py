"""Attention in one kernel, on tensor cores: its scores never leave the registers."""

import math

from clarinet.ir.expression import Argument, Call, Expression, Literal
from clarinet.ir.node import Node
from clarinet.ir.primitives import Fused, MatMul, NormalizeRows, Pad, producer_of
from clarinet.ir.types import BOOL, FLOAT16, DType, ceil_div
from clarinet.kernels.builder import Emitter, KernelBuilder
from clarinet.kernels.gemm.tensor_cores import CHUNK, widest_fetch
from clarinet.kernels.movement import padded_copy
from clarinet.kernels.operands import Operand
from clarinet.kernels.profile import Profile
from clarinet.kernels.units import Part

# A warp holds its queries and its sums in registers.
_WIDEST_HEAD = 128
_QUERIES_IN_A_WARP = 16


def fits(profile: Profile, scores: Node, shares: Node, mixture: Node) -> bool:
    steps = [producer_of(node.primitive) for node in (scores, shares, mixture)]
    if not profile.has_tensor_cores or steps != [MatMul(), NormalizeRows("softmax"), MatMul()]:
        return False
    (queries, keys), values = scores.inputs[:2], mixture.inputs[1]
    widths = queries.shape[-1], values.shape[-1]
    return (
        all(x.dtype == FLOAT16 for x in (queries, keys, values))
        and all(0 < width <= _WIDEST_HEAD and width % 16 == 0 for width in widths)
        and scores.outputs[0].dtype.kind == "f"
        and (not isinstance(shares.primitive, Fused) or _is_known(shares.primitive.epilogue))
    )


def try_to_emit(emitter: Emitter, scores: Part, shares: Part, mixture: Part) -> bool:
    warps = emitter.choose("warps of fused attention", [4, 2, 8, 0])
    if not 0 < 32 * warps <= emitter.profile.max_group_size:
        return False
    *batch, length, _ = scores.result.shape
    heads = math.prod(batch)

    def by_head(x: Operand) -> Operand:
        return x.reshaped(heads, *x.shape[-2:])

    def in_chunks(x: Operand) -> Operand:
        is_ready = widest_fetch(x, FLOAT16) == CHUNK
        return x if is_ready else padded_copy(emitter, x, Pad(((0, 0),) * 3), FLOAT16)

    queries, values = in_chunks(by_head(scores.inputs[0])), in_chunks(by_head(mixture.inputs[1]))
    keys = in_chunks(by_head(scores.inputs[1]).transposed(0, 2, 1))
    kernel = KernelBuilder(emitter)
    kernel.input("queries", queries)
    kernel.input("keys", keys)
    kernel.input("values", values)
    kernel.epilogue("scoring", scores.result.rearranged(by_head), 8)
    kernel.output(mixture.result.rearranged(by_head), 2)
    kernel.extent("query_count", length)
    kernel.extent("key_count", keys.shape[1])
    kernel.extent("tiles", tiles := ceil_div(length, warps * _QUERIES_IN_A_WARP))
    kernel.launch(
        "attention",
        heads * tiles * 32 * warps,
        32 * warps,
        depth=queries.shape[-1],
        width=values.shape[-1],
        drops_nan=any(isinstance(term, Literal) for term in shares.result.epilogue.terms),
    )
    return True


def _is_known(epilogue: Expression) -> bool:
    """Whether the shares are only stored in half, or made zero where a whole row is masked."""
    dtype = epilogue.terms[0].dtype
    known = Expression.identity(dtype), _zero_for_nan(dtype)
    return any(epilogue in (x, x.stored_in_half()) for x in known)


def _zero_for_nan(dtype: DType) -> Expression:
    is_nan, zero = Call("not_equal", (0, 0), BOOL), Literal(bytes(dtype.itemsize), dtype)
    return Expression((Argument(0, dtype), is_nan, zero, Call("where", (1, 2, 0), dtype)))
