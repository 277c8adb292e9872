"""The memory of a model's caches, and its versions, of which each run makes one."""

import itertools
import math
import weakref
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clarinet.ir.types import INT32, Array, DType, Shape, round_up
from clarinet.kernels.codegen.layout import ALIGNMENT, HEADER_FIELDS, START, UPDATES
from clarinet.opencl import Buffer, Context, Rows
from clarinet.runtime.aliasing.copy_on_write import AnonymousFile, PrivateMapping


class Layout(NamedTuple):
    """How one cache lies in memory. It stays the same while the cache grows into its room."""

    shape: Shape
    """With the capacity at `axis`."""
    dtype: DType
    axis: int
    nbytes: int
    header: int
    """Where that starts, in bytes, or 0 if rows are only appended."""
    saved: int
    """The same for the undo log."""

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[self.axis + 1 :]) * self.dtype.itemsize

    @property
    def strides(self) -> Shape:
        axes = range(len(self.shape))
        return tuple(math.prod(self.shape[i + 1 :]) * self.dtype.itemsize for i in axes)

    def rows(self, buffer: Buffer, offset: int, capacity: int) -> Rows:
        return Rows(buffer, offset, capacity * self.row_bytes)


class CacheMemory:
    """One buffer for several caches. Use it under the context's `aliasing` lock."""

    def __init__(self, context: Context, layouts: Sequence[Layout], *, in_a_file: bool) -> None:
        self.context, self.layouts = context, layouts
        sizes = (round_up(x.nbytes, ALIGNMENT) for x in layouts)
        *self.offsets, nbytes = itertools.accumulate(sizes, initial=0)
        self.file = AnonymousFile(nbytes or 1) if in_a_file else None
        if self.file:
            self.buffer = context.share(self.file.content)
        else:
            self.buffer = context.allocate(nbytes)
            context.queue.fill(self.buffer, 0, 0, nbytes)
        self.places = [(self.buffer, offset) for offset in self.offsets]
        self.strides = [x.strides for x in layouts]
        self.headers = {i: self.offsets[i] + x.header for i, x in enumerate(layouts) if x.header}
        """In bytes, for each cache whose rows may be overwritten."""
        items = [
            (i, header // INT32.itemsize + item * HEADER_FIELDS)
            for i, header in self.headers.items()
            for item in range(layouts[i].shape[0])
        ]
        self.header_caches, self.header_rows = np.array(items, np.intp).reshape(-1, 2).T
        """For each item of those: its cache, and its first field among the buffer's int32."""
        self.runs = 0
        self.written: Sequence[int] = ()
        """How many rows of each cache the latest run has logged."""

    def __del__(self) -> None:
        if getattr(self, "file", None):  # Its pages go, even while the device uses them.
            self.context.queue.finish()

    def rows(self, index: int) -> Rows:
        layout = self.layouts[index]
        return layout.rows(self.buffer, self.offsets[index], layout.shape[layout.axis])

    def view(self, index: int, shape: Shape, content: Array | PrivateMapping) -> Array:
        dtype, offset = self.layouts[index].dtype, self.offsets[index]
        return np.ndarray(shape, dtype, content, offset, self.strides[index])


class Version:
    """The caches as one run has left them. It lives for as long as any array that shows it."""

    def __init__(
        self, memory: CacheMemory, shapes: Sequence[Shape], parent: "Version | None" = None
    ) -> None:
        self.memory, self.shapes, self.number = memory, shapes, memory.runs
        self._parent = weakref.ref(parent) if parent else None
        self.mapping: weakref.ref[PrivateMapping] | None = None
        """If NumPy arrays show it."""
        self.is_predictable = True
        """Whether its rows were written right after those of the run before."""

    @property
    def can_be_extended(self) -> bool:
        """Only the latest can. The undo log reaches back by one version."""
        memory = self.memory
        if self.number != memory.runs:
            return False
        if not memory.headers:
            return True
        has_elder = self._parent is not None and self._parent() is not None
        return not has_elder and not (memory.file and memory.file.is_inherited)

    def copy(self, index: int, target: Rows) -> None:
        """Queue a copy of one cache, as it was before any later run."""
        memory, shape = self.memory, self.shapes[index]
        layout, queue = memory.layouts[index], memory.context.queue
        length, row = shape[layout.axis], layout.row_bytes
        queue.copy_rows(memory.rows(index), target, math.prod(shape[: layout.axis]), length * row)
        if self.number == memory.runs or not layout.header:
            return
        size, header = shape[0] * HEADER_FIELDS, memory.headers[index]
        fields = memory.context.read(memory.buffer, size, INT32, header).reshape(-1, HEADER_FIELDS)
        heads, count = math.prod(shape[1 : layout.axis]), memory.written[index]
        saved = layout.rows(memory.buffer, memory.offsets[index] + layout.saved, count)
        for item, (start, updates) in enumerate(fields[:, [START, UPDATES]].tolist()):
            first, end = max(start, 0), min(start + count, length)
            if updates > self.number and first < end:  # The later run may have been cut short.
                source = saved.at(item * heads, (first - start) * row)
                queue.copy_rows(
                    source, target.at(item * heads, first * row), heads, (end - first) * row
                )
