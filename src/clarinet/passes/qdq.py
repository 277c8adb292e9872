"""QDQ models: a node between `DequantizeLinear` and `QuantizeLinear` works on the integers.

Only the first half of that pattern needs recognizing. A product of dequantized tensors becomes
exact integer sums times the scales, and fusion appends the `QuantizeLinear` that follows. A node
that only moves or picks elements does so with the integers.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from clarinet import nn
from clarinet.ir.graph import Graph
from clarinet.ir.halves import narrowed, widened
from clarinet.ir.index_map import IndexMap
from clarinet.ir.loop import Loop, all_nodes
from clarinet.ir.node import Node
from clarinet.ir.packing import Packing
from clarinet.ir.primitives import (
    Concatenate,
    Convolution,
    Dequantize,
    DequantizeLinear,
    Gather,
    MatMul,
    Pack,
    Pool,
    QuantizedMatMul,
    QuantizeLinear,
    View,
)
from clarinet.ir.tensor import Tensor, apply, apply_all, as_tensor, broadcast, unview, view
from clarinet.ir.types import FLOAT32, INT8, INT32, DType, integer_limits
from clarinet.nn.integer.products import centered, conv_sums, matmul_sums
from clarinet.nn.quantization import stored_steps
from clarinet.nn.weights import dequantized_blocks
from clarinet.symbolic import rough_size, surely_equal

# Any more products of two differences of bytes might overflow int32.
_DEEPEST_SUM = (2**31 - 1) // 255**2


@dataclass(frozen=True)
class _Quantized:
    """Integers in the new graph, with a scale and a zero point that broadcast against them."""

    integers: Tensor
    scale: Tensor
    zero_point: Tensor

    def real(self, dtype: DType) -> Tensor:
        return dequantized_blocks(self.integers, self.scale, self.zero_point, dtype=dtype)

    def through(self, index_map: IndexMap) -> "_Quantized":
        def follow(parameter: Tensor) -> Tensor:
            if surely_equal(unview(parameter)[0].numel, 1):
                return unview(parameter)[0].reshape()
            spread = view(broadcast(parameter, self.integers.extents), index_map)
            return _unbroadcast(spread, range(spread.ndim))

        return _Quantized(view(self.integers, index_map), *map(follow, self.parameters))

    @property
    def parameters(self) -> tuple[Tensor, Tensor]:
        return self.scale, self.zero_point

    @property
    def is_in_bytes(self) -> bool:
        return self.integers.dtype.itemsize == 1

    @property
    def is_per_tensor(self) -> bool:
        return all(surely_equal(x.numel, 1) for x in self.parameters)

    def varies_only_along(self, axis: int) -> bool:
        return all(not x.ndim or surely_equal(x.extents[axis], x.numel) for x in self.parameters)

    def has(self, dtype: DType, *parameters: Tensor) -> bool:
        """Whether it is known to have that type, and that one scale and zero point throughout."""
        return self.integers.dtype == dtype and all(
            all(x.is_constant and surely_equal(x.numel, 1) for x in (a, b)) and a.fold() == b.fold()
            for a, b in zip(self.parameters, parameters, strict=True)
        )


def lower_qdq(graph: Graph) -> Graph:
    """Leaves no `QuantizeLinear` or `DequantizeLinear` but those of constants, which fold."""
    if not any(
        isinstance(x.primitive, QuantizeLinear | DequantizeLinear) for x in all_nodes(graph)
    ):
        return graph
    dequantized: dict[Tensor, _Quantized] = {}

    def integers_of(x: Tensor) -> _Quantized | None:
        source, index_map = unview(x)
        found = _of_constant(source) if source.is_constant else dequantized.get(source)
        return found and found.through(index_map)

    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Tensor | Sequence[Tensor] | None:
        inputs, output = list(map(new, node.inputs)), node.outputs[0]
        result: _Quantized | Tensor | None = None
        match primitive := node.primitive:
            case Loop(body):
                return apply_all(replace(primitive, body=lower_qdq(body)), *inputs)
            case QuantizeLinear():
                return _quantized(primitive, integers_of(node.inputs[0]), *inputs)
            case DequantizeLinear():
                result = _Quantized(*inputs)
            case View() if not _saves_work(graph, node):
                pass
            case View() | Gather() | Pool("max"):
                result = _moved(node, [integers_of(node.inputs[0])], inputs[1:])
            case Concatenate():
                result = _moved(node, list(map(integers_of, node.inputs)), [])
            case Convolution() | MatMul():
                result = _product(node, *map(integers_of, node.inputs))
            case QuantizedMatMul(packing) if matrix := _of_packed(packing, *inputs[1:]):
                transposed = IndexMap.dense(matrix.integers.extents).transposed((1, 0))
                result = _product(node, integers_of(node.inputs[0]), matrix.through(transposed))
        if not isinstance(result, _Quantized):
            return result
        dequantized[output] = result
        return result.real(output.dtype)

    return graph.rewrite(rule)


def _of_constant(x: Tensor) -> _Quantized | None:
    match x.node:
        case Node(DequantizeLinear(), inputs):
            return _Quantized(*inputs)
        case Node(Dequantize(packing), parts):
            return _of_packed(packing, *parts)
    return None


def _of_packed(packing: Packing, content: Tensor, *parameters: Tensor) -> _Quantized | None:
    """What a matrix was packed from, if a row has one scale."""
    if content.node is None or not isinstance(content.node.primitive, Pack) or packing.blocks > 1:
        return None
    (integers,), (scale, *levels) = content.node.inputs, parameters
    level = _unbroadcast(levels[0], range(2)) if levels else as_tensor(packing.middle)
    shift = packing.middle if integers.dtype == INT8 else 0
    return _Quantized(integers, scale, level.astype(INT32) - shift)


def _quantized(
    primitive: QuantizeLinear, source: _Quantized | None, x: Tensor, scale: Tensor, zero: Tensor
) -> Tensor:
    if source and source.has(zero.dtype, scale, zero):
        integers = source.integers
    elif primitive.rounds_quotient:  # Only a cast is sure to round to float16.
        integers = stored_steps((widened(x) / scale).astype(x.dtype), zero)
    else:
        integers = stored_steps(x / scale, zero)
    limits = integer_limits(zero.dtype, primitive.bits)
    return nn.clip(integers, *limits) if primitive.bits else integers


def _saves_work(graph: Graph, node: Node) -> bool:
    """Whether to dequantize after a view. Before it, other readers can share the result."""
    (before,), (after,) = node.inputs, node.outputs
    growth = rough_size(after.numel) - rough_size(before.numel)
    return growth < 0 or (growth == 0 and graph.only_reader(before) is node)


def _moved(
    node: Node, data: Sequence[_Quantized | None], coordinates: Sequence[Tensor]
) -> _Quantized | None:
    first = data[0]
    if first is None or not first.is_in_bytes:
        return None
    alike = [x.integers for x in data if x and x.has(first.integers.dtype, *first.parameters)]
    if len(alike) < len(data) or first.scale.fold() <= 0:
        return None
    if isinstance(node.primitive, View):
        return first.through(node.primitive.index_map)
    return replace(first, integers=apply(node.primitive, *alike, *coordinates))


def _product(node: Node, x: _Quantized | None, weights: _Quantized | None) -> Tensor | None:
    if not (x and weights and x.is_in_bytes and weights.is_in_bytes and x.is_per_tensor):
        return None
    primitive, (output,), extents = node.primitive, node.outputs, weights.integers.extents
    is_convolution = isinstance(primitive, Convolution)
    # A scale that varies along the sum cannot be taken out of it.
    if not weights.varies_only_along(0 if is_convolution else -1):
        return None
    if (math.prod(extents[1:]) if is_convolution else extents[-2]) > _DEEPEST_SUM:
        return None
    if isinstance(primitive, Convolution):
        filters = centered(weights.integers, weights.zero_point)
        sums = conv_sums(x.integers, x.zero_point, filters, primitive.window, primitive.groups)
    else:
        a, b = (_unbroadcast(y, range(y.ndim - 2)) for y in (x.integers, weights.integers))
        sums = matmul_sums(a, x.zero_point, centered(b, weights.zero_point.reshape(-1)))
    product = sums * (x.scale.astype(FLOAT32) * weights.scale.reshape(-1))
    return broadcast(narrowed(product, output.dtype), output.extents)


def _unbroadcast(x: Tensor, axes: Iterable[int]) -> Tensor:
    """With one element along each of those axes that only repeats it."""
    source, index_map = unview(x)
    repeats = set(filter(index_map.is_broadcast, axes))
    kept = tuple(() if axis in repeats else digits for axis, digits in enumerate(index_map.axes))
    return view(source, replace(index_map, axes=kept))
