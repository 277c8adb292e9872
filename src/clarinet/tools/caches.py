"""The cache of executables, kernels and tuning results: showing it and clearing it."""

import logging
import shutil
from dataclasses import dataclass, field

from clarinet.cache import cache_directory, rebuildable_files, rebuildable_folders, size_limit
from clarinet.errors import InputError
from clarinet.runtime.tuning import TuningFile, cached_file
from clarinet.session.store import is_executable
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
    limit: int = field(default_factory=size_limit)
    """Of `nbytes`."""
    executables: int = 0


def cache_summary() -> CacheSummary:
    files = list(rebuildable_files())
    programs = sum(x.path.match("kernels-v*/*/*.bin") for x in files)
    stored = (x.path for x in files if x.path.match("executables-v*/*/*.json"))
    executables = sum(is_executable(f"{x.parent.name}/{x.name}") for x in stored)
    nbytes = sum(x.nbytes for x in files)
    counts = {}
    try:
        counts = TuningFile(cached_file(), "", "").counts()
    except InputError as fault:
        logger.warning("%s", fault)
    return CacheSummary(str(cache_directory()), programs, nbytes, counts, executables=executables)


def clear_cache(*, tuning: bool = False) -> CacheSummary:
    """Removes all that can be rebuilt, and with `tuning` those results. Returns what is left."""
    try:
        for folder in rebuildable_folders():
            shutil.rmtree(folder)
        if tuning:
            cached_file().unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot clear {cache_directory()}: {error.strerror or error}") from None
    return cache_summary()
