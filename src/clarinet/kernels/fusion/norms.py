"""Which layer norms can share the launches of the products beside them, as in a transformer.

A residual connection also reads the norm's input or its result, so these units keep those. The
views between their nodes stay outside.
"""

from collections.abc import Iterator

from clarinet.ir.graph import Graph
from clarinet.ir.node import Node
from clarinet.ir.primitives import MatMul, NormalizeRows, producer_of
from clarinet.ir.tensor import Tensor, unview
from clarinet.ir.types import FLOAT16, FLOAT32
from clarinet.kernels.fusion.prologue import is_pointwise_layer
from clarinet.kernels.fusion.units import is_reshape
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import surely_equal, typical

# For each compute unit. A larger norm hides its launch, and its products take larger tiles.
_MOST_DEFERRED_ELEMENTS = 4096
_LONGEST_BRANCH = 64


def find(graph: Graph, profile: Profile, first: Node) -> list[Node]:
    """A product and the norm of its rows, or nothing."""
    y = first.outputs[0]
    if not is_pointwise_layer(first) or surely_equal(y.numel, 0):
        return []
    norm = next((x for x in _row_readers(graph, y) if _is_norm(x)), None)
    fits = (
        norm is not None
        and norm.precision == first.precision
        and all(x.dtype in (FLOAT16, FLOAT32) for x in (*first.inputs[:2], y))
        and _is_read_first(graph, y, norm)
    )
    return [first, norm] if norm and fits else []


def find_pre_norm(graph: Graph, profile: Profile, first: Node) -> list[Node]:
    """Those two, and the product that alone reads the norm."""
    nodes = find_post_norm(graph, profile, first)
    is_alone = nodes and set(graph.readers_beyond_views(nodes[1].outputs[0])) == {nodes[2]}
    return nodes if is_alone else []


def find_post_norm(graph: Graph, profile: Profile, first: Node) -> list[Node]:
    """Those two, and the product that is the first to read the norm."""
    if not profile.has_tensor_cores or not (pair := find(graph, profile, first)):
        return []
    x, y = (node.outputs[0] for node in pair)
    layer = next(filter(is_pointwise_layer, _row_readers(graph, y)), None)
    fits = (
        layer is not None
        and isinstance(producer_of(layer.primitive), MatMul)
        and layer.precision == first.precision
        and y.dtype == FLOAT16
        and typical(y.numel) <= _MOST_DEFERRED_ELEMENTS * profile.compute_units
        and _is_read_first(graph, x, pair[1], layer)
        and _is_read_first(graph, y, layer)
    )
    return [*pair, layer] if layer and fits else []


def _is_norm(node: Node) -> bool:
    norm = producer_of(node.primitive)
    return isinstance(norm, NormalizeRows) and norm.kind in ("standardize", "root_mean_square")


def _row_readers(graph: Graph, x: Tensor) -> Iterator[Node]:
    """The nodes whose first input has the rows of `x`, and that read it nowhere else."""
    for node in filter(None, graph.readers[x]):
        if is_reshape(node) and surely_equal(node.outputs[0].extents[-1:], x.extents[-1:]):
            yield from _row_readers(graph, node.outputs[0])
        elif all(unview(y)[0] is not unview(x)[0] for y in node.inputs[1:]):
            yield node


def _is_read_first(graph: Graph, x: Tensor, *nodes: Node) -> bool:
    """Whether its other readers all have to wait for the last of `nodes`, and so for the unit."""
    waiting, later = set(graph.readers_beyond_views(x)) - set(nodes), [nodes[-1]]
    for node in later:
        if not waiting or len(later) > _LONGEST_BRANCH:
            break
        readers = {reader: None for y in node.outputs for reader in graph.readers[y] if reader}
        later += [reader for reader in readers if reader not in later]
        waiting.difference_update(readers)
    return not waiting
