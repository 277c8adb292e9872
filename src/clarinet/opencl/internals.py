"""The private names of pyopencl that Clarinet uses. Its version is bounded for their sake."""

import contextlib
import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl

# What `enqueue_copy` comes to, after microseconds of telling its arguments apart.
from pyopencl._cl import _enqueue_read_buffer as enqueue_read_buffer
from pyopencl._cl import _enqueue_write_buffer as enqueue_write_buffer

__all__ = [
    "build_quietly",
    "disable_pyopencls_cache",
    "enqueue_read_buffer",
    "enqueue_write_buffer",
    "native_enqueue",
    "native_extension_function",
    "native_program_info",
    "native_set_argument",
    "set_int_argument",
]


def set_int_argument(kernel: cl.Kernel, position: int, value: int) -> None:
    """What `set_arg` comes to after trying every other kind, which takes 20 times as long."""
    kernel._set_arg_buf(position, np.int32(value))  # type: ignore[attr-defined]


def build_quietly(
    context: cl.Context, device: cl.Device, code: str | bytes, options: str
) -> cl.Program:
    """`Program.build` of a source or a binary, without pyopencl's cache and its warnings.

    It warns of any build log, and no filter of warnings is safe among threads.
    """
    new: Any = cl._cl._Program
    program = new(context, code) if isinstance(code, str) else new(context, [device], [code])
    try:
        program._build(options=options.encode(), devices=[device])
    except cl.Error as error:
        cause = ""
        with contextlib.suppress(cl.Error):
            cause = program.get_build_info(device, cl.program_build_info.LOG)
        record = cl._cl._ErrorRecord(msg=cause, code=error.code, routine=error.routine)
        raise cl.RuntimeError(record) from None
    return cl.Program(program)


@functools.cache
def native_program_info() -> Callable[..., int] | None:
    """`clGetProgramInfo`, found as `native_enqueue` is. Unlike pyopencl's, it releases the GIL."""
    try:
        function = ctypes.CDLL(cl._cl.__file__).clGetProgramInfo
    except (OSError, AttributeError):
        return None
    pointer = ctypes.c_void_p
    function.argtypes = pointer, ctypes.c_uint, ctypes.c_size_t, pointer, pointer
    return function


def disable_pyopencls_cache() -> None:
    cl._PYOPENCL_NO_CACHE = True


def native_enqueue() -> Callable[..., int] | None:
    return _native("clEnqueueNDRangeKernel")


def native_set_argument() -> Callable[..., int] | None:
    return _native("clSetKernelArg")


def native_extension_function(platform: int, name: str) -> int | None:
    """The address of a driver's function that the loader does not know."""
    if (find := _native("clGetExtensionFunctionAddressForPlatform")) is None:
        return None
    find.restype = ctypes.c_void_p  # type: ignore[attr-defined]
    return find(ctypes.c_void_p(platform), name.encode())


@functools.cache
def _native(name: str) -> Callable[..., int] | None:
    """A function of the very loader that pyopencl is linked to, if it can be found.

    It keeps the GIL, as pyopencl's does: a launch is over sooner than a switch of threads.
    """
    try:
        return ctypes.PyDLL(cl._cl.__file__)[name]
    except (OSError, AttributeError):  # Windows does not search a library's dependencies.
        return None
