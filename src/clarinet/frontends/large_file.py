"""A file of a model that is read again, a part at a time, instead of being kept in memory."""

import contextlib
import hashlib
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


class LargeFile:
    """A read gives what the file held when it was opened, or else a `ModelError`.

    It stays open, so where the system lets it be deleted or replaced, that does no harm. Once the
    process has many open, a further one is opened again for each read.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path.absolute(), threading.Lock()
        file = FileIO(path)
        self._version, self.size = _version(file), os.fstat(file.fileno()).st_size
        self._touched, self._digest = 0, ""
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

    def digest(self) -> str:
        """Of its content. From now on, a change is noticed even if the file's time hides it."""
        with self._opened() as file:
            if not self._digest:
                self._touched, self._digest = _hashed(file)
            return self._digest

    @contextlib.contextmanager
    def _opened(self) -> Iterator[FileIO]:
        """Checks afterwards, since a writer may come at any time."""
        try:
            with self._lock, contextlib.ExitStack() as stack:
                file = self._file or stack.enter_context(FileIO(self._path))
                yield file
                if _version(file) != self._version or not self._has_its_digest(file):
                    raise self._changed()
        except OSError as error:
            raise ModelError(f"cannot read {self._path}: {error.strerror}") from None

    def _has_its_digest(self, file: FileIO) -> bool:
        """No writer can set the time of the last change of status back, but renaming moves it."""
        if self._digest and os.fstat(file.fileno()).st_ctime_ns != self._touched:
            touched, digest = _hashed(file)
            if digest != self._digest:
                return False
            self._touched = touched
        return True

    def _changed(self) -> ModelError:
        return ModelError(f"{self._path} has changed since it was opened; open the model again")


def _hashed(file: FileIO) -> tuple[int, str]:
    """When its status last changed, and its digest."""
    file.seek(0)
    return os.fstat(file.fileno()).st_ctime_ns, hashlib.file_digest(file, "sha256").hexdigest()


def _version(file: FileIO) -> tuple[int, int, int]:
    status = os.fstat(file.fileno())
    return status.st_ino, status.st_size, status.st_mtime_ns
