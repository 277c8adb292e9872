"""Finding memory for a run's caches: that of its inputs, or else a copy of them."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from clarinet.ir.types import INT32, UINT8, Array, Shape
from clarinet.kernels.codegen.layout import ANYWHERE, HEADER_FIELDS, PERMIT, START
from clarinet.opencl import Buffer, Context
from clarinet.runtime.aliasing.memory import CacheMemory, Layout, Version
from clarinet.runtime.aliasing.results import CacheArray, common_version
from clarinet.runtime.arrays import DeviceArray, Value, buffer_of
from clarinet.runtime.plan import Place


class Donation(NamedTuple):
    """One run, whose caches continue `pasts`."""

    context: Context
    pasts: Sequence[Value]
    layouts: list[Layout]
    shapes: list[Shape]
    counts: list[int]
    """How many rows of each it may overwrite."""
    enqueue: Callable[[Sequence[Place]], None]
    """Starts it, with its caches in these places."""

    def run(self, *, in_a_file: bool) -> Version:
        with self.context.aliasing:
            past = common_version(self.pasts)
            expected = _expected_starts(past) if past else None
            if past and self._fits(past, in_a_file) and self._permit(past, expected):
                present = self._start(past.memory, past)
                if expected is None or _has_started_at(past.memory, expected):
                    return present
            present = self._start(copied(self.context, self.pasts, self.layouts, in_a_file))
            if expected is not None and present.memory.file:
                present.is_predictable = _has_started_at(present.memory, expected)
            return present

    def _fits(self, past: Version, in_a_file: bool) -> bool:
        is_alike = past.memory.layouts == self.layouts and in_a_file == bool(past.memory.file)
        return is_alike and past.can_be_extended

    def _start(self, memory: CacheMemory, parent: Version | None = None) -> Version:
        memory.runs, memory.written = memory.runs + 1, self.counts
        self.enqueue(memory.places)
        if memory.file:  # The host reads its headers.
            self.context.queue.finish()
        return Version(memory, self.shapes, parent)

    def _permit(self, past: Version, expected: Array | None) -> bool:
        """Let kernels overwrite rows, if `past` can keep its values all the same.

        A NumPy array cannot look into the undo log. So it gets its own copy of the pages that the
        run is expected to write, and kernels write no others. If they would, the run is repeated.
        """
        memory = past.memory
        if expected is None:
            for index, header in memory.headers.items() if past.number == 1 else ():
                for item in range(memory.layouts[index].shape[0]):
                    at = header + (item * HEADER_FIELDS + PERMIT) * INT32.itemsize
                    self.context.queue.fill(memory.buffer, ANYWHERE, at, INT32.itemsize)
            return True
        if not past.is_predictable or expected.min(initial=0) < 0:
            return False
        _fields(memory)[memory.header_rows + PERMIT] = expected + 1
        lengths = [shape[x.axis] for shape, x in zip(past.shapes, memory.layouts, strict=True)]
        if (expected < _for_each_item(memory, lengths)).any():
            _copy_pages(past, expected, _for_each_item(memory, self.counts))
        return True


def copied(
    context: Context, arrays: Sequence[Value], layouts: Sequence[Layout], in_a_file: bool
) -> CacheMemory:
    """New memory, in which each cache starts with one of `arrays`."""
    memory = None
    if in_a_file:
        with contextlib.suppress(OSError):  # As when the process has too many files open.
            memory = CacheMemory(context, layouts, in_a_file=True)
    memory = memory or CacheMemory(context, layouts, in_a_file=False)
    for index, (x, layout) in enumerate(zip(arrays, layouts, strict=True)):
        if not math.prod(x.shape):
            continue
        if isinstance(x, CacheArray) and x._version and x._axis == layout.axis:
            x._version.copy(x._index, memory.rows(index))
        elif memory.file and isinstance(x, np.ndarray):
            memory.view(index, x.shape, memory.file.content)[...] = x
        else:
            buffer = buffer_of(x) if isinstance(x, DeviceArray) else _staged(context, x)
            source = layout.rows(buffer, 0, x.shape[layout.axis])
            count = math.prod(x.shape[: layout.axis])
            context.queue.copy_rows(source, memory.rows(index), count, source.pitch)
    return memory


def _staged(context: Context, array: Array) -> Buffer:
    buffer = context.pool.allocate(context.pool.rounded(array.nbytes))
    context.queue.write(buffer, array)
    return buffer


def _expected_starts(past: Version) -> Array | None:
    """Of the next run's rows, for each item of each cache, if NumPy arrays may show `past`."""
    memory = past.memory
    if not (memory.file and memory.headers and past.number == memory.runs):
        return None
    return _starts(memory) + _for_each_item(memory, memory.written)


def _fields(memory: CacheMemory) -> Array:
    assert memory.file is not None
    return memory.file.content.view(INT32)


def _starts(memory: CacheMemory) -> Array:
    return _fields(memory)[memory.header_rows + START]


def _has_started_at(memory: CacheMemory, expected: Array) -> bool:
    return np.array_equal(_starts(memory), expected)


def _for_each_item(memory: CacheMemory, by_cache: Sequence[int]) -> Array:
    return np.array(by_cache)[memory.header_caches]


def _copy_pages(version: Version, starts: Array, counts: Array) -> None:
    """Writing to a private mapping copies a page."""
    memory = version.memory
    if (mapping := version.mapping() if version.mapping else None) is None:
        return
    content = np.frombuffer(mapping, UINT8)
    items = zip(starts.tolist(), counts.tolist(), strict=True)
    for index in memory.headers:
        layout, offset = memory.layouts[index], memory.offsets[index]
        (batch, *_), capacity, row = layout.shape, layout.shape[layout.axis], layout.row_bytes
        heads = math.prod(layout.shape[1 : layout.axis])
        rows = np.ndarray((batch, heads, capacity, row), UINT8, content, offset)
        for item, (start, count) in zip(rows, items, strict=False):
            item[:, start : start + count] |= 0
