"""Folding a convolution's neighbours into its window and its weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from clarinet.ir.expression import Argument, Call, Literal
from clarinet.ir.graph import Graph
from clarinet.ir.node import Node, named
from clarinet.ir.primitives import Convolution, Map, Pad
from clarinet.ir.tensor import Tensor, apply, as_tensor, unview
from clarinet.ir.types import FLOAT32, FLOAT64


def fold_padding(graph: Graph) -> Graph:
    """Zeros added around an image become the padding of the convolution that reads it."""

    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Tensor | None:
        if not isinstance(convolution := node.primitive, Convolution):
            return None
        padded, index_map = unview(node.inputs[0])
        if padded.node is None or not isinstance(pad := padded.node.primitive, Pad):
            return None
        order = index_map.permutation_of(padded.shape)
        if order is None or pad.mode != "constant" or pad.value != convolution.fill:
            return None
        batch, *spatial, channels = (pad.padding[axis] for axis in order)
        if any(batch + channels):
            return None
        sides = zip(spatial, convolution.window.padding, strict=True)
        padding = tuple((a[0] + b[0], a[1] + b[1]) for a, b in sides)
        folded = replace(convolution, window=replace(convolution.window, padding=padding))
        with named(*padded.node.names, *node.names):
            return apply(folded, new(padded.node.inputs[0]).transpose(order), new(node.inputs[1]))

    return graph.rewrite(rule)


@dataclass(frozen=True)
class _Affine:
    """``convolution * scale + shift``, with a constant scale and shift for each filter."""

    convolution: Node
    names: tuple[str, ...]
    scale: Tensor | None = None
    shift: Tensor | None = None

    def then(self, operation: str, constant: Tensor, names: tuple[str, ...]) -> "_Affine":
        scale, shift = self.scale, self.shift
        if operation == "add":
            shift = constant if shift is None else shift + constant
        else:
            scale = constant if scale is None else scale * constant
            shift = None if shift is None else shift * constant
        return _Affine(self.convolution, (*self.names, *names), scale, shift)


def fold_affine(graph: Graph) -> Graph:
    """Batch norm, and any other per-filter scaling after a convolution, goes into its weights."""
    chains: dict[Node, _Affine] = {}
    for start in graph.nodes:
        # Scaled weights might not fit a half, and would not be integers.
        can_scale = start.outputs[0].dtype in (FLOAT32, FLOAT64)
        if isinstance(start.primitive, Convolution) and can_scale and start.inputs[1].is_constant:
            last, chain = start, _Affine(start, start.names)
            while (node := graph.only_reader(last.outputs[0])) and (step := _per_filter_step(node)):
                last, chain = node, chain.then(*step, node.names)
            if chain.scale is not None and np.isfinite(chain.scale.fold()).all():
                chains[last] = chain

    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Tensor | None:
        chain = chains.get(node)
        if chain is None or chain.scale is None:
            return None
        x, weights = chain.convolution.inputs
        scaled = weights * chain.scale.reshape(-1, *[1] * (weights.ndim - 1))
        with named(*chain.names):
            sums = apply(chain.convolution.primitive, new(x), scaled)
            return sums if chain.shift is None else sums + chain.shift

    return graph.rewrite(rule)


def _per_filter_step(node: Node) -> tuple[str, Tensor] | None:
    """The operation and its constant, if `node` adds or multiplies by one number per channel."""
    if not isinstance(node.primitive, Map):
        return None
    *operands, call = node.primitive.expression.terms
    if not isinstance(call, Call) or call.operation not in ("add", "multiply"):
        return None
    if len(operands) != 2 or node.outputs[0].size == 0:
        return None
    for operand in operands:
        if isinstance(operand, Literal):
            return call.operation, as_tensor(operand.value)
        if isinstance(operand, Argument) and (x := node.inputs[operand.position]).is_constant:
            pixel_axes = range(x.ndim - 1)
            if all(map(unview(x)[1].is_broadcast, pixel_axes)):
                return call.operation, x[(0,) * len(pixel_axes)]
    return None
