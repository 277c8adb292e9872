"""Attention in float16, whose probabilities need not be rounded before they weigh the values."""

from collections.abc import Callable

from clarinet.ir.graph import Graph
from clarinet.ir.halves import narrowed
from clarinet.ir.node import Node
from clarinet.ir.primitives import Map, MatMul, NormalizeRows
from clarinet.ir.tensor import Tensor, apply, unview
from clarinet.ir.types import FLOAT16, FLOAT32
from clarinet.symbolic import typical


def keep_probabilities_in_float(graph: Graph, longest_row: float) -> Graph:
    """Rounding them is the largest error in such attention, and many are too small for a half.

    The cast fuses with the softmax, which then stores what it has computed in float32.
    """

    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Tensor | None:
        if node.primitive != MatMul() or node.outputs[0].dtype != FLOAT16:
            return None
        probabilities, values = node.inputs
        if (
            node.precision == "fp16"
            or not _are_probabilities(probabilities)
            or typical(probabilities.extents[-1]) > longest_row
        ):
            return None
        return narrowed(
            apply(node.primitive, new(probabilities).astype(FLOAT32), new(values)), FLOAT16
        )

    return graph.rewrite(rule, of=MatMul)


def _are_probabilities(x: Tensor, may_be_masked: bool = True) -> bool:
    node = unview(x)[0].node
    if node is None or x.is_constant:
        return False
    if may_be_masked and isinstance(node.primitive, Map):
        return any(_are_probabilities(x, may_be_masked=False) for x in node.inputs)
    return node.primitive == NormalizeRows("softmax")
