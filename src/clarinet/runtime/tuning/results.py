"""The tuning results that a session goes by."""

import logging
from pathlib import Path

from clarinet.errors import InputError
from clarinet.opencl import Hardware
from clarinet.runtime.tuning.file import Level, Result, TuningFile, cached_file

logger = logging.getLogger(__name__)


class TunedSizesError(Exception):
    """There are results for a symbolic trace's present sizes, so it should be an exact one."""


class TuningResults:
    def __init__(self, hardware: Hardware, level: Level = "none", path: Path | None = None) -> None:
        """Faults of the file at `path` are errors. Those of the cache's only cost a warning."""
        self.level, self._is_named = level, path is not None
        file = TuningFile(path or cached_file(), hardware.name, hardware.driver)
        self._file: TuningFile | None = file
        self.results: dict[str, Result] = {}
        if path and not file.exists():
            if level == "none":
                raise InputError(f"there is no tuning file {path}; `clarinet tune` writes one")
            file.add({})  # If it cannot be written, say so before the work and not after.
        try:
            self.results, others = file.read()
        except InputError as fault:
            self._give_up_file(fault)
        else:
            if path and level == "none" and others and not self.results:
                message = "%s has no results for %s with %s, only for %s"
                logger.warning(message, path, hardware.name, hardware.driver, "; ".join(others))

    def keep(self, key: str, result: Result) -> None:
        self.results[key] = result
        try:
            if self._file:
                self._file.add({key: result})
        except InputError as fault:
            self._give_up_file(fault)

    def _give_up_file(self, fault: InputError) -> None:
        if self._is_named:
            raise fault
        logger.warning("Going on without stored tuning results, because %s", fault)
        self._file = None
