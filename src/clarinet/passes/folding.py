"""Folding a product's neighbours into its window and its weights."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from clarinet.ir.expression import Argument, Call, Literal
from clarinet.ir.graph import Graph
from clarinet.ir.node import Node, computing_in, named
from clarinet.ir.primitives import Convolution, Map, MatMul, Pad, Pool, producer_of
from clarinet.ir.tensor import Tensor, apply, as_tensor, broadcast, unview, view
from clarinet.ir.types import FLOAT32, FLOAT64
from clarinet.passes.fusion import highest_precision
from clarinet.symbolic import surely_at_most, surely_equal

# Beyond this, the order of the steps matters: a scale may take the weights out of float32's range,
# and adding a shift is a way to round.
_LARGEST_FOLDED = 2.0**20
# A smaller one, such as a layer scale, could leave weights that are stored in half few digits.
_SMALLEST_FOLDED_INTO_HALF = 2.0**-6


def fold_padding(graph: Graph) -> Graph:
    """Zeros added around an image become the padding of the convolution that reads it."""

    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Tensor | None:
        if not isinstance(convolution := node.primitive, Convolution):
            return None
        padded, index_map = unview(node.inputs[0])
        if padded.node is None or not isinstance(pad := padded.node.primitive, Pad):
            return None
        order = index_map.permutation_of(padded.extents)
        if order is None or pad.mode != "constant" or pad.value != convolution.fill:
            return None
        batch, *spatial, channels = (pad.padding[axis] for axis in order)
        is_empty = surely_equal(padded.node.inputs[0].numel, 0)
        if is_empty or not surely_equal(batch + channels, (0, 0, 0, 0)):
            return None
        sides = zip(spatial, convolution.window.padding, strict=True)
        padding = tuple((a[0] + b[0], a[1] + b[1]) for a, b in sides)
        folded = replace(convolution, window=replace(convolution.window, padding=padding))
        with named(*padded.node.names, *node.names):
            return apply(folded, new(padded.node.inputs[0]).transpose(order), new(node.inputs[1]))

    return graph.rewrite(rule, of=Convolution)


def pool_first(graph: Graph) -> Graph:
    """An average pool that shrinks a pointwise convolution's result shrinks its input instead."""

    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Tensor | None:
        pool, (y,) = node.primitive, node.inputs
        assert isinstance(pool, Pool)
        if y.node is None or y.is_constant or graph.only_reader(y) is not node:
            return None
        if not isinstance(convolution := y.node.primitive, Convolution):
            return None
        window, (x, weights) = convolution.window, y.node.inputs
        commutes = (
            pool.kind == "mean"
            and y.dtype.kind == x.dtype.kind == "f"
            and all(surely_equal(n, 1) for n in (*window.size, *window.stride))
            and not window.is_padded
        )
        if not commutes or not surely_at_most(2, math.prod(pool.window.stride)):
            return None
        with named(*y.node.names):
            pooled = apply(pool, new(x))
        with computing_in(y.node.precision):
            return apply(convolution, pooled, new(weights))

    return graph.rewrite(rule, of=Pool)


@dataclass(frozen=True)
class _Affine:
    """``product * scale + shift``, with a constant scale and shift for each filter."""

    product: Node
    last: Node
    names: tuple[str, ...]
    scale: Tensor | None = None
    shift: Tensor | None = None

    def then(self, operation: str, constant: Tensor, node: Node) -> "_Affine":
        scale, shift = self.scale, self.shift
        if operation == "add":
            shift = constant if shift is None else shift + constant
        else:
            scale = constant if scale is None else scale * constant
            shift = None if shift is None else shift * constant
        return _Affine(self.product, node, (*self.names, *node.names), scale, shift)

    def is_moderate(self) -> bool:
        scale = 1 if self.scale is None else np.abs(self.scale.fold()).max()
        shift = 0 if self.shift is None else np.abs(self.shift.fold()).max()
        is_half = self.product.precision == "fp16"
        smallest = _SMALLEST_FOLDED_INTO_HALF if is_half else 1 / _LARGEST_FOLDED
        return bool(smallest <= scale <= _LARGEST_FOLDED and shift <= _LARGEST_FOLDED)


def fold_affine(graph: Graph) -> Graph:
    """Batch norm, and any other per-filter scaling after a product, goes into its weights."""
    chains: dict[Node, _Affine] = {}
    for start in graph.nodes:
        # Scaled weights might not fit a half, and would not be integers.
        can_scale = start.outputs[0].dtype in (FLOAT32, FLOAT64)
        if can_scale and weights_of(start) is not None:
            chain = _longest_chain(graph, start)
            if chain.scale is not None:
                chains[chain.last] = chain

    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Tensor | None:
        chain = chains.get(node)
        if chain is None or chain.scale is None:
            return None
        (x, operand), weights = chain.product.inputs, weights_of(chain.product)
        assert weights is not None
        after = 0 if isinstance(chain.product.primitive, MatMul) else weights.ndim - 1
        scaled = broadcast(weights * chain.scale.reshape(-1, *[1] * after), operand.extents)
        with named(*chain.names), computing_in(highest_precision(chain.product, node)):
            sums = apply(chain.product.primitive, new(x), scaled)
            return sums if chain.shift is None else sums + chain.shift

    return graph.rewrite(rule) if chains else graph


def _longest_chain(graph: Graph, product: Node) -> _Affine:
    chains = [chain := _Affine(product, product, product.names)]
    while (node := graph.only_reader(chain.last.outputs[0])) and (step := per_filter_step(node)):
        chains.append(chain := chain.then(*step, node))
    if chain.scale is not None:  # Or else nothing will be folded, and no bias need be loaded.
        *_, chain = itertools.takewhile(_Affine.is_moderate, chains)
    return chain


def weights_of(node: Node) -> Tensor | None:
    """Those of a convolution, or the one matrix of a product, if they are constant."""
    product = producer_of(node.primitive)
    if not isinstance(product, Convolution | MatMul) or not node.inputs[1].is_constant:
        return None
    weights = node.inputs[1]
    batch_axes = weights.ndim - 2 if isinstance(product, MatMul) else 0
    return None if surely_equal(weights.numel, 0) else repeated(weights, batch_axes)


def repeated(constant: Tensor, axes: int) -> Tensor | None:
    """What `constant` repeats along its first `axes` axes, if that is the same for every shape."""
    source, index_map = unview(constant)
    if not all(map(index_map.is_broadcast, range(axes))):
        return None
    rest = replace(index_map, axes=index_map.axes[axes:])
    return view(source, rest) if rest.is_static else None


def per_filter_step(node: Node) -> tuple[str, Tensor] | None:
    """The operation and its constant, if `node` adds or multiplies by one number per channel."""
    if not isinstance(node.primitive, Map):
        return None
    *operands, call = node.primitive.expression.terms
    if not isinstance(call, Call) or call.operation not in ("add", "multiply"):
        return None
    if len(operands) != 2 or surely_equal(node.outputs[0].numel, 0):
        return None
    for operand in operands:
        if isinstance(operand, Literal):
            return call.operation, as_tensor(operand.value)
        if isinstance(operand, Argument) and (x := node.inputs[operand.position]).is_constant:
            per_channel = repeated(x, max(x.ndim - 1, 0))
            if per_channel is not None:
                return call.operation, per_channel
    return None
