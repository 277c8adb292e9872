"""Running a model on every file of a folder, in a way that can be interrupted and resumed."""

import contextlib
import hashlib
import json
import logging
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Protocol

from PIL import Image

from clarinet.errors import InputError
from clarinet.session.session import AnyModel, recipe_of
from clarinet.tools.files import ARRAY_SUFFIXES, read_file, write_file
from clarinet.tools.jobs import BadFileError, Job
from clarinet.tools.pixels import PixelFormat
from clarinet.tools.reports import Report, printable

logger = logging.getLogger(__name__)

_MARKER, _FORMAT, _VERSION = ".clarinet-job.json", "clarinet-job", 1
_MOST_THREADS = 8


@dataclass(frozen=True)
class FolderRun(Report):
    output: str
    done: int
    already_done: int
    failed: dict[str, str]
    """Why, for each file by its path within the folder."""
    ignored: list[str]
    """The files that are neither images nor arrays, by their endings."""


class _Workers(Protocol):
    def threads(self) -> int: ...
    def submit(self, name: str, content: bytes) -> Future[bytes]: ...
    def result(self, future: Future[bytes]) -> bytes: ...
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
    _claim(output, job)

    def target(name: str) -> Path:
        return output / f"{name}.npz"

    waiting = [name for name in names if not _is_up_to_date(target(name), folder / name)]
    failed = {}
    if waiting:
        with contextlib.closing(
            _cluster(scheduler, job) if scheduler else _Threads(job)
        ) as workers:
            _report(0, len(waiting))
            for count, (name, result) in enumerate(_results(workers, folder, waiting), 1):
                if isinstance(result, bytes):
                    write_file(target(name), result)
                else:
                    failed[name] = str(result)
                    logger.warning("Skipping %s", printable(f"{name}: {result}"))
                _report(count, len(waiting))
    done, already_done = len(waiting) - len(failed), len(names) - len(waiting)
    return FolderRun(str(output), done, already_done, dict(sorted(failed.items())), ignored)


def _results(
    workers: _Workers, folder: Path, names: Sequence[str]
) -> Iterator[tuple[str, bytes | InputError]]:
    """As they finish. Only so many are under way as keep the workers busy."""
    pending: dict[Future[bytes], str] = {}

    def some_finished() -> Iterator[tuple[str, bytes | InputError]]:
        for future in wait(pending, return_when=FIRST_COMPLETED).done:
            name = pending.pop(future)
            try:
                yield name, workers.result(future)
            except BadFileError as error:
                yield name, error

    room = 0
    for index, name in enumerate(names):
        if index % 64 == 0:  # A cluster may grow.
            room = 4 * max(workers.threads(), 1)
        try:
            content = read_file(folder / name)
        except InputError as error:
            yield name, error
            continue
        pending[workers.submit(name, content)] = name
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

    def submit(self, name: str, content: bytes) -> Future[bytes]:
        return self._pool.submit(self._job, name, content)

    def result(self, future: Future[bytes]) -> bytes:
        return future.result()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._job.close()


def _cluster(address: str, job: Job) -> _Workers:
    try:
        from clarinet.tools.cluster import Cluster
    except ImportError:
        raise InputError("a cluster needs Dask: pip install 'clarinet[cluster]'") from None
    return Cluster(address, job)


def _listed(folder: Path, output: Path) -> tuple[list[str], list[str]]:
    """The files to run, and the others. Hidden ones and the results do not count."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    if folder.resolve().is_relative_to(results := output.resolve()):
        raise InputError(f"the results need a folder that does not hold {folder}")

    def fail(error: OSError) -> None:
        raise InputError(f"cannot list {error.filename}: {error.strerror}")

    suffixes = {
        *ARRAY_SUFFIXES,
        *(k for k, v in Image.registered_extensions().items() if v in Image.OPEN),
    }
    names: list[str] = []
    ignored: list[str] = []
    for root, folders, files in os.walk(folder, onerror=fail):
        folders[:] = (x for x in folders if x[0] != "." and Path(root, x).resolve() != results)
        for path in (Path(root, x).relative_to(folder) for x in files if x[0] != "."):
            (names if path.suffix.lower() in suffixes else ignored).append(path.as_posix())
    if not names:
        raise InputError(f"{folder} has no images, .npy or .npz files")
    return sorted(names), sorted(ignored)


def _claim(output: Path, job: Job) -> None:
    """Notes what the results are of, so that those of two jobs are never taken for one."""
    source = job.source
    if callable(source):
        model = getattr(source, "__qualname__", type(source).__name__)
    else:
        content = read_file(source) if isinstance(source, Path) else source
        model = hashlib.sha256(content).hexdigest() if isinstance(content, bytes) else str(content)
    settings = {"precision": job.options.precision, "signature": job.options.signature}
    wanted = json.loads(json.dumps({"model": model, **settings, **asdict(job.pixels)}))
    marker = output / _MARKER
    if not marker.exists():
        if output.is_dir() and any(output.rglob("*.npz")):
            raise InputError(f"{output} has .npz files of something else; choose another folder")
        write_file(marker, json.dumps({"format": _FORMAT, "version": _VERSION, **wanted}, indent=1))
        return
    try:
        found = dict(json.loads(read_file(marker)))
    except (TypeError, ValueError):
        raise InputError(f"{marker} is damaged; choose another folder for the results") from None
    if changed := [key for key in wanted if found.get(key) != wanted[key]]:
        raise InputError(
            f"{output} has results with another {changed[0]}; choose another folder, or remove it"
        )


def _is_up_to_date(result: Path, source: Path) -> bool:
    try:
        return result.stat().st_mtime_ns >= source.stat().st_mtime_ns
    except OSError:
        return False


def _report(done: int, total: int) -> None:
    """A bar follows every step. A log gets a line for each tenth."""
    is_milestone = done * 10 // total > (done - 1) * 10 // total
    level = logging.INFO if is_milestone else logging.DEBUG
    details = {"progress": (done, total), "activity": "Running"}
    logger.log(level, "Ran %d of %d files", done, total, extra=details)
