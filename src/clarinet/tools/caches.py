"""The cache of kernels and tuning results: showing it and clearing it."""

import contextlib
import logging
import shutil
from dataclasses import dataclass
from pathlib import Path

from clarinet.cache import cache_directory
from clarinet.errors import InputError
from clarinet.runtime.tuning import TuningFile, cached_file
from clarinet.tools.reports import Report

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class CacheSummary(Report):
    folder: str
    programs: int
    nbytes: int
    """Of all that can be rebuilt."""
    tuning_results: dict[str, int]
    """For each device and driver."""


def cache_summary() -> CacheSummary:
    programs = nbytes = 0
    for path in (x for folder in _rebuildable() for x in folder.rglob("*")):
        with contextlib.suppress(OSError):  # Another process may be renaming it.
            nbytes += path.stat().st_size if path.is_file() else 0
            programs += path.suffix == ".bin"
    counts = {}
    try:
        counts = TuningFile(cached_file(), "", "").counts()
    except InputError as fault:
        logger.warning("%s", fault)
    return CacheSummary(str(cache_directory()), programs, nbytes, counts)


def clear_cache(*, tuning: bool = False) -> CacheSummary:
    """Removes the kernels, and only with `tuning` those results too. Returns what is left."""
    try:
        for folder in _rebuildable():
            shutil.rmtree(folder)
        if tuning:
            cached_file().unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot clear {cache_directory()}: {error.strerror or error}") from None
    return cache_summary()


def _rebuildable() -> list[Path]:
    """Only these: the folder is the user's choice, and may hold other things."""
    patterns = "kernels-v[0-9]", "templates-v[0-9]"
    return [folder for pattern in patterns for folder in cache_directory().glob(pattern)]
