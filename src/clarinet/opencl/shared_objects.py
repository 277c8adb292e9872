"""The shared objects that are loaded in this process, as a driver is, and PoCL's kernels too."""

import ctypes
import functools
import os
from collections.abc import Callable


def path_of(address: int) -> str | None:
    """The file of the one in which `address` lies."""
    info = (ctypes.c_char_p * 4)()  # A `Dl_info`, which starts with it.
    if _library().dladdr(ctypes.c_void_p(address), info) and (path := info[0]):
        return os.fsdecode(path)
    return None


def pin(address: int) -> Callable[[], object] | None:
    """Keeps the one in which `address` lies loaded, until the result is called."""
    if (path := path_of(address)) is None:
        return None
    handle = _library().dlopen(os.fsencode(path), os.RTLD_NOW | os.RTLD_NOLOAD)
    return functools.partial(_library().dlclose, ctypes.c_void_p(handle)) if handle else None


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(None)
    library.dlopen.restype = ctypes.c_void_p
    return library
