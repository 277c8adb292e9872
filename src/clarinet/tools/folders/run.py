"""Running a model on every file of a folder, in a way that can be interrupted and resumed."""

import contextlib
import functools
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias

from clarinet.errors import InputError
from clarinet.models.pixels import PixelFormat
from clarinet.session.recipes import AnyModel, recipe_of
from clarinet.tools.files import ARRAY_SUFFIXES, image_suffixes, listed, note_unused, read_file
from clarinet.tools.folders import results
from clarinet.tools.folders.jobs import BadFileError, FileResult, Job
from clarinet.tools.reports import Report, printable

logger = logging.getLogger(__name__)

_MOST_THREADS = 8

_Outcome: TypeAlias = tuple[str, Literal["done", "was done"] | InputError]


@dataclass(frozen=True)
class FolderRun(Report):
    output: str
    done: int
    already_done: int
    failed: dict[str, str]
    """Why, for each file by its path within the folder."""
    ignored: list[str]
    """The files that are neither images nor arrays, by their endings, and links to folders."""


class _Workers(Protocol):
    def threads(self) -> int: ...
    def submit(self, name: str, content: bytes) -> Future[FileResult]: ...
    def result(self, future: Future[FileResult]) -> FileResult: ...
    def close(self) -> None: ...


def run_folder(
    model: AnyModel,
    folder: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    mean: float | Sequence[float] = 0,
    std: float | Sequence[float] = 255,
    bgr: bool = False,
    scheduler: str | None = None,
    **options: Any,
) -> FolderRun:
    """For each image, .npy or .npz in `folder` or below, writes its outputs to `output`/NAME.npz.

    A file that has a result already is skipped, and a bad one is logged and left out. With the
    address of a Dask `scheduler`, its workers do the decoding and the running.
    """
    folder, output = Path(folder), Path(output)
    source, chosen = recipe_of(model, **options)
    loaded = chosen.load(source)
    if not loaded.model.inputs:
        raise InputError("the model has no inputs, so it cannot take files")
    job = Job(loaded.source(), chosen, PixelFormat.of(mean, std, bgr))
    names, ignored = _listed(folder, output)
    results.claim(output, job)

    already_done, failed = 0, {}
    with contextlib.ExitStack() as stack:

        @functools.cache  # A job that is done already needs none.
        def workers() -> _Workers:
            started = _cluster(scheduler, job) if scheduler else _Threads(job)
            return stack.enter_context(contextlib.closing(started))

        _report(0, len(names))
        for count, (name, outcome) in enumerate(_outcomes(workers, folder, output, names), 1):
            already_done += outcome == "was done"
            if isinstance(outcome, InputError):
                failed[name] = str(outcome)
                logger.warning("Skipping %s", printable(f"{name}: {outcome}"))
            _report(count, len(names))
    done = len(names) - already_done - len(failed)
    return FolderRun(str(output), done, already_done, dict(sorted(failed.items())), ignored)


def _outcomes(
    workers: Callable[[], _Workers], folder: Path, output: Path, names: Sequence[str]
) -> Iterator[_Outcome]:
    """As the files finish. Only so many are under way as keep the workers busy."""
    pending: dict[Future[FileResult], tuple[str, bytes]] = {}
    noted: set[str] = set()

    def some_finished() -> Iterator[_Outcome]:
        for future in wait(pending, return_when=FIRST_COMPLETED).done:
            name, stamp = pending.pop(future)
            try:
                npz, unused = workers().result(future)
                results.write(output, name, npz, stamp)
            except BadFileError as error:
                yield name, error
            else:
                note_unused(f"{name} or any other file", [x for x in unused if x not in noted])
                noted.update(unused)
                yield name, "done"

    room = submitted = 0
    for name in names:
        try:
            content = read_file(folder / name)
        except InputError as error:
            yield name, error
            continue
        if results.exists(output, name, stamp := results.stamp_of(content)):
            yield name, "was done"
            continue
        if submitted % 64 == 0:  # A cluster may grow.
            room = 4 * max(workers().threads(), 1)
        submitted += 1
        pending[workers().submit(name, content)] = name, stamp
        while len(pending) >= room:
            yield from some_finished()
    while pending:
        yield from some_finished()


class _Threads:
    """While one of them has the device, the others decode and encode."""

    def __init__(self, job: Job) -> None:
        job.session()
        self._job, self._count = job, min((os.cpu_count() or 1) + 1, _MOST_THREADS)
        self._pool = ThreadPoolExecutor(self._count, "clarinet")

    def threads(self) -> int:
        return self._count

    def submit(self, name: str, content: bytes) -> Future[FileResult]:
        return self._pool.submit(self._job, name, content)

    def result(self, future: Future[FileResult]) -> FileResult:
        return future.result()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._job.close()


def _cluster(address: str, job: Job) -> _Workers:
    try:
        from clarinet.tools.folders.cluster import Cluster
    except ImportError:
        raise InputError("a cluster needs Dask: pip install 'clarinet[cluster]'") from None
    return Cluster(address, job)


def _listed(folder: Path, output: Path) -> tuple[list[str], list[str]]:
    """The files to run, and the others. Hidden ones and the results do not count."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    if folder.resolve().is_relative_to(output.resolve()):
        raise InputError(f"the results need a folder that does not hold {folder}")

    names, ignored = listed(folder, {*ARRAY_SUFFIXES, *image_suffixes()}, output)
    if not names:
        raise InputError(f"{folder} has no images, .npy or .npz files")
    return names, ignored


def _report(done: int, total: int) -> None:
    """A bar follows every step. A log gets a line for each tenth."""
    is_milestone = done * 10 // total > (done - 1) * 10 // total
    level = logging.INFO if is_milestone else logging.DEBUG
    details = {"progress": (done, total), "activity": "Running"}
    logger.log(level, "Ran %d of %d files", done, total, extra=details)
