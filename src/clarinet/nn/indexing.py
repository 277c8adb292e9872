"""NumPy's indexing by arrays of integers and by masks."""

import math
from typing import Any

import numpy as np

from clarinet.errors import ModelError
from clarinet.ir.shapes import broadcast_shapes
from clarinet.ir.tensor import Tensor, as_tensor
from clarinet.ir.types import BOOL, INT32
from clarinet.nn.movement import broadcast_to, gather
from clarinet.nn.sequential import nonzero


def indexed(x: Tensor, index: tuple[Any, ...]) -> Tensor:
    """``x[index]``, where some of the items are arrays. The others are applied first, as a view."""
    items = [_as_item(item) for item in index]
    spanned = sum(map(_axes_spanned, items))
    if spanned > x.ndim:
        raise ModelError(f"too many indices for a tensor of shape {x.extents}")
    x = x[*(y for item in items for y in _without_arrays(item))]

    positions: dict[int, Tensor] = {}
    axis = 0
    for item in items:
        if isinstance(item, Tensor):
            positions |= dict(enumerate(_coordinates(item, x, axis), axis))
        axis += x.ndim - spanned - items.count(None) if item is ... else _axes_spanned(item)
        axis += item is None

    shape = broadcast_shapes(*(p.extents for p in positions.values()))
    others = [axis for axis in range(x.ndim) if axis not in positions]
    rest = [x.extents[axis] for axis in others]
    points = (math.prod(shape), *[1] * (len(positions) - 1))
    spread = (broadcast_to(p, shape).reshape(*points, *[1] * len(rest)) for p in positions.values())
    taken = gather(x.transpose(*positions, *others), dict(enumerate(spread)), (*points, *rest))

    # The arrays' axes stay in their place, unless another item comes between them.
    places = [i for i, item in enumerate(items) if isinstance(item, Tensor)]
    before = min(positions) if places[-1] - places[0] < len(places) else 0
    order = list(range(len(shape), len(shape) + len(rest)))
    order[before:before] = range(len(shape))
    return taken.reshape(*shape, *rest).transpose(order)


def _as_item(item: Any) -> Any:
    """Beside an array, an integer counts as one."""
    if item is None or item is ... or isinstance(item, slice):
        return item
    is_empty_list = isinstance(item, list) and not item
    array = as_tensor(item, INT32 if is_empty_list else None)
    if array.dtype.kind not in "iub" or (array.dtype == BOOL and not array.ndim):
        raise ModelError(f"an index has to hold integers or be a mask, but is {array}")
    return array


def _axes_spanned(item: Any) -> int:
    if isinstance(item, Tensor):
        return item.ndim if item.dtype == BOOL else 1
    return isinstance(item, slice)


def _without_arrays(item: Any) -> list[Any]:
    return [slice(None)] * _axes_spanned(item) if isinstance(item, Tensor) else [item]


def _coordinates(array: Tensor, x: Tensor, axis: int) -> list[Tensor]:
    """Along each of the axes of `x` that `array` spans, from `axis` on."""
    if array.dtype == BOOL:
        if array.extents != (axes := x.extents[axis : axis + array.ndim]):
            raise ModelError(f"a mask of shape {array.extents} does not fit axes of {axes}")
        found = as_tensor(np.argwhere(array.fold()), INT32) if array.is_constant else nonzero(array)
        return [found[:, i] for i in range(array.ndim)]
    if array.is_constant and array.numel:
        extent, values = x.extents[axis], array.fold()
        for end in int(values.min()), int(values.max()):
            if not -extent <= end < extent:
                raise ModelError(f"index {end} is out of range for an axis of {extent}")
    return [array]
