"""Which kernels compute which primitive."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from clarinet.ir import primitives
from clarinet.ir.node import Node, named
from clarinet.ir.primitives import Foreign, Fused, Map, Reinterpret, View, producer_of
from clarinet.ir.tensor import Tensor
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.fusion.units import Unit
from clarinet.kernels.ops.attention.dispatch import WIDEST_HEAD, emit_attention
from clarinet.kernels.ops.convolution.dispatch import emit_convolution
from clarinet.kernels.ops.elementwise.iota import emit_iota
from clarinet.kernels.ops.elementwise.map import emit_lookup, emit_map
from clarinet.kernels.ops.gemm.dispatch import emit_matmul, preferred_layouts
from clarinet.kernels.ops.gemm.packed.dispatch import emit_quantized_gather, emit_quantized_matmul
from clarinet.kernels.ops.image.histogram import emit_count
from clarinet.kernels.ops.image.integral import emit_integrate
from clarinet.kernels.ops.image.masks import emit_connect, emit_locate, emit_thin
from clarinet.kernels.ops.image.stencil import emit_stencil
from clarinet.kernels.ops.movement.copies import emit_reinterpret
from clarinet.kernels.ops.movement.gather import emit_gather
from clarinet.kernels.ops.movement.pad import emit_pad
from clarinet.kernels.ops.movement.resample import emit_resample
from clarinet.kernels.ops.movement.update import emit_update
from clarinet.kernels.ops.part import Part
from clarinet.kernels.ops.reduction.normalize_rows import emit_normalize_rows
from clarinet.kernels.ops.reduction.reduce import emit_reduce
from clarinet.kernels.ops.reduction.scan import emit_accumulate
from clarinet.kernels.ops.selection.nms import emit_suppress
from clarinet.kernels.ops.selection.scatter import emit_scatter
from clarinet.kernels.ops.selection.sort import emit_sort
from clarinet.kernels.ops.window.pool import emit_pool
from clarinet.kernels.targets.profile import Profile

_EMITTERS: dict[type, Callable[[Emitter, Any, Sequence[Operand], Result], None]] = {
    primitives.Accumulate: emit_accumulate,
    primitives.Attention: emit_attention,
    primitives.Connect: emit_connect,
    primitives.Convolution: emit_convolution,
    primitives.Count: emit_count,
    primitives.Gather: emit_gather,
    primitives.Integrate: emit_integrate,
    primitives.Iota: emit_iota,
    primitives.Locate: emit_locate,
    primitives.Lookup: emit_lookup,
    primitives.MatMul: emit_matmul,
    primitives.NormalizeRows: emit_normalize_rows,
    primitives.Pad: emit_pad,
    primitives.Pool: emit_pool,
    primitives.QuantizedGather: emit_quantized_gather,
    primitives.QuantizedMatMul: emit_quantized_matmul,
    primitives.Reduce: emit_reduce,
    primitives.Reinterpret: emit_reinterpret,
    primitives.Resample: emit_resample,
    primitives.Scatter: emit_scatter,
    primitives.Sort: emit_sort,
    primitives.Stencil: emit_stencil,
    primitives.Suppress: emit_suppress,
    primitives.Thin: emit_thin,
    primitives.Update: emit_update,
}


def emit_unit(emitter: Emitter, unit: Unit, inputs: Sequence[Operand], output: Operand) -> None:
    """Emit the launches for anything but a view or a concatenation, which placement resolves."""
    if not output.index_map.is_empty:
        _emit_parts(emitter, unit, unit.parts(inputs, output))


def _emit_parts(emitter: Emitter, unit: Unit, parts: dict[Node, Part]) -> None:
    for_last = emitter.at(unit.nodes[-1].precision, unit.overflow_flags(parts))
    if unit.try_to_emit and unit.try_to_emit(for_last, *parts.values()):
        return
    if head := unit.head:
        head = replace(head, flags=unit.flags, is_beside_flags=unit.is_beside_flags)
        _emit_parts(emitter, head, {node: parts[node] for node in head.nodes})
        emitter, last = emitter.for_layer(len(head.nodes)), unit.nodes[-1]
        parts = {last: parts[last]}
    for node, part in parts.items():
        for_node = emitter.at(node.precision, unit.overflow_flags({node: part}))
        with named(*node.names):
            if part.primitive is None:
                emit_map(for_node, part.result)
            else:
                _EMITTERS[type(part.primitive)](for_node, *part)


def why_unsupported(node: Node, profile: Profile) -> str | None:
    """What keeps a device with this profile from running `node`, if anything does."""
    primitive = node.primitive
    if isinstance(primitive, Foreign):
        return primitive.reason
    if isinstance(primitive, View | Reinterpret):
        return None
    dtypes = {x.dtype for x in (*node.inputs, *node.outputs)}
    if isinstance(primitive, Fused):
        dtypes.update(term.dtype for term in primitive.epilogue.terms)
    if isinstance(formula := producer_of(primitive), Map | primitives.Lookup | primitives.Stencil):
        dtypes.update(term.dtype for term in formula.expression.terms)
    if isinstance(formula, primitives.Attention):
        if max(x.extents[-1] for x in node.inputs[:3]) > WIDEST_HEAD:
            return f"its heads have more than {WIDEST_HEAD} features"
        dtypes.update(term.dtype for term in formula.scoring.terms)
    lacking = sorted(str(dtype) for dtype in dtypes if not profile.supports(dtype))
    return f"the device has no {' or '.join(lacking)}" if lacking else None


def preferred_places(emitter: Emitter, node: Node) -> list[tuple[Tensor, Operand]]:
    """Inputs of `node` whose kernel would be spared a copy if they were computed into these."""
    if (
        isinstance(matmul := producer_of(node.primitive), primitives.MatMul)
        and matmul.sum_type is None
    ):
        return preferred_layouts(emitter.at(node.precision), *node.inputs[:2])
    return []


def wants_dot_product(node: Node) -> bool:
    if isinstance(product := producer_of(node.primitive), primitives.QuantizedMatMul):
        return product.rounds_input
    is_product = isinstance(producer_of(node.primitive), primitives.Convolution | primitives.MatMul)
    return is_product and node.inputs[0].dtype.kind in "iu"


def wants_tensor_cores(node: Node) -> bool:
    products = (
        primitives.Attention,
        primitives.Convolution,
        primitives.MatMul | primitives.QuantizedMatMul,
    )
    is_product = isinstance(producer_of(node.primitive), products)
    return is_product and (node.precision != "fp32" or node.inputs[0].dtype.itemsize < 4)
