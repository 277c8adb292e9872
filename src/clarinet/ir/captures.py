"""The arrays that a traced function captures, as they were when its session first met them.

A function is traced again for inputs that no executable admits. Reading its arrays anew would have
some executables compute with old values and others with new ones.
"""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(eq=False)
class _Snapshot:
    """All the memory of an array, since the next trace may take another view of it."""

    owner: weakref.ref[Any]
    content: bytes = b""

    def is_current(self) -> bool:
        owner = self.owner()
        return owner is None or self.content.startswith(_memory(np.asarray(owner)))

    def update(self) -> None:
        if (owner := self.owner()) is not None:
            self.content = bytes(_memory(np.asarray(owner)))


class Captures:
    """The snapshots of one function. Each lasts as long as the array that it was taken of."""

    def __init__(self) -> None:
        self._snapshots: dict[int, _Snapshot] = {}

    @contextmanager
    def tracing(self) -> Iterator[None]:
        """In the block, `captured` hides the changes that were made between traces.

        What the function itself writes, as into a mask that it fills row by row, has to be seen.
        """
        changed = {x for x in self._living() if not x.is_current()}
        token = _trace.set((self, changed))
        try:
            yield
        finally:
            _trace.reset(token)
            for snapshot in self._living():
                if snapshot not in changed and not snapshot.is_current():
                    snapshot.update()

    def of(self, owner: object) -> _Snapshot:
        snapshot = self._snapshots.get(id(owner))
        if snapshot is None or snapshot.owner() is not owner:  # A dead array's id is used again.
            snapshot = _Snapshot(weakref.ref(owner))
            snapshot.update()
            self._snapshots[id(owner)] = snapshot
        return snapshot

    def _living(self) -> list[_Snapshot]:
        for key, snapshot in self._snapshots.copy().items():
            if snapshot.owner() is None:
                self._snapshots.pop(key, None)
        return list(self._snapshots.values())


_trace: ContextVar[tuple[Captures, set[_Snapshot]]] = ContextVar("trace")


def captured(value: Any) -> Any:
    """An array as the function that is being traced has it, read-only; anything else as it is."""
    trace = _trace.get(None)
    if trace is None or not hasattr(value, "__array__") or not type(value).__weakrefoffset__:
        return value
    array = np.asarray(value)
    is_numpy = isinstance(value, np.ndarray)
    whole = _base_of(array) if is_numpy else array
    can_change = array.flags.writeable or whole.flags.writeable or not is_numpy
    if not can_change or not array.size or whole.dtype.hasobject:
        return value

    captures, changed = trace
    snapshot, origin = captures.of(whole if is_numpy else value), _bounds(whole)[0]
    is_current = snapshot.content.startswith(_memory(array), _bounds(array)[0] - origin)
    if not is_current and snapshot not in changed:
        snapshot.update()
    offset = array.ctypes.data - origin
    return np.ndarray(array.shape, array.dtype, snapshot.content, offset, array.strides)


def _base_of(array: NDArray[Any]) -> NDArray[Any]:
    """The array that it is a view of. NumPy's stride tricks put another object in between."""
    link = array.base
    while link is not None:
        array, link = link if isinstance(link, np.ndarray) else array, getattr(link, "base", None)
    return array


def _bounds(array: NDArray[Any]) -> tuple[int, int]:
    """Its lowest address, and the one past its highest. NumPy 2 has moved `byte_bounds`."""
    start = array.ctypes.data
    spans = [(n - 1) * stride for n, stride in zip(array.shape, array.strides, strict=True)]
    below, above = sum(x for x in spans if x < 0), sum(x for x in spans if x > 0)
    return start + below, start + above + array.itemsize


def _memory(array: NDArray[Any]) -> memoryview:
    """From its lowest byte to its highest, without a copy."""
    low, high = _bounds(array)
    layout = {"version": 3, "data": (low, True), "shape": (high - low,), "typestr": "|u1"}
    return np.asarray(SimpleNamespace(__array_interface__=layout, keeps_alive=array)).data
