"""Which kernels compute which primitive."""

from collections.abc import Callable, Sequence
from typing import Any

from clarinet.errors import UnsupportedError
from clarinet.ir import primitives
from clarinet.ir.node import Node
from clarinet.ir.primitives import Foreign, Fused, Map, View
from clarinet.ir.tensor import Tensor
from clarinet.kernels import gemm, movement, reduction, sequential, window
from clarinet.kernels.builder import Emitter
from clarinet.kernels.operands import Operand, Result
from clarinet.kernels.profile import Profile
from clarinet.kernels.units import Unit

# Indices are 32-bit, and the margin is for ranges that are rounded up to whole groups or blocks.
MOST_ELEMENTS = 2**31 - 2**22

_EMITTERS: dict[type, Callable[[Emitter, Any, Sequence[Operand], Result], None]] = {
    primitives.Accumulate: sequential.emit_accumulate,
    primitives.Convolution: gemm.emit_convolution,
    primitives.Gather: movement.emit_gather,
    primitives.MatMul: gemm.emit_matmul,
    primitives.NormalizeRows: reduction.emit_normalize_rows,
    primitives.Pad: movement.emit_pad,
    primitives.Pool: window.emit_pool,
    primitives.Reduce: reduction.emit_reduce,
    primitives.Resample: movement.emit_resample,
    primitives.Scatter: sequential.emit_scatter,
    primitives.Sort: sequential.emit_sort,
    primitives.Suppress: sequential.emit_suppress,
}


def emit_unit(emitter: Emitter, unit: Unit, inputs: Sequence[Operand], output: Operand) -> None:
    """Emit the launches for anything but a view or a concatenation, which placement resolves."""
    (node,) = unit.nodes
    if any(x.size > MOST_ELEMENTS for x in (*node.inputs, *node.outputs)):
        raise UnsupportedError(
            f"node {node.label} has a tensor of more than {MOST_ELEMENTS:,} elements; "
            "use a smaller input or batch"
        )
    if output.index_map.size == 0:
        return
    primitive, result = node.primitive, Result.plain(output)
    if isinstance(primitive, Map):
        movement.emit_map(emitter, Result(output, primitive.expression, tuple(inputs)))
        return
    if isinstance(primitive, Fused):
        result = Result(output, primitive.epilogue, tuple(inputs[primitive.arity :]))
        inputs, primitive = inputs[: primitive.arity], primitive.producer
    _EMITTERS[type(primitive)](emitter, primitive, inputs, result)


def why_unsupported(node: Node, profile: Profile) -> str | None:
    """What keeps a device with this profile from running `node`, if anything does."""
    primitive = node.primitive
    if isinstance(primitive, Foreign):
        return primitive.reason
    if isinstance(primitive, View):
        return None
    dtypes = {x.dtype for x in (*node.inputs, *node.outputs)}
    if isinstance(primitive, Map | Fused):
        expression = primitive.expression if isinstance(primitive, Map) else primitive.epilogue
        dtypes.update(term.dtype for term in expression.terms)
    lacking = sorted(str(dtype) for dtype in dtypes if not profile.supports(dtype))
    return f"the device has no {' or '.join(lacking)}" if lacking else None


def wished_places(emitter: Emitter, node: Node) -> list[tuple[Tensor, Operand]]:
    """Inputs of `node` whose kernel would be spared a copy if they were computed into these."""
    if isinstance(matmul := _producer(node), primitives.MatMul) and matmul.sum_type is None:
        return gemm.wished_places(emitter, *node.inputs[:2])
    return []


def wants_dot_product(node: Node) -> bool:
    is_product = isinstance(_producer(node), primitives.Convolution | primitives.MatMul)
    return is_product and node.inputs[0].dtype.kind in "iu"


def _producer(node: Node) -> primitives.Primitive:
    return node.primitive.producer if isinstance(node.primitive, Fused) else node.primitive
