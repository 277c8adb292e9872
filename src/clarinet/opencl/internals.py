"""The private names of pyopencl that Clarinet uses. Its version is bounded for their sake."""

import ctypes
import functools
from collections.abc import Callable

import numpy as np
import pyopencl as cl

# What `enqueue_copy` comes to, after microseconds of telling its arguments apart.
from pyopencl._cl import _enqueue_read_buffer as enqueue_read_buffer
from pyopencl._cl import _enqueue_write_buffer as enqueue_write_buffer

__all__ = [
    "disable_pyopencls_cache",
    "enqueue_read_buffer",
    "enqueue_write_buffer",
    "native_enqueue",
    "set_int_argument",
]


def set_int_argument(kernel: cl.Kernel, position: int, value: int) -> None:
    """What `set_arg` comes to after trying every other kind, which takes 20 times as long."""
    kernel._set_arg_buf(position, np.int32(value))  # type: ignore[attr-defined]


def disable_pyopencls_cache() -> None:
    cl._PYOPENCL_NO_CACHE = True


@functools.cache
def native_enqueue() -> Callable[..., int] | None:
    """`clEnqueueNDRangeKernel` of the very loader that pyopencl is linked to, if it can be found.

    It keeps the GIL, as pyopencl's does: a launch is over sooner than a switch of threads.
    """
    try:
        return ctypes.PyDLL(cl._cl.__file__).clEnqueueNDRangeKernel
    except (OSError, AttributeError):  # Windows does not search a library's dependencies.
        return None
