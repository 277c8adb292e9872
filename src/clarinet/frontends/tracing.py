"""What front ends need while they trace: naming a node, and reading numbers from tensors."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from clarinet.errors import DeviceError, Error
from clarinet.ir import limits
from clarinet.ir.node import named
from clarinet.ir.reads import extents_in
from clarinet.ir.tensor import Tensor
from clarinet.symbolic import Extent

_MOST_NUMBERS = 2**20


class _TracingNode:
    """Not a generator, since a trace enters one for every node."""

    def __init__(self, name: str, operator: str) -> None:
        self._name, self._operator, self._named = name, operator, named(name)

    def __enter__(self) -> None:
        limits.count_node()
        self._named.__enter__()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._named.__exit__(None, None, None)
        if error is None:
            return
        node = f"node {self._name!r} ({self._operator})"
        if isinstance(error, Error):
            error.args = (f"{node}: {error}",)
        elif isinstance(error, MemoryError):
            raise DeviceError(f"{node}: the host is out of memory: {error}") from None
        elif isinstance(error, Exception):
            # A bad model meets a check that raises an Error. Anything else must not pass for one.
            error.add_note(f"This is a bug in Clarinet, at {node}. Please report it.")


def tracing_node(name: str, operator: str) -> AbstractContextManager[None, None]:
    """What the block makes carries the node's name, and so does what it raises."""
    return _TracingNode(name, operator)


def numbers(values: Tensor | Sequence[float] | float | None) -> list[Any]:
    """Numbers that tracing has to know. The trace holds for these values alone."""
    if values is None:
        return []
    if isinstance(values, Tensor):
        limits.check(values.numel, _MOST_NUMBERS, "numbers for a shape or an option")
    flat: list[Any] = np.ravel(values.fold() if isinstance(values, Tensor) else values).tolist()
    return flat


def extents(values: Tensor | Sequence[Extent] | None) -> list[Extent]:
    """As `numbers`, for the integers of a shape. They may be symbolic, so nothing is pinned."""
    if not isinstance(values, Tensor):
        return list(values or ())
    limits.check(values.numel, _MOST_NUMBERS, "numbers for a shape or an option")
    return extents_in(values)
