"""Rewrites from a graph to a cheaper one that computes the same."""

from clarinet.ir.graph import Graph
from clarinet.passes.folding import fold_affine, fold_padding
from clarinet.passes.fusion import fuse
from clarinet.passes.layout import sink_views

__all__ = ["optimize"]


def optimize(graph: Graph) -> Graph:
    for rewrite in (sink_views, fold_padding, fold_affine, fuse):
        graph = rewrite(graph)
    return graph
