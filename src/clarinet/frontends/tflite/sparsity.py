"""TFLite's format for sparse constants."""

import math

import numpy as np
import tflite

from clarinet.frontends.damage import DamageError
from clarinet.frontends.tflite.flatbuffer import Table, check_indices, names_of
from clarinet.ir import limits
from clarinet.ir.types import Array, Shape

_INDEX_VECTORS = names_of(tflite.SparseIndexVector)


def sparse_positions(sparsity: Table, shape: Shape) -> Array:
    """Where in the dense tensor each stored value belongs.

    The format is a tree with a level for each axis and then for each axis of a block. A level is
    dense, or lists for each node above it which children exist.
    """
    order, blocked = sparsity.numbers("TraversalOrder"), sparsity.numbers("BlockMap")
    levels = sparsity.tables("DimMetadata")
    check_indices(blocked, len(shape))
    axes = list(range(len(shape) + len(blocked)))
    if not shape or sorted(order) != axes or len(levels) != len(axes):
        raise DamageError

    coordinates: dict[int, Array] = {}
    nodes = 1
    for axis, level in zip(order, levels, strict=True):
        parents, children = _branches(level, nodes, math.prod(shape))
        coordinates = {above: values[parents] for above, values in coordinates.items()}
        coordinates[axis], nodes = children, len(children)
    for block_axis, axis in enumerate(blocked, start=len(shape)):
        size = levels[order.index(block_axis)]["DenseSize"]
        coordinates[axis] = coordinates[axis] * size + coordinates[block_axis]
    points = [coordinates[axis] for axis in range(len(shape))]
    if any(((x < 0) | (x >= extent)).any() for x, extent in zip(points, shape, strict=True)):
        raise DamageError
    return np.asarray(np.ravel_multi_index(points, shape))


def _branches(level: Table, nodes: int, most: int) -> tuple[Array, Array]:
    """For each node of a level, which of the `nodes` above is its parent, and its coordinate."""
    if level["Format"] == tflite.DimensionType.DENSE:
        if not 0 < nodes * (size := level["DenseSize"]) <= most and nodes:
            raise DamageError
        return np.divmod(limits.counting(nodes * size), size)
    bounds, children = _indices(level, "ArraySegments"), _indices(level, "ArrayIndices")
    parents = np.searchsorted(bounds, np.arange(len(children)), "right") - 1
    if ((parents < 0) | (parents >= nodes)).any():
        raise DamageError
    return parents, children


def _indices(level: Table, field: str) -> Array:
    kind = _INDEX_VECTORS.get(level[f"{field}Type"], "NONE")
    if kind == "NONE" or (vector := level.union(field, getattr(tflite, kind))) is None:
        raise DamageError
    return vector.array("Values").astype(np.int64)
