"""Which maps can be the prologue of the product, the pool or the reduction that reads them."""

import math

from clarinet.ir.node import Node
from clarinet.ir.primitives import Convolution, Map, MatMul, Pool, Reduce, View, producer_of
from clarinet.ir.tensor import unview
from clarinet.ir.types import FLOAT16, FLOAT32
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import is_static, surely_at_most, surely_equal

# It is written out for each row of a tile.
_MOST_TERMS = 24


def fits_product(profile: Profile, *nodes: Node) -> bool:
    product, (x, *others) = producer_of(nodes[-1].primitive), nodes[-1].inputs
    if isinstance(product, Convolution):
        window = product.window
        is_pointwise = is_static(*window.size) and math.prod(window.size) == 1
        is_product = is_pointwise and not window.is_padded and surely_equal(product.groups, 1)
    else:
        is_product = product == MatMul()
    return (
        is_product
        and _is_light_map(*nodes)
        and others[0].is_constant
        and is_static(x.extents[-1], nodes[-1].outputs[0].extents[-1])
    )


def fits_pool(profile: Profile, *nodes: Node) -> bool:
    return isinstance(producer_of(nodes[-1].primitive), Pool) and _is_light_map(*nodes)


def fits_reduction(profile: Profile, *nodes: Node) -> bool:
    """One that keeps the last axis, as a global pool does."""
    reduce, x = producer_of(nodes[-1].primitive), nodes[-1].inputs[0]
    return (
        isinstance(reduce, Reduce)
        and _is_light_map(*nodes)
        and x.ndim - 1 not in reduce.axes
        and surely_at_most(2, x.extents[-1])
    )


def _is_light_map(*nodes: Node) -> bool:
    first, *between, last = nodes
    return (
        isinstance(first.primitive, Map)
        and len(first.primitive.expression.terms) <= _MOST_TERMS
        and first.outputs[0].dtype in (FLOAT16, FLOAT32)
        and getattr(producer_of(last.primitive), "sum_type", None) is None
        and all(isinstance(x.primitive, View) and _keeps_rows(x) for x in between)
    )


def _keeps_rows(view: Node) -> bool:
    (x,), (y,) = view.inputs, view.outputs
    return surely_equal(x.numel, y.numel) and y.ndim > 0 and unview(y)[1].is_contiguous(-1)
