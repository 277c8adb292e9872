"""Limits on what a model may ask for, far above what real ones need.

A few bytes of a file can declare any size, so each is checked before anything is allocated.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
from numpy.typing import DTypeLike

from clarinet.errors import ModelError, UnsupportedError
from clarinet.ir.types import INT64, Array, as_extent
from clarinet.symbolic import formula_of, is_static, maximum, remembered

MOST_ELEMENTS = 2**31 - 2**22
"""Indices are 32-bit, and the margin is for ranges that are rounded up to whole groups."""
MOST_AXES = 32
MOST_TABLE_ENTRIES = 2**28
"""Of what tracing works out on the host: ranges, positions to sample at, a transform's matrix."""
MOST_NESTING = 64
"""Of subgraphs and functions."""
MOST_NODES = 1_000_000
"""In one trace: the model's nodes, each time that it passes them, and the primitives they make."""
MOST_ROUNDS = 1_000_000
MOST_UNROLLED = 20_000
"""Rounds, time steps or parts, of which each is traced by itself."""

_traced: ContextVar[Iterator[int]] = ContextVar("traced")


class LimitError(ModelError, UnsupportedError):
    """Such a model is mostly damaged, but may be sound. The host is no way round a limit."""


def endless_loop() -> LimitError:
    return LimitError(f"a loop has not ended after {MOST_ROUNDS:,} rounds")


def check(amount: float, limit: int, what: str) -> None:
    if not amount <= limit:
        raise LimitError(f"{amount:,.0f} {what} are too many: the limit is {limit:,}")


def check_shape(shape: Sequence[int], limit: int = MOST_ELEMENTS) -> None:
    """An empty tensor has strides too, so its other extents count."""
    if is_static(*shape):
        _check_shape(shape, limit)
    else:
        remembered(("fits", limit, *map(formula_of, shape)), lambda: _check_shape(shape, limit))


def _check_shape(shape: Sequence[int], limit: int) -> None:
    check(len(shape), MOST_AXES, "axes")
    if any(n < 0 for n in shape):
        raise ModelError(f"the shape {tuple(shape)} is impossible")
    if math.prod(maximum(as_extent(n), 1) for n in shape) > limit:
        raise LimitError(f"the shape {tuple(shape)} is too large: the limit is {limit:,} elements")


def check_table(*shape: int) -> None:
    check_shape(shape, MOST_TABLE_ENTRIES)


def counting(count: int, dtype: DTypeLike = INT64) -> Array:
    """`np.arange`, for a count that the model gives."""
    check_table(count)
    return np.arange(count, dtype=dtype)


def stepping(start: float, stop: float, step: float) -> Array:
    """The same with any start and step."""
    if not step or not all(map(math.isfinite, (start, stop, step))):
        raise ModelError(f"there is no range from {start} to {stop} in steps of {step}")
    if (stop - start) / step <= 0:
        return np.arange(start, start, step)  # NumPy refuses a stop that lies very far behind.
    check((stop - start) / step, MOST_TABLE_ENTRIES, "elements of a range")
    return np.arange(start, stop, step)


def unrolled(count: int, what: str) -> range:
    check(count, MOST_UNROLLED, what)
    return range(count)


@contextmanager
def counting_nodes() -> Iterator[None]:
    token = _traced.set(itertools.count())
    try:
        yield
    finally:
        _traced.reset(token)


def count_node() -> None:
    if (counter := _traced.get(None)) and next(counter) >= MOST_NODES:
        raise LimitError(f"the model unrolls into too many nodes: the limit is {MOST_NODES:,}")
