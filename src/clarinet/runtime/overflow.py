"""Finding out that a run has overflowed half, and remembering where."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from clarinet.errors import Error, OverflowWarning, warn
from clarinet.ir.types import UINT8, Array
from clarinet.kernels.codegen.layout import OVERFLOW_FLAGS
from clarinet.opencl import Context, Download, Queue, driver_errors
from clarinet.runtime.plan import Region

Label: TypeAlias = tuple[str, ...]
"""A node's, as the pass that widens it gives it."""

_READING = driver_errors("compute or read back a result")
_MOST_NAMED = 5


class HalfOverflowError(Error):
    """A run's results are void. Compiled again, its graph keeps more nodes in float32."""

    def __init__(self, labels: Sequence[Label]) -> None:
        super().__init__("a value has overflowed half")
        self.labels = labels
        """Of those that were not known to overflow."""


class OverflowRecord:
    """A session's nodes, by label: each one's flag in all plans, and which have raised it."""

    def __init__(self) -> None:
        self.overflowed: frozenset[str] = frozenset()
        self._positions: dict[Label, int] = {}
        self._taken = 0
        self._lock = threading.Lock()

    def position(self, label: Label) -> int:
        """In a huge model nodes share a flag, and so may be widened without need."""
        with self._lock:
            if label not in self._positions:
                self._positions[label], self._taken = self._taken % OVERFLOW_FLAGS, self._taken + 1
            return self._positions[label]

    def adopt(self, positions: Sequence[tuple[Label, int]]) -> bool:
        """Takes over those of a stored executable, unless they clash with the session's."""
        with self._lock:
            known, used = self._positions, set(self._positions.values())
            if any(known[x] != i if x in known else i in used for x, i in positions):
                return False
            known.update(positions)
            self._taken = max(self._taken, max(known.values(), default=-1) + 1)
            return True

    def add(self, labels: Iterable[Label]) -> list[Label]:
        """Returns the new ones."""
        with self._lock:
            new = [label for label in labels if label[-1] not in self.overflowed]
            self.overflowed |= {label[-1] for label in new}
        return new


class OverflowMonitor:
    """Reads the flags of one plan. Once one is up, no result of that plan can be trusted."""

    def __init__(
        self,
        context: Context,
        flags: Region,
        positions: Mapping[Label, int],
        record: OverflowRecord,
    ) -> None:
        self._context, self._flags, self._record = context, flags, record
        self._positions = positions
        self._shape = (max(self._positions.values()) + 1,)
        self._has_been_read = False
        self.culprits: list[Label] = []

    @property
    def is_trusted(self) -> bool:
        """Whether the plan has been seen to run without an overflow, and never with one."""
        return self._has_been_read and not self.culprits

    def start_read(self, queue: Queue) -> Download:
        return queue.start_read(self._flags.buffer, self._shape, UINT8, self._flags.offset)

    def shows_overflow(self, flags: Array | None = None) -> bool:
        """Without `flags` that have been read already, this waits for the device."""
        if flags is None:
            with _READING:
                flags = self.start_read(self._context.queue).finish()
        self._has_been_read = True
        if flags.any():
            self.culprits = [label for label, i in self._positions.items() if flags[i]]
        return bool(self.culprits)

    def check(self) -> None:
        if self.shows_overflow():
            raise HalfOverflowError(self._record.add(self.culprits))

    def check_at_next_read(self) -> None:
        """For a run that does not wait."""
        self._context.before_next_read.add(self._check_late)

    def _check_late(self) -> None:
        if self.shows_overflow():
            self._record.add(self.culprits)
            report_overflow(self.culprits, "What it has computed since the last read may be wrong.")


def report_overflow(labels: Sequence[Label], outcome: str) -> None:
    nodes = "; ".join(f"node {', '.join(label)}" for label in labels[:_MOST_NAMED])
    more = f" and {len(labels) - _MOST_NAMED} more" * (len(labels) > _MOST_NAMED)
    warn(
        f"{nodes}{more}: a value is beyond float16's 65,504, so the session keeps it in float32 "
        f"from now on. {outcome}",
        OverflowWarning,
    )
