"""Which products and softmaxes flash attention can compute."""

from clarinet.ir.expression import Argument, Call, Expression, Literal
from clarinet.ir.node import Node
from clarinet.ir.primitives import Fused, MatMul, NormalizeRows, producer_of
from clarinet.ir.types import BOOL, FLOAT16, DType
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import surely_at_most

# A warp holds its queries and its sums in registers.
_WIDEST_HEAD = 128


def fits(profile: Profile, scores: Node, probabilities: Node, attended: Node) -> bool:
    steps = [producer_of(node.primitive) for node in (scores, probabilities, attended)]
    if not profile.has_tensor_cores or steps != [MatMul(), NormalizeRows("softmax"), MatMul()]:
        return False
    (queries, keys), values = scores.inputs[:2], attended.inputs[1]
    widths = queries.extents[-1], values.extents[-1]
    return (
        all(x.dtype == FLOAT16 for x in (queries, keys, values))
        and surely_at_most(1, keys.extents[-1])
        and scores.outputs[0].dtype.kind == "f"
        and (
            not isinstance(probabilities.primitive, Fused)
            or _is_known(probabilities.primitive.epilogue)
        )
        # This pins them. A traced function's are free, but no program varies them.
        and all(0 < width <= _WIDEST_HEAD and width % 16 == 0 for width in map(int, widths))
    )


def _is_known(epilogue: Expression) -> bool:
    """Whether it only stores the probabilities in half, or zeroes a row that is all masked."""
    dtype = epilogue.terms[0].dtype
    known = Expression.identity(dtype), _zero_for_nan(dtype)
    return any(epilogue in (x, x.stored_in_half()) for x in known)


def _zero_for_nan(dtype: DType) -> Expression:
    is_nan, zero = Call("not_equal", (0, 0), BOOL), Literal(bytes(dtype.itemsize), dtype)
    return Expression((Argument(0, dtype), is_nan, zero, Call("where", (1, 2, 0), dtype)))
