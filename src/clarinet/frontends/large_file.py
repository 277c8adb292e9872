"""A model file that is read again, a part at a time, instead of being kept in memory."""

import mmap
import os
import threading
import weakref
from pathlib import Path

import numpy as np

from clarinet.errors import ModelError
from clarinet.ir.types import UINT8, Array


class LargeFile:
    """It stays open, so it may be deleted or replaced by another file, but not written over."""

    def __init__(self, path: Path) -> None:
        self._path, self._file = path, path.open("rb")
        self._version = self._current_version()
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def mapped(self) -> mmap.mmap:
        return mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)

    def whole(self) -> bytes:
        self._check_is_unchanged(is_whole=True)
        with self.mapped() as mapped:
            return mapped[:]

    def read(self, start: int, length: int) -> Array:
        content = np.empty(length, UINT8)
        try:
            with self._lock:
                self._file.seek(start)
                is_whole = self._file.readinto(content.data) == length
        except OSError as error:
            raise ModelError(f"cannot read {self._path}: {error.strerror}") from None
        self._check_is_unchanged(is_whole=is_whole)
        return content

    def _check_is_unchanged(self, *, is_whole: bool) -> None:
        if not is_whole or self._current_version() != self._version:
            raise ModelError(f"{self._path} has changed since it was opened; open it again")

    def _current_version(self) -> tuple[int, int]:
        status = os.fstat(self._file.fileno())
        return status.st_size, status.st_mtime_ns
