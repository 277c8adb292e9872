"""Which kernels compute which primitive."""

from collections.abc import Callable, Sequence
from typing import Any

from clarinet.ir import primitives
from clarinet.ir.node import Node, named
from clarinet.ir.primitives import Foreign, Fused, Map, View, producer_of
from clarinet.ir.tensor import Tensor
from clarinet.kernels import features, gemm, maps, movement, reduction, sequential, stencil, window
from clarinet.kernels.builder import Emitter
from clarinet.kernels.operands import Operand, Result
from clarinet.kernels.profile import Profile
from clarinet.kernels.units import Unit

_EMITTERS: dict[type, Callable[[Emitter, Any, Sequence[Operand], Result], None]] = {
    primitives.Accumulate: sequential.emit_accumulate,
    primitives.Connect: features.emit_connect,
    primitives.Convolution: gemm.emit_convolution,
    primitives.Count: features.emit_count,
    primitives.Gather: movement.emit_gather,
    primitives.Locate: features.emit_locate,
    primitives.Lookup: maps.emit_lookup,
    primitives.MatMul: gemm.emit_matmul,
    primitives.NormalizeRows: reduction.emit_normalize_rows,
    primitives.Pad: movement.emit_pad,
    primitives.Pool: window.emit_pool,
    primitives.Reduce: reduction.emit_reduce,
    primitives.Resample: movement.emit_resample,
    primitives.Scatter: sequential.emit_scatter,
    primitives.Sort: sequential.emit_sort,
    primitives.Stencil: stencil.emit_stencil,
    primitives.Suppress: sequential.emit_suppress,
    primitives.Thin: features.emit_thin,
}


def emit_unit(emitter: Emitter, unit: Unit, inputs: Sequence[Operand], output: Operand) -> None:
    """Emit the launches for anything but a view or a concatenation, which placement resolves."""
    if output.index_map.size == 0:
        return
    parts = unit.parts(inputs, output)
    for_last = emitter.at(unit.nodes[-1].precision, unit.blame(parts))
    if unit.try_to_emit and unit.try_to_emit(for_last, *parts.values()):
        return
    for node, part in parts.items():
        for_node = emitter.at(node.precision, unit.blame({node: part}))
        with named(*node.names):
            if part.primitive is None:
                maps.emit_map(for_node, part.result)
            else:
                _EMITTERS[type(part.primitive)](for_node, *part)


def why_unsupported(node: Node, profile: Profile) -> str | None:
    """What keeps a device with this profile from running `node`, if anything does."""
    primitive = node.primitive
    if isinstance(primitive, Foreign):
        return primitive.reason
    if isinstance(primitive, View):
        return None
    dtypes = {x.dtype for x in (*node.inputs, *node.outputs)}
    if isinstance(primitive, Fused):
        dtypes.update(term.dtype for term in primitive.epilogue.terms)
    if isinstance(formula := producer_of(primitive), Map | primitives.Lookup | primitives.Stencil):
        dtypes.update(term.dtype for term in formula.expression.terms)
    lacking = sorted(str(dtype) for dtype in dtypes if not profile.supports(dtype))
    return f"the device has no {' or '.join(lacking)}" if lacking else None


def wished_places(emitter: Emitter, node: Node) -> list[tuple[Tensor, Operand]]:
    """Inputs of `node` whose kernel would be spared a copy if they were computed into these."""
    if (
        isinstance(matmul := producer_of(node.primitive), primitives.MatMul)
        and matmul.sum_type is None
    ):
        return gemm.wished_places(emitter.at(node.precision), *node.inputs[:2])
    return []


def wants_dot_product(node: Node) -> bool:
    is_product = isinstance(producer_of(node.primitive), primitives.Convolution | primitives.MatMul)
    return is_product and node.inputs[0].dtype.kind in "iu"


def wants_tensor_cores(node: Node) -> bool:
    is_product = isinstance(producer_of(node.primitive), primitives.Convolution | primitives.MatMul)
    return is_product and (node.precision != "fp32" or node.inputs[0].dtype.itemsize < 4)
