"""One small buffer, in which a plan's kernels find the numbers that follow from a run's sizes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from clarinet.ir.types import INT64, UINT8, Array, DType, round_up
from clarinet.kernels.codegen.layout import ALIGNMENT
from clarinet.opencl import Buffer, Context
from clarinet.runtime.executable import Formula, Number, Table


class NumberArray:
    """Numbers that are evaluated all at once."""

    def __init__(self, numbers: Sequence[Number]) -> None:
        formulas = [(i, x) for i, x in enumerate(numbers) if isinstance(x, Formula)]
        self._plain = np.array([x.plus if isinstance(x, Formula) else x for x in numbers], INT64)
        self._positions = np.array([i for i, _ in formulas], np.intp)
        self._indices = np.array([x.index for _, x in formulas], np.intp)
        self.varies = bool(formulas)

    def evaluated(self, results: Array) -> Array:
        values = self._plain.copy()
        values[self._positions] += results[self._indices]
        return values


class Tables:
    def __init__(self, context: Context, tables: Mapping[int, Table]) -> None:
        self._context = context
        self.offsets: dict[int, int] = {}
        """Of each table, in bytes."""
        by_type: defaultdict[DType, list[int]] = defaultdict(list)
        for memory, table in tables.items():
            by_type[table.dtype].append(memory)
        self._parts: list[tuple[NumberArray, DType]] = []
        start = 0
        for dtype, members in by_type.items():
            values: list[Number] = []
            for memory in members:
                self.offsets[memory] = start + len(values) * dtype.itemsize
                values += tables[memory].values
                values += [0] * (round_up(len(values), ALIGNMENT // dtype.itemsize) - len(values))
            self._parts.append((NumberArray(values), dtype))
            start += len(values) * dtype.itemsize
        self.varies = any(numbers.varies for numbers, _ in self._parts)
        self._buffer: Buffer | None = None

    def upload(self, results: Array) -> Buffer:
        """Runs that are still queued keep the numbers that they had."""
        parts = [x.evaluated(results).astype(dtype).view(UINT8) for x, dtype in self._parts]
        content = np.concatenate(parts) if len(parts) > 1 else parts[0]
        if self._context.shares_host_memory:  # A write would wait for those runs.
            return self._context.snapshot(content)
        if self._buffer is None:
            self._buffer = self._context.allocate(content.nbytes)
        self._context.queue.write(self._buffer, content)
        return self._buffer
