"""Precision "fp16": which float32 tensors are stored in half.

Kernels compute in float32 whatever they load, so after fusion only storage is left to decide. Half
goes where it pays, which is where products read and convolutions write. Whatever tends to be huge
stays as it is: masks, variances, attention's scores, and sums that are about to be normalized.
"""

from collections.abc import Callable, Iterable

import numpy as np

from clarinet.ir.expression import Expression
from clarinet.ir.graph import Graph
from clarinet.ir.loop import Loop
from clarinet.ir.node import Node, computing_in
from clarinet.ir.primitives import (
    Attention,
    Concatenate,
    Convolution,
    Foreign,
    Fused,
    Map,
    MatMul,
    NormalizeRows,
    Pool,
    QuantizedMatMul,
    Reduce,
    Sort,
    Suppress,
    View,
    producer_of,
)
from clarinet.ir.tensor import Tensor, apply, unview, view
from clarinet.ir.types import FLOAT16, FLOAT32
from clarinet.passes.constants import remembered
from clarinet.symbolic import surely_equal

_ALIASING = View, Concatenate
_IN_FULL_ONLY = Foreign, Loop, Sort, Suppress
_LOWEST_PEAK = 2**-12


def store_in_half(graph: Graph) -> Graph:
    if all(node.precision != "fp16" for node in graph.nodes):
        return graph
    narrowed = {x for family in _families(graph) if _pays(graph, family) for x in family}

    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Tensor | None:
        primitive, output = node.primitive, node.outputs[0]
        if isinstance(primitive, Concatenate) and output in narrowed:
            return apply(primitive, *(_halved(new(x)) for x in node.inputs))
        if isinstance(primitive, _ALIASING) or not _allows_half(node):
            return None
        weights = _weights(node)
        fits = all(map(_fits_half, weights))
        inputs = [_halved(new(x)) if x in weights and fits else new(x) for x in node.inputs]
        if output in narrowed:
            primitive = with_epilogue(node, Expression.stored_in_half)
        elif primitive.infer([x.stored_type for x in inputs]) != [output.stored_type]:
            primitive = with_epilogue(node, lambda same: same)
        with computing_in("fp16" if fits else "tf32"):  # The same digits, with float32's range.
            return apply(primitive, *inputs)

    return graph.rewrite(rule)


def _families(graph: Graph) -> Iterable[list[Tensor]]:
    """The float32 tensors, in groups that have to be stored in one type."""
    family_of: dict[Tensor, list[Tensor]] = {x: [x] for x in graph.inputs}
    for node in graph.nodes:
        family_of.update((x, [x]) for x in node.outputs)
        # A maximum has to stay equal to the element that it is, as in a search for peaks.
        is_maximum = isinstance(node.primitive, Pool) and node.primitive.kind == "max"
        for x in node.inputs if is_maximum or isinstance(node.primitive, _ALIASING) else ():
            if not x.is_constant and family_of[x] is not (joined := family_of[node.outputs[0]]):
                family_of[x].extend(joined)
                family_of.update(dict.fromkeys(joined, family_of[x]))
    distinct = {id(family): family for family in family_of.values()}
    return (family for family in distinct.values() if family[0].dtype == FLOAT32)


def _pays(graph: Graph, family: list[Tensor]) -> bool:
    ends = [(x, node) for x in family for node in (x.node, *graph.readers[x])]
    if not all(node and _allows_half(node) for _, node in ends):
        return False
    joined = (x for _, node in ends if node for x in _joined_constants(node))
    if not all(map(_fits_half, joined)):
        return False
    kernels = [(x, node) for x, node in ends if node and not isinstance(node.primitive, _ALIASING)]
    if any(x in _operands(node) for x, node in kernels):
        return True
    writers = [producer_of(node.primitive) for x, node in kernels if x.node is node]
    readers = [producer_of(node.primitive) for x, node in kernels if x.node is not node]
    return all(isinstance(x, Convolution | Pool) for x in writers) and not all(
        isinstance(x, NormalizeRows | Reduce) for x in readers
    )


def _allows_half(node: Node) -> bool:
    return node.precision == "fp16" and not isinstance(producer_of(node.primitive), _IN_FULL_ONLY)


def _joined_constants(node: Node) -> list[Tensor]:
    is_joining = isinstance(node.primitive, Concatenate)
    return [x for x in node.inputs if is_joining and x.is_constant]


def _operands(node: Node) -> tuple[Tensor, ...]:
    if isinstance(producer_of(node.primitive), QuantizedMatMul):
        return node.inputs[:1]
    factors = {Convolution: 2, MatMul: 2, Attention: 3}.get(type(producer_of(node.primitive)), 0)
    return node.inputs[:factors]


def _weights(node: Node) -> list[Tensor]:
    """Those of a depthwise convolution are too few to matter."""
    product = producer_of(node.primitive)
    is_depthwise = isinstance(product, Convolution) and surely_equal(
        product.groups, node.inputs[0].extents[-1]
    )
    return [] if is_depthwise else [x for x in _operands(node) if x.is_constant]


@remembered
def _fits_half(weights: Tensor) -> bool:
    """A scale that has been folded in can make them huge, or leave them few digits."""
    peak = np.abs(weights.fold()).max(initial=0)
    return bool(peak == 0 or _LOWEST_PEAK <= peak <= np.finfo(FLOAT16).max)


def _halved(x: Tensor) -> Tensor:
    """A constant in half. Its source is converted, so that a broadcast is still stored once."""
    if x.dtype != FLOAT32:
        return x
    source, index_map = unview(x)
    return view(apply(Map(Expression.identity(FLOAT32).stored_in_half()), source), index_map)


def with_epilogue(node: Node, change: Callable[[Expression], Expression]) -> Map | Fused:
    match node.primitive:
        case Map(expression):
            return Map(change(expression))
        case Fused(producer, arity, epilogue):
            return Fused(producer, arity, change(epilogue))
    identity = Expression.identity(node.outputs[0].dtype)
    return Fused(node.primitive, len(node.inputs), change(identity))
