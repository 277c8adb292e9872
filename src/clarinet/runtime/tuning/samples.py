"""Data on which to try a task's variants, and what counts as the same output."""

import numpy as np

from clarinet.ir.types import Array
from clarinet.kernels.codegen.operands import Storage
from clarinet.runtime.tuning.tasks import Task

# By the bytes of the narrowest float, and relative to an element plus the largest one: variants
# sum in different orders, and sums that cancel keep their terms' rounding.
TOLERANCES = {2: 1e-2, 4: 1e-4, 8: 1e-10}


def seeded(task: Task) -> dict[Storage, Array]:
    """Contents for each storage but the constants, which keep theirs. The output's comes first."""
    random = np.random.default_rng(0)

    def values(storage: Storage) -> Array:
        size, dtype = storage.size, storage.dtype
        if dtype.kind == "f":
            return (random.random(size, np.float32) * 2 - 1).astype(dtype)
        if dtype.kind == "b":
            return random.integers(0, 2, size, np.uint8).astype(dtype)
        if dtype.itemsize == 1:
            return random.integers(0, 256, size, np.uint8).astype(dtype)
        # Wider integers may be divisors or shifts. Kernels clamp those that are indices.
        return random.integers(1, 32, size, np.uint8).astype(dtype)

    return {storage: values(storage) for storage in task.storages if storage.content is None}


def agree(task: Task, found: Array, expected: Array) -> bool:
    """Both are all of the output's storage, so that a stray write is a difference too."""
    if np.array_equal(found, expected):
        return True
    if expected.dtype.kind != "f":
        return False
    output = task.output.index_map.apply(expected)
    largest = float(np.abs(output[np.isfinite(output)]).max(initial=0))
    tolerance, wide = _tolerance(task), np.promote_types(expected.dtype, np.float32)
    return np.allclose(
        found.astype(wide), expected.astype(wide), tolerance, tolerance * largest, equal_nan=True
    )


def _tolerance(task: Task) -> float:
    nodes = task.unit.nodes
    dtypes = {x.dtype for node in nodes for x in (*node.inputs, *node.outputs)}
    narrowest = min(dtype.itemsize for dtype in dtypes if dtype.kind == "f")
    is_rounded = narrowest == 4 and any(node.precision != "fp32" for node in nodes)
    return TOLERANCES[2 if is_rounded else narrowest]
