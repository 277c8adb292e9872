"""Finding the nodes that may share a kernel, beyond a producer and its epilogue."""

import itertools
from collections.abc import Callable, Collection
from typing import TypeAlias

from clarinet.ir.graph import Graph
from clarinet.ir.node import Node
from clarinet.kernels.fusion import (
    depthwise_norm,
    excitation,
    expansion,
    first_layer,
    gated,
    normalized,
    norms,
    prologue,
    separable_local,
    separable_registers,
    single_group,
)
from clarinet.kernels.fusion.units import Unit, chain_from
from clarinet.kernels.ops.convolution.depthwise_norm import try_depthwise_norm
from clarinet.kernels.ops.convolution.expansion import try_expansion
from clarinet.kernels.ops.convolution.first_layer import try_first_layer
from clarinet.kernels.ops.convolution.inverted_residual import try_inverted_residual
from clarinet.kernels.ops.convolution.separable_local import try_separable_local
from clarinet.kernels.ops.convolution.separable_registers import try_separable_registers
from clarinet.kernels.ops.excitation.schedule import try_excitation, try_excited_block
from clarinet.kernels.ops.gemm.packed.dispatch import try_gated_gemv, try_normalized_gemv
from clarinet.kernels.ops.gemm.prologue import try_gemm_with_prologue
from clarinet.kernels.ops.gemm.split_sums import try_norm_of_split_sums
from clarinet.kernels.ops.gemm.tensor_cores.deferred_norm import try_post_norm, try_pre_norm
from clarinet.kernels.ops.reduction.reduce import try_reduce_with_prologue
from clarinet.kernels.ops.small.single_group import try_single_group
from clarinet.kernels.ops.window.pool import try_pool_with_prologue
from clarinet.kernels.targets.profile import Profile

Find: TypeAlias = Callable[[Graph, Profile, Node], list[Node]]
"""The nodes of a unit that starts with this one, or none."""


def _chain(fits: Callable[..., bool], *lengths: int) -> Find:
    """For chains of one of these lengths."""

    def find(graph: Graph, profile: Profile, first: Node) -> list[Node]:
        nodes = chain_from(graph, first, max(lengths))
        fitting = (nodes[:n] for n in lengths if n <= len(nodes) and fits(profile, *nodes[:n]))
        return next(fitting, [])

    return find


_PATTERNS = (
    (_chain(separable_local.fits, 2), try_separable_local),
    (_chain(separable_registers.fits, 2), try_separable_registers),
    (_chain(first_layer.fits, 2, 3), try_first_layer),
    (excitation.find_block, try_excited_block),
    (excitation.find, try_excitation),
    (expansion.find_block, try_inverted_residual),
    (expansion.find, try_expansion),
    (_chain(depthwise_norm.fits, 2, 3), try_depthwise_norm),
    (normalized.find, try_normalized_gemv),
    (gated.find, try_gated_gemv),
)
# These save one launch, and take only the nodes that are left.
_PROLOGUES = (
    (_chain(prologue.fits_product, 2, 3), try_gemm_with_prologue),
    (_chain(prologue.fits_pool, 2, 3), try_pool_with_prologue),
    (_chain(prologue.fits_reduction, 2, 3), try_reduce_with_prologue),
)
_NORMS = (
    (norms.find_pre_norm, try_pre_norm),
    (norms.find_post_norm, try_post_norm),
    (norms.find, try_norm_of_split_sums),
)
# What all but the last node fall back on, where a kernel does not pay.
_HEADS: dict[Callable[..., bool] | None, Callable[..., bool] | None] = {
    try_inverted_residual: try_expansion,
    try_pre_norm: try_norm_of_split_sums,
    try_post_norm: try_norm_of_split_sums,
    try_norm_of_split_sums: None,
}


def _unit(graph: Graph, nodes: list[Node], try_to_emit: Callable[..., bool] | None) -> Unit:
    head = _unit(graph, nodes[:-1], _HEADS[try_to_emit]) if try_to_emit in _HEADS else None
    between, inner = (node.outputs[0] for node in nodes[:-1]), set(nodes)
    kept = tuple(x for x in between if not inner.issuperset(graph.readers[x]))
    return Unit(tuple(nodes), try_to_emit, head, kept)


def find_units(graph: Graph, profile: Profile, on_host: Collection[Node]) -> dict[Node, Unit]:
    """The unit of each node that is not alone in one."""
    units: list[Unit] = []
    taken = set(on_host)

    def take(nodes: list[Node], try_to_emit: Callable[..., bool]) -> None:
        if nodes and taken.isdisjoint(nodes):
            units.append(_unit(graph, nodes, try_to_emit))
            taken.update(nodes)

    for first, (find, try_to_emit) in itertools.product(graph.nodes, _PATTERNS):
        take(find(graph, profile, first), try_to_emit)
    for last in reversed(graph.nodes):
        if last not in taken:
            take(single_group.find(graph, profile, last, taken), try_single_group)
    # A CPU has no launch to save, and its cache holds what lies between.
    for patterns in () if profile.runs_items_in_turn else (_PROLOGUES, _NORMS):
        for first, (find, try_to_emit) in itertools.product(graph.nodes, patterns):
            take(find(graph, profile, first), try_to_emit)
    return {node: unit for unit in units for node in unit.nodes}
