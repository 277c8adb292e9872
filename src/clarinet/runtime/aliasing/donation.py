"""Finding memory for a run's aliased outputs: that of its inputs, or else a copy of them."""

import contextlib
import math
from collections.abc import Callable, Sequence

import numpy as np

from clarinet.ir.types import INT32, UINT8, Array, Shape, with_extent
from clarinet.kernels.codegen.layout import ANYWHERE, HEADER_FIELDS, PERMIT, START
from clarinet.opencl import Context
from clarinet.runtime.aliasing.copy_on_write import can_map
from clarinet.runtime.aliasing.memory import CacheMemory, Layout, Version
from clarinet.runtime.aliasing.results import CacheArray, common_version, is_fed_back_on_host
from clarinet.runtime.arrays import DeviceArray, Value, buffer_of, snapshot
from clarinet.runtime.device import Device
from clarinet.runtime.executable import Alias, Executable, evaluated
from clarinet.runtime.plan import Place

# Fewer bytes are copied sooner than they are mapped.
_SMALLEST_PASSED_IN_A_FILE = 256 << 10


class Layouts:
    """Those of some aliases, for any run. Most are alike, and are worked out once."""

    def __init__(self, executable: Executable, aliases: Sequence[Alias]) -> None:
        self.inputs, self.outputs = [x.input for x in aliases], [x.output for x in aliases]
        self.slots = [executable.inputs + x.output for x in aliases]
        kinds = [(x._replace(input=0, output=0), executable.outputs[x.output]) for x in aliases]
        self._kinds = list(dict.fromkeys(kinds))
        self._kind_of = list(map(self._kinds.index, kinds))

    def __bool__(self) -> bool:
        return bool(self.inputs)

    def evaluated(self, results: Sequence[int]) -> tuple[list[Layout], list[Shape], list[int]]:
        """Also the outputs' shapes, and how many rows of each may be overwritten."""
        kinds: list[tuple[Layout, Shape, int]] = []
        for (_, _, axis, *numbers), (extents, dtype) in self._kinds:
            shape = tuple([evaluated(n, results) for n in extents])
            capacity, nbytes, header, saved, rows = (evaluated(n, results) for n in numbers)
            stored = with_extent(shape, axis, capacity)
            kinds.append((Layout(stored, dtype, axis, nbytes, header, saved), shape, rows))
        layouts, shapes, counts = zip(*[kinds[i] for i in self._kind_of], strict=True)
        return list(layouts), list(shapes), list(counts)


class Donation:
    """One run's caches, which continue `pasts`."""

    def __init__(
        self, context: Context, pasts: Sequence[Value], layouts: Layouts, results: Sequence[int]
    ) -> None:
        self._context, self._pasts = context, pasts
        self._layouts, self._shapes, self._counts = layouts.evaluated(results)

    def run(self, enqueue: Callable[[Sequence[Place]], None], *, may_map: bool) -> Version:
        """`enqueue` starts the run with its caches in the given places.

        With `may_map`, kernels can work in the host's memory.
        """
        with self._context.aliasing:
            past = common_version(self._pasts)
            in_a_file = may_map and is_fed_back_on_host(self._pasts[0]) and can_map()
            memory, expected = past.memory if past else None, None
            if past and memory and memory.file and memory.headers and past.number == memory.runs:
                expected = _starts(memory) + _for_each_item(memory, memory.written)
            is_fit = memory and memory.layouts == self._layouts and in_a_file == bool(memory.file)
            if past and is_fit and past.can_be_extended and self._permit(past, expected):
                present = self._start(past.memory, enqueue, past)
                if expected is None or _has_started_at(past.memory, expected):
                    return present
            present = self._start(
                copied(self._context, self._pasts, self._layouts, in_a_file), enqueue
            )
            if expected is not None and present.memory.file:
                present.is_predictable = _has_started_at(present.memory, expected)
            return present

    def _start(
        self,
        memory: CacheMemory,
        enqueue: Callable[[Sequence[Place]], None],
        parent: Version | None = None,
    ) -> Version:
        memory.runs, memory.written = memory.runs + 1, self._counts
        enqueue(memory.places)
        if memory.file:  # The host is about to show it.
            self._context.queue.finish()
        return Version(memory, self._shapes, parent)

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
                    self._context.queue.fill(memory.buffer, ANYWHERE, at, INT32.itemsize)
            return True
        if not past.is_predictable or expected.min(initial=0) < 0:
            return False
        _fields(memory)[memory.header_rows + PERMIT] = expected + 1
        lengths = [shape[x.axis] for shape, x in zip(past.shapes, memory.layouts, strict=True)]
        if (expected < _for_each_item(memory, lengths)).any():
            _copy_pages(past, expected, _for_each_item(memory, self._counts))
        return True


def passed_on(
    device: Device,
    context: Context,
    inputs: Sequence[Value],
    layouts: Layouts,
    results: Sequence[int],
    *,
    may_map: bool,
) -> tuple[list[DeviceArray], Sequence[Place]]:
    """Results with the values of `inputs`, and the places where kernels find those."""
    if may_map and is_fed_back_on_host(inputs[0]) and can_map():
        wanted, shapes, _ = layouts.evaluated(results)
        nbytes = sum(x.nbytes for x in wanted)
        if _SMALLEST_PASSED_IN_A_FILE <= nbytes <= min(context.memory.largest_buffer, 2**30):
            past = common_version(inputs)
            # A file that holds growing caches will change.
            is_fit = past and past.memory.layouts == wanted and not past.memory.runs
            with context.aliasing:
                memory = past.memory if past and is_fit else copied(context, inputs, wanted, True)
            version = Version(memory, shapes)
            return [CacheArray(device, version, i) for i in range(len(inputs))], memory.places
    arrays = [snapshot(x, device, context) for x in inputs]
    for x in arrays:
        x.is_aliased = True
    return arrays, [(buffer_of(x), 0) for x in arrays]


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
        version = x.version if isinstance(x, CacheArray) else None
        if (
            isinstance(x, CacheArray)
            and version
            and version.memory.layouts[x.index].axis == layout.axis
        ):
            version.copy(x.index, memory.rows(index))
            continue
        if memory.file and isinstance(x, np.ndarray):
            memory.view(index, x.shape, memory.file.content)[...] = x
            continue
        buffer = buffer_of(x) if isinstance(x, DeviceArray) else context.upload(x)
        source = layout.rows(buffer, 0, x.shape[layout.axis])
        count = math.prod(x.shape[: layout.axis])
        context.queue.copy_rows(source, memory.rows(index), count, source.pitch)
    return memory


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
    content, items = (
        np.frombuffer(mapping, UINT8),
        iter(zip(starts.tolist(), counts.tolist(), strict=True)),
    )
    for index in memory.headers:
        layout, offset = memory.layouts[index], memory.offsets[index]
        (batch, *_), capacity, row = layout.shape, layout.shape[layout.axis], layout.row_bytes
        heads = math.prod(layout.shape[1 : layout.axis])
        rows = np.ndarray((batch, heads, capacity, row), UINT8, content, offset)
        for item, (start, count) in zip(rows, items, strict=False):
            item[:, start : start + count] |= 0
