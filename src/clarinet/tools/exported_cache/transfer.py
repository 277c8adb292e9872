"""Shipping a model's kernels and tuning results to other machines."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clarinet.cache import cache_directory
from clarinet.errors import InputError
from clarinet.opencl import BinaryCache
from clarinet.runtime.device import DeviceLike, choose_device
from clarinet.runtime.tuning import TuningFile, cached_file
from clarinet.session.session import AnyModel
from clarinet.tools.exported_cache import cache_file
from clarinet.tools.files import write_file
from clarinet.tools.recording import Feed, Recording, hardware_with_kernels
from clarinet.tools.reports import Report

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class CacheTransfer(Report):
    """What was exported or imported, and for which device and driver."""

    device: str
    driver: str
    kernels: int
    tuning_results: int
    fits: bool
    """Whether those are the ones at hand. If not, no kernels were imported."""


def export_cache(
    model: AnyModel,
    path: str | os.PathLike[str],
    feeds: Sequence[Feed | None] = (None,),
    **options: Any,
) -> CacheTransfer:
    """Writes the kernels and the tuning results that the model uses on each of `feeds` in turn."""
    if not isinstance(feeds, Sequence) or not feeds:
        raise InputError("pass feeds as a list, with a dict of inputs for each shape")
    recording = Recording(model, options)
    executables = [recording.run(feed).executable for feed in feeds]
    names = {name: None for executable in executables for name in executable.launched}
    hardware, results = recording.hardware, recording.executor.tuner.results
    tuning = {key: results[key] for x in executables for key in x.description.tuning_keys}
    programs = hardware.open().programs
    cache = cache_file.CacheFile(
        hardware.name, hardware.driver, programs.identity, programs.binaries(names), tuning
    )
    write_file(path, cache_file.encode(cache))
    return _transfer(cache, fits=True)


def import_cache(path: str | os.PathLike[str], *, device: DeviceLike = "auto") -> CacheTransfer:
    """Adds an exported file to the cache. Its kernels are native code, so it has to be trusted."""
    cache = cache_file.read(Path(path))
    hardware = hardware_with_kernels(choose_device(device))
    if cache.tuning:  # They are filed under their own device, so they do no harm on another.
        TuningFile(cached_file(), cache.device, cache.driver).add(cache.tuning)
    identity = hardware.open().programs.identity
    if identity != cache.identity:
        made_for, here = (f"{x[0]} with {x[1]}" for x in (cache, (hardware.name, hardware.driver)))
        logger.warning(
            "%s is for %s, but this is %s; the kernels will be built again at the first run",
            *(path, made_for, "another build of it" if here == made_for else here),
        )
        return _transfer(cache._replace(programs={}), fits=False)
    try:
        for binary, kernels in cache.programs.items():
            BinaryCache(identity).store(kernels, binary)
    except OSError as error:
        raise InputError(f"cannot write to {cache_directory()}: {error.strerror}") from None
    return _transfer(cache, fits=True)


def _transfer(cache: cache_file.CacheFile, *, fits: bool) -> CacheTransfer:
    kernels = sum(map(len, cache.programs.values()))
    return CacheTransfer(cache.device, cache.driver, kernels, len(cache.tuning), fits)
