"""Rewrites from a graph to a cheaper one that computes the same."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from clarinet.ir.graph import Graph
from clarinet.ir.loop import Loop
from clarinet.ir.node import Node
from clarinet.ir.tensor import Tensor, apply_all
from clarinet.passes.folding import fold_affine, fold_padding, merge_siblings
from clarinet.passes.fusion import fuse
from clarinet.passes.layout import sink_views
from clarinet.passes.normalization import find_normalizations
from clarinet.passes.precision import store_in_half

__all__ = ["optimize"]


def optimize(graph: Graph) -> Graph:
    for rewrite in (
        _in_loops,
        find_normalizations,
        sink_views,
        fold_padding,
        fold_affine,
        merge_siblings,
        fuse,
        store_in_half,
    ):
        graph = rewrite(graph)
    return graph


def _in_loops(graph: Graph) -> Graph:
    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Sequence[Tensor] | None:
        if not isinstance(loop := node.primitive, Loop):
            return None
        return apply_all(replace(loop, body=optimize(loop.body)), *map(new, node.inputs))

    return graph.rewrite(rule)
