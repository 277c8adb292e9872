"""What the commands print."""

import io
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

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


@contextmanager
def progress() -> Iterator[None]:
    """Show what the engine logs while it downloads, builds and tunes, live on a terminal."""
    status = errors.status("Loading", spinner="line" if errors.options.ascii_only else "dots")
    columns = (
        TextColumn("{task.description}"),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    bar = Progress(*columns, console=errors, transient=True)
    task = bar.add_task("")

    def advance(what: str, done: int, total: int) -> None:
        status.stop()
        bar.update(task, description=what, completed=done, total=total)
        if done == 0:
            bar.reset(task)
            bar.start()
        elif done == total:
            bar.stop()

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            message = record.getMessage()
            if record.levelno >= logging.WARNING:
                report(getattr(record, "kind", "warning"), message)
            elif errors.is_terminal and hasattr(record, "progress"):
                advance(getattr(record, "activity", "Tuning"), *record.progress)
            elif record.levelno < logging.INFO or bar.live.is_started:
                return
            elif errors.is_terminal and not record.name.endswith(".hub"):
                status.update(Text(message))
                status.start()
            else:  # A download draws its own progress bar.
                status.stop()
                errors.print(message, soft_wrap=True)

    logger, handler = logging.getLogger("clarinet"), Handler()
    logger.setLevel(logging.DEBUG)
    logger.addHandler(handler)
    try:
        yield
    finally:
        status.stop()
        bar.live.stop()
        logger.removeHandler(handler)
