"""Host memory that many NumPy arrays can show, although a write to one changes no other.

The memory is an anonymous file. Kernels work in a shared mapping of it, and each run's results are
a private mapping, whose pages the system copies when they are written. It needs Linux.
"""

import functools
import mmap
import os
import weakref
from typing import Any

import numpy as np

from clarinet.ir.types import UINT8

# Each has a file descriptor, of which a process may have as few as 1,024.
_MOST_MAPPINGS = 32
# An entry of /proc/self/pagemap has 8 bytes. The last is one of these if its page is untouched, or
# is the file's own.
_ENTRY_BYTES, _UNWRITTEN = 8, b"\x00\xa0\xa1"

_mappings: weakref.WeakSet["PrivateMapping"] = weakref.WeakSet()
_forks = 0


def _count_fork() -> None:
    global _forks
    _forks += 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_count_fork)


class PrivateMapping(mmap.mmap):
    owner: Any
    """What the mapping keeps alive."""

    def is_written(self) -> bool:
        first, pages = np.frombuffer(self, UINT8).ctypes.data, -(-len(self) // mmap.PAGESIZE)
        entries = os.pread(_page_map(), pages * _ENTRY_BYTES, first // mmap.PAGESIZE * _ENTRY_BYTES)
        return bool(entries[_ENTRY_BYTES - 1 :: _ENTRY_BYTES].strip(_UNWRITTEN))


class AnonymousFile:
    """At first of zeros, which take no memory."""

    def __init__(self, nbytes: int) -> None:
        self._descriptor, self._forks = os.memfd_create("clarinet"), _forks
        weakref.finalize(self, os.close, self._descriptor)
        os.ftruncate(self._descriptor, nbytes)
        self.content = np.frombuffer(mmap.mmap(self._descriptor, nbytes), UINT8)

    @property
    def is_inherited(self) -> bool:
        """Whether a child process may have arrays that show it."""
        return self._forks != _forks

    def mapped_privately(self) -> PrivateMapping:
        mapping = PrivateMapping(self._descriptor, self.content.size, mmap.MAP_PRIVATE)
        _mappings.add(mapping)
        return mapping


def can_map() -> bool:
    return len(_mappings) < _MOST_MAPPINGS and _writes_show()


@functools.cache
def _page_map() -> int:
    return os.open("/proc/self/pagemap", os.O_RDONLY)


@functools.cache
def _writes_show() -> bool:
    """Whether private mappings follow their file, and the system tells which were written."""
    try:
        file = AnonymousFile(mmap.PAGESIZE)
        mapping = file.mapped_privately()
        file.content[0] = mapping[0] + 1
        is_clean = mapping[0] == 1 and not mapping.is_written()
        mapping[0] = 2
        return is_clean and mapping.is_written()
    except (AttributeError, OSError):
        return False
