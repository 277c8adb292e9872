"""Rewrites from a graph to a cheaper one that computes the same."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from clarinet.ir.graph import Graph
from clarinet.ir.loop import Loop
from clarinet.ir.node import Node
from clarinet.ir.tensor import Tensor, apply_all
from clarinet.passes.attention import find_attention
from clarinet.passes.concatenation import find_rolls, nest_concatenations
from clarinet.passes.distribution import distribute_maps
from clarinet.passes.dot_inputs import widen_dot_inputs
from clarinet.passes.folding import fold_affine, fold_padding, pool_first
from clarinet.passes.fusion import fuse
from clarinet.passes.layout import sink_views
from clarinet.passes.normalization import find_normalizations
from clarinet.passes.packed import merge_packed_siblings
from clarinet.passes.precision import store_in_half
from clarinet.passes.qdq import lower_qdq
from clarinet.passes.quotients import correct_quotients
from clarinet.passes.repeats import share_repeats
from clarinet.passes.siblings import merge_siblings
from clarinet.passes.stencils import fuse_stencils
from clarinet.passes.wide_integers import narrow_sums, split_into_words
from clarinet.passes.widening import Label, widen

__all__ = [
    "Label",
    "Pass",
    "correct_quotients",
    "lower_qdq",
    "narrow_sums",
    "optimize",
    "split_into_words",
    "widen",
    "widen_dot_inputs",
]

Pass: TypeAlias = Callable[[Graph], Graph]


def optimize(graph: Graph, *, legalizations: Sequence[Pass] = (), for_gpu: bool = False) -> Graph:
    """`legalizations` put what the device lacks in terms of what it has."""
    likewise = partial(optimize, legalizations=legalizations, for_gpu=for_gpu)
    rewrites: tuple[Pass, ...] = (
        lower_qdq,
        partial(_in_loops, likewise),
        find_normalizations,
        find_attention,
        share_repeats,
        merge_packed_siblings,
        nest_concatenations,
        sink_views,
        find_rolls,
        fold_padding,
        pool_first,
        fold_affine,
        *legalizations,
        fuse,
        distribute_maps,
        partial(merge_siblings, for_gpu=for_gpu),
        fuse_stencils,
        store_in_half,
    )
    for rewrite in rewrites:
        graph = rewrite(graph)
    return graph


def _in_loops(rewrite: Pass, graph: Graph) -> Graph:
    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Sequence[Tensor] | None:
        if not isinstance(loop := node.primitive, Loop):
            return None
        return apply_all(replace(loop, body=rewrite(loop.body)), *map(new, node.inputs))

    return graph.rewrite(rule, of=Loop)
