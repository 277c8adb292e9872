"""Which maps can be the prologue of the product, the pool or the reduction that reads them."""

from clarinet.ir.node import Node
from clarinet.ir.primitives import Convolution, Map, MatMul, Pool, Reduce, View, producer_of
from clarinet.ir.tensor import unview
from clarinet.ir.types import FLOAT16, FLOAT32
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import is_static, surely_at_most, surely_equal

# It is written out for each row of a tile.
_MOST_TERMS = 24


def fits_product(profile: Profile, *nodes: Node) -> bool:
    """A map that converts is no prologue, since a loader keeps the type that it loads."""
    sources = (x for x in nodes[0].inputs if not x.is_constant)
    keeps_type = any(x.dtype == nodes[0].outputs[0].dtype for x in sources)
    return _is_light_map(*nodes) and keeps_type and is_pointwise_layer(nodes[-1])


def is_pointwise_layer(node: Node) -> bool:
    """Whether it multiplies each row of floats by one constant matrix."""
    return multiplies_rows(node) and node.inputs[0].dtype.kind == "f"


def multiplies_rows(node: Node) -> bool:
    """The same for rows of any type."""
    product = producer_of(node.primitive)
    if not isinstance(product, Convolution | MatMul):
        return False
    x, weights = node.inputs[:2]
    if isinstance(product, Convolution):
        window = product.window
        is_one_tap = all(surely_equal(n, 1) for n in (*window.size, product.groups))
        has_one_matrix = is_one_tap and not window.is_padded
    else:
        has_one_matrix = all(map(unview(weights)[1].is_broadcast, range(weights.ndim - 2)))
    widths = x.extents[-1], node.outputs[0].extents[-1]
    return has_one_matrix and weights.is_constant and is_static(*widths) and min(widths) > 0


def fits_pool(profile: Profile, *nodes: Node) -> bool:
    pool = producer_of(nodes[-1].primitive)
    return isinstance(pool, Pool) and pool.sum_type is None and _is_light_map(*nodes)


def fits_reduction(profile: Profile, *nodes: Node) -> bool:
    """One that keeps the last axis, as a global pool does."""
    reduce, x = producer_of(nodes[-1].primitive), nodes[-1].inputs[0]
    return (
        isinstance(reduce, Reduce)
        and reduce.sum_type is None
        and _is_light_map(*nodes)
        and x.ndim - 1 not in reduce.axes
        and surely_at_most(2, x.extents[-1])
    )


def _is_light_map(*nodes: Node) -> bool:
    first, *between, _ = nodes
    return (
        isinstance(first.primitive, Map)
        and len(first.primitive.expression.terms) <= _MOST_TERMS
        and first.outputs[0].dtype in (FLOAT16, FLOAT32)
        and all(isinstance(x.primitive, View) and _keeps_rows(x) for x in between)
    )


def _keeps_rows(view: Node) -> bool:
    (x,), (y,) = view.inputs, view.outputs
    return surely_equal(x.numel, y.numel) and y.ndim > 0 and unview(y)[1].is_contiguous(-1)
