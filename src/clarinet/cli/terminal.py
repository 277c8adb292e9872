"""What the commands print."""

import io
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

T = TypeVar("T")

_logger = logging.getLogger("clarinet")
# No markup: names from models and files are text.
out = Console(markup=False, emoji=False, highlight=False)
errors = Console(markup=False, emoji=False, highlight=False, stderr=True)


def escape_what_cannot_be_encoded() -> None:
    """As standard error does. A model's names may have any character, and an encoding has few."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def report(kind: str, message: object) -> None:
    label = Text(f"{kind}:", "bold red" if kind == "error" else "bold yellow")
    errors.print(label, str(message), soft_wrap=True)


def table(*headers: str) -> Table:
    result = Table(box=None, pad_edge=False)
    for header in headers:
        result.add_column(header, overflow="fold")
    return result


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], numbers: int = 0) -> None:
    """The first `numbers` columns are set to the right."""
    from clarinet.tools.reports import printable

    result = table(*headers)
    for column in result.columns[:numbers]:
        column.justify, column.no_wrap = "right", True
    for row in rows:
        # Escaped here already, so that the columns are measured as they are printed.
        cells = (printable(str(cell)).encode(out.encoding, "backslashreplace") for cell in row)
        result.add_row(*(cell.decode(out.encoding) for cell in cells))
    out.print(result)


def mebibytes(nbytes: int) -> str:
    return f"{nbytes / 2**20:.2f} MiB"


class _Display(logging.Handler):
    """Shows what the engine logs. On a terminal, each activity has a live row while it lasts."""

    has_built = False

    def __init__(self) -> None:
        super().__init__()
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.fields[count]}"),
            TimeElapsedColumn(),
        )
        # What is printed meanwhile goes above the rows, unless it is bound for elsewhere.
        self.rows = Progress(
            *columns, console=errors, transient=True, redirect_stdout=sys.stdout.isatty()
        )
        self._tasks: dict[str, TaskID] = {}

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            report(getattr(record, "kind", "warning"), record.getMessage())
        elif errors.is_terminal and hasattr(record, "progress"):
            activity = getattr(record, "activity", "Tuning")
            self._advance(activity, getattr(record, "step", activity), *record.progress)
        elif record.levelno >= logging.INFO and not self._is_repeated(record):
            errors.print(record.getMessage(), soft_wrap=True)

    def _is_repeated(self, record: logging.LogRecord) -> bool:
        """A log says once that building starts, and then what each build has made."""
        if getattr(record, "activity", "") != "Building" or getattr(record, "progress", [1])[0]:
            return False
        was_building, _Display.has_built = self.has_built, True
        return was_building

    def _advance(self, activity: str, step: str, done: int, total: int | None) -> None:
        if activity not in self._tasks:
            self._tasks[activity] = self.rows.add_task(step, total=total, count="")
            self.rows.start()
        task, count = self._tasks[activity], f"{done}/{total or '?'}"
        self.rows.update(task, description=step, completed=done, total=total, count=count)
        if done == total:
            if len(self._tasks) == 1:
                self.rows.stop()  # A download draws a bar of its own.
            self.rows.remove_task(self._tasks.pop(activity))


@contextmanager
def progress() -> Iterator[None]:
    """Show what the engine logs while it downloads, builds and tunes."""
    _logger.setLevel(logging.DEBUG)
    _logger.addHandler(display := _Display())
    try:
        yield
    finally:
        display.rows.live.stop()
        _logger.removeHandler(display)


def counting(items: Iterable[T], activity: str, expected: int) -> Iterator[T]:
    """`items`, with a bar for `progress` to show. There may be more or fewer than `expected`."""

    def advance(done: int, total: int | None) -> None:
        _logger.debug(activity, extra={"activity": activity, "progress": (done, total)})

    done = 0
    try:
        for item in items:
            advance(done, expected if done < expected else None)
            yield item
            done += 1
    finally:
        advance(done, done)
