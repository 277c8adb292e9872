"""Attention on float16 tensors, whose shares need not be rounded on their way to the mixture."""

from collections.abc import Callable

from clarinet.ir.graph import Graph
from clarinet.ir.halves import narrowed
from clarinet.ir.node import Node
from clarinet.ir.primitives import Map, MatMul, NormalizeRows
from clarinet.ir.tensor import Tensor, apply, unview
from clarinet.ir.types import FLOAT16, FLOAT32


def keep_shares_in_float(graph: Graph, longest_row: float) -> Graph:
    """Rounding them is the largest error in such attention, and many are too small for a half.

    The cast fuses with the softmax, which then stores what it has computed in float32.
    """

    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Tensor | None:
        if node.primitive != MatMul() or node.outputs[0].dtype != FLOAT16:
            return None
        shares, values = node.inputs
        if node.precision == "fp16" or shares.shape[-1] > longest_row or not _are_shares(shares):
            return None
        return narrowed(apply(node.primitive, new(shares).astype(FLOAT32), new(values)), FLOAT16)

    return graph.rewrite(rule, of=MatMul)


def _are_shares(x: Tensor, may_be_masked: bool = True) -> bool:
    node = unview(x)[0].node
    if node is None or x.is_constant:
        return False
    if may_be_masked and isinstance(node.primitive, Map):
        return any(_are_shares(x, may_be_masked=False) for x in node.inputs)
    return node.primitive == NormalizeRows("softmax")
