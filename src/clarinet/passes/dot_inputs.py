"""Bytes for a dot product of 16-bit integers, widened by their producer and not by a copy."""

from collections.abc import Callable
from typing import TypeAlias

from clarinet.ir.graph import Graph
from clarinet.ir.node import Node
from clarinet.ir.primitives import Convolution, MatMul
from clarinet.ir.tensor import Tensor, apply
from clarinet.ir.types import INT16, INT32, DType
from clarinet.symbolic import is_multiple, surely_at_most, surely_equal

# With fewer, a padded window reads a padded copy anyway.
_FEWEST_CHANNELS_TO_PAD = 16

DotElement: TypeAlias = Callable[[DType, DType], DType | None]
"""The type in which a device's dot product takes inputs and weights of these types."""


def widen_dot_inputs(element_for: DotElement, graph: Graph) -> Graph:
    """The casts that it adds fuse into epilogues."""

    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Tensor | None:
        product, (x, weights) = node.primitive, map(new, node.inputs)
        assert isinstance(product, MatMul | Convolution)
        if product.sum_type != INT32 or x.dtype.itemsize > 1 or x.is_constant:
            return None
        if not _reads_in_place(product, x) or element_for(x.dtype, weights.dtype) != INT16:
            return None
        return apply(product, x.astype(INT16), weights)

    return graph.rewrite(rule, of=MatMul).rewrite(rule, of=Convolution)


def _reads_in_place(product: MatMul | Convolution, x: Tensor) -> bool:
    channels = x.extents[-1]
    if isinstance(product, MatMul):
        return is_multiple(channels, 2)
    needs_copy = product.window.is_padded and not surely_at_most(_FEWEST_CHANNELS_TO_PAD, channels)
    return surely_equal(product.groups, 1) and is_multiple(channels, 2) and not needs_copy
