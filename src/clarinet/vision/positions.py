"""Tables of positions along an axis whose extent may be symbolic, at the cost of no launch."""

from collections.abc import Callable

from clarinet.ir.tensor import Tensor, iota
from clarinet.symbolic import Extent, is_static

LONGEST_USUAL_SIDE = 2**14


def tabulated(rows: Callable[[Tensor], Tensor], extent: Extent) -> Tensor:
    """``rows(iota(extent))``, as the start of one constant that is long enough for usual images."""
    if is_static(extent) or extent > LONGEST_USUAL_SIDE:
        return rows(iota(extent))
    return rows(iota(LONGEST_USUAL_SIDE))[:extent]


def indices(extent: Extent) -> Tensor:
    return tabulated(lambda positions: positions, extent)
