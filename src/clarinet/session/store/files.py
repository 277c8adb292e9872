"""The store's files, by their paths within its folder. A faulty one counts as missing.

A file's checksum covers its name too, so one that has been put in another's place is faulty.
"""

import hashlib
import os
import zlib
from io import FileIO
from pathlib import Path
from typing import TypeVar

import numpy as np

from clarinet import serialization
from clarinet.cache import cache_directory, mark_used, size_limit, write_rebuildable
from clarinet.ir.types import UINT8, Array

T = TypeVar("T")

_FOLDER = "executables-v1"
_CHECKSUM_SIZE = 8
_PIECE_SIZE = 1 << 20


class MissingError(Exception):
    """A file is not there, or is of no use."""


def key_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def has_room_for(nbytes: int) -> bool:
    """One model's weights must not push all else out of the cache, its own kernels included."""
    return nbytes <= size_limit() // 2


def is_executable(name: str) -> bool:
    """And not a header or a weight."""
    return not name.startswith(("models/", "weights/"))


def encoded(name: str, *records: object) -> bytes:
    """A line for each record, so that the first can be read without the others."""
    lines = map(serialization.encode, records)
    return b"".join(_checksum(name, line) + line + b"\n" for line in lines)


class Files:
    def __init__(self) -> None:
        self.folder = Path(cache_directory(), _FOLDER).absolute()

    def names_in(self, group: str) -> list[str]:
        try:
            return sorted(f"{group}/{x.name}" for x in (self.folder / group).glob("*.json"))
        except OSError:
            return []

    def record(self, name: str, kind: type[T], line: int = 0) -> T:
        try:
            with (self.folder / name).open("rb") as file:
                text = [file.readline() for _ in range(line + 1)][-1]
            content = text[_CHECKSUM_SIZE:-1]
            if text[:_CHECKSUM_SIZE] == _checksum(name, content):
                return serialization.decode(kind, content)
        except (OSError, serialization.NotDataError):
            pass
        raise MissingError(name)

    def array(self, name: str, nbytes: int) -> Array:
        """Its bytes. It is read and not mapped, or cutting the file short would end the process."""
        content = np.empty(nbytes, UINT8)
        try:
            with FileIO(f"{self.folder}/{name}") as file:
                checksum, done = file.read(_CHECKSUM_SIZE), 0
                while done < nbytes and (count := file.readinto(content[done:].data)):
                    done += count
        except OSError:
            raise MissingError(name) from None
        if done < nbytes or checksum != _checksum(name, content.data):
            raise MissingError(name)
        self.mark_used(name)
        return content

    def has_array(self, name: str, nbytes: int) -> bool:
        """Whether `array` would succeed. It holds only a piece at a time."""
        try:
            with FileIO(f"{self.folder}/{name}") as file:
                checksum, crc = file.read(_CHECKSUM_SIZE), zlib.crc32(os.fsencode(name))
                while nbytes and (piece := file.read(min(nbytes, _PIECE_SIZE))):
                    crc, nbytes = zlib.crc32(piece, crc), nbytes - len(piece)
        except OSError:
            return False
        self.mark_used(name)
        return not nbytes and checksum == b"%08x" % crc

    def content(self, name: str) -> bytes:
        return (self.folder / name).read_bytes()

    def write_array(self, name: str, array: Array) -> None:
        content = np.ravel(array).view(UINT8).data
        self.write(name, _checksum(name, content), content)

    def write(self, name: str, *parts: bytes | memoryview) -> None:
        write_rebuildable(self.folder / name, *parts)

    def mark_used(self, name: str) -> None:
        mark_used(f"{self.folder}/{name}")


def _checksum(name: str, content: bytes | memoryview) -> bytes:
    return b"%08x" % zlib.crc32(content, zlib.crc32(os.fsencode(name)))
