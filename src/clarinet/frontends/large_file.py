"""A file of a model that is read again, a part at a time, instead of being kept in memory."""

import contextlib
import mmap
import os
import threading
import weakref
import zlib
from collections.abc import Callable, Iterator
from io import FileIO
from pathlib import Path

import numpy as np

from clarinet.errors import ModelError
from clarinet.ir.types import UINT8, Array

# Some exporters write a file for each tensor, and macOS lets a process open only 256.
MOST_OPEN_FILES = 128
_open_files: weakref.WeakSet[FileIO] = weakref.WeakSet()
_SAMPLE = 1024
_CHUNK = 16 << 20


class LargeFile:
    """A read gives what the file held when it was opened, or else a `ModelError`.

    It stays open, so where the system lets it be deleted or replaced, that does no harm. Once the
    process has many open, a further one is opened again for each read.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path.absolute(), threading.Lock()
        file = FileIO(path)
        self._version, self.size = _version(file), os.fstat(file.fileno()).st_size
        self._file = file if len(_open_files) < MOST_OPEN_FILES else None
        if self._file:
            _open_files.add(file)
            weakref.finalize(self, file.close)
        else:
            file.close()

    def mapped(self) -> mmap.mmap:
        with self._opened() as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def whole(self) -> bytes:
        with self._opened() as file:
            file.seek(0)
            return file.readall()

    def read(self, start: int, length: int) -> Array:
        content, done = np.empty(length, UINT8), 0
        with self._opened() as file:
            file.seek(start)
            while done < length:
                if not (count := file.readinto(content[done:].data)):
                    raise self._changed()
                done += count
        return content

    def reader(self, start: int, length: int) -> Callable[[], Array]:
        """Reads this part later. Its first bytes tell of a change that the file's time hides."""
        sample = zlib.crc32(self.read(start, min(length, _SAMPLE)).data)

        def read() -> Array:
            content = self.read(start, length)
            if zlib.crc32(content[:_SAMPLE].data) != sample:
                raise self._changed()
            return content

        return read

    def checksum(self) -> int:
        total = 0
        for start in range(0, self.size, _CHUNK):
            total = zlib.crc32(self.read(start, min(_CHUNK, self.size - start)).data, total)
        return total

    @contextlib.contextmanager
    def _opened(self) -> Iterator[FileIO]:
        """Checks afterwards, since a writer may come at any time."""
        try:
            with self._lock, contextlib.ExitStack() as stack:
                file = self._file or stack.enter_context(FileIO(self._path))
                yield file
                if _version(file) != self._version:
                    raise self._changed()
        except OSError as error:
            raise ModelError(f"cannot read {self._path}: {error.strerror}") from None

    def _changed(self) -> ModelError:
        return ModelError(f"{self._path} has changed since it was opened; open the model again")


def _version(file: FileIO) -> tuple[int, int, int]:
    status = os.fstat(file.fileno())
    return status.st_ino, status.st_size, status.st_mtime_ns
