"""Shipping a model's executables, kernels and tuning results to other machines."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clarinet.cache import cache_directory
from clarinet.errors import InputError
from clarinet.opencl import BinaryCache
from clarinet.runtime.device import DeviceLike, choose_device
from clarinet.runtime.measuring import Measurement, MeasurementFile, current_measurement
from clarinet.runtime.tuning import Result, TuningFile, cached_file
from clarinet.session.recipes import AnyModel
from clarinet.session.store import Files, has_room_for, is_executable
from clarinet.tools.exported_cache import cache_file
from clarinet.tools.files import write_file
from clarinet.tools.recording import Feed, Record, Recording, hardware_with_kernels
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
    executables: int = 0


def export_cache(
    model: AnyModel,
    path: str | os.PathLike[str],
    feeds: Sequence[Feed | None] = (None,),
    **options: Any,
) -> CacheTransfer:
    """Writes the executables, kernels and tuning results that the model uses on `feeds`."""
    if not isinstance(feeds, Sequence) or not feeds:
        raise InputError("pass feeds as a list, with a dict of inputs for each shape")
    recording = Recording(model, options)
    records = [recording.run(feed) for feed in feeds]
    executables = [x.executable for x in records]
    names = {name: None for executable in executables for name in executable.launched}
    hardware, results = recording.hardware, recording.executor.tuning.results
    tuning = {key: results[key] for x in executables for key in x.description.tuning_keys}
    programs = hardware.open().programs
    measured = current_measurement(hardware)
    cache = cache_file.CacheFile(
        hardware.name,
        hardware.driver,
        programs.identity,
        programs.binaries(names),
        tuning,
        _stored_files(recording, records, tuning),
        {MeasurementFile(hardware).key: measured.as_json()} if measured else {},
    )
    write_file(path, cache_file.encode(cache))
    return _transfer(cache, fits=True)


def _stored_files(
    recording: Recording, records: Sequence[Record], tuning: Mapping[str, Result]
) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    if store := recording.dispatcher.store:
        for compiled, x in {x.latest.compiled: x for x in records}.items():
            files |= store.exported(x.signature, x.executable, compiled.interface, tuning)
    if sum(map(len, files.values())) > cache_file.LARGEST_STORED:
        logger.warning("The weights are too large to export, so the model will be traced again")
        return {}
    return files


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
        return _transfer(cache._replace(programs={}, stored={}), fits=False)
    if not has_room_for(sum(map(len, cache.stored.values()))):
        logger.warning("The weights are too large for the cache, so the model will be traced again")
        cache = cache._replace(stored={})
    file = MeasurementFile(hardware)
    try:
        # In place of this machine's own choice, for which the kernels are not made.
        if measured := Measurement.from_json(cache.measurements.get(file.key)):
            file.write(measured)
        for name, content in cache.stored.items():
            Files().write(name, content)
        for binary, kernels in cache.programs.items():
            BinaryCache(identity).store(kernels, binary)
    except OSError as error:
        raise InputError(f"cannot write to {cache_directory()}: {error.strerror}") from None
    return _transfer(cache, fits=True)


def _transfer(cache: cache_file.CacheFile, *, fits: bool) -> CacheTransfer:
    kernels = sum(map(len, cache.programs.values()))
    executables = sum(map(is_executable, cache.stored))
    return CacheTransfer(cache.device, cache.driver, kernels, len(cache.tuning), fits, executables)
