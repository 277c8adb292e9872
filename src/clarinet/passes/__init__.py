"""Rewrites from a graph to a cheaper one that computes the same."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from clarinet.ir.graph import Graph
from clarinet.ir.loop import Loop
from clarinet.ir.node import Node
from clarinet.ir.tensor import Tensor, apply_all
from clarinet.passes.attention import keep_probabilities_in_float
from clarinet.passes.folding import fold_affine, fold_padding, merge_siblings
from clarinet.passes.fusion import fuse
from clarinet.passes.layout import sink_views
from clarinet.passes.normalization import find_normalizations
from clarinet.passes.precision import store_in_half
from clarinet.passes.quotients import correct_quotients
from clarinet.passes.stencils import fuse_stencils
from clarinet.passes.wide_integers import narrow_sums, split_into_words
from clarinet.passes.widening import Label, widen

__all__ = [
    "Label",
    "Pass",
    "correct_quotients",
    "narrow_sums",
    "optimize",
    "split_into_words",
    "widen",
]

Pass: TypeAlias = Callable[[Graph], Graph]

# Tensor cores take this many products at once, so a shallower product gains little from half.
_DEPTH_OF_A_STEP = 16


def optimize(
    graph: Graph, *, half_is_faster: bool = False, legalizations: Sequence[Pass] = ()
) -> Graph:
    """`half_is_faster` tells whether the device may multiply halves faster than floats.

    `legalizations` put what it lacks in terms of what it has.
    """
    longest_float_row = _DEPTH_OF_A_STEP - 1 if half_is_faster else math.inf
    likewise = partial(optimize, half_is_faster=half_is_faster, legalizations=legalizations)
    rewrites: tuple[Pass, ...] = (
        partial(_in_loops, likewise),
        find_normalizations,
        partial(keep_probabilities_in_float, longest_row=longest_float_row),
        sink_views,
        fold_padding,
        fold_affine,
        merge_siblings,
        *legalizations,
        fuse,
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
