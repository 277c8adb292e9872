"""The driver's failures, as Clarinet's errors."""

from contextlib import AbstractContextManager

import pyopencl as cl

from clarinet.errors import DeviceError
from clarinet.opencl import forks
from clarinet.opencl.buffers import memory_in_use

_OUT_OF_MEMORY = (cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE, cl.status_code.OUT_OF_HOST_MEMORY)


class KernelRefusedError(DeviceError):
    """The driver would not build or launch a kernel. It may take a simpler one."""


def failure(action: str, status: int, cause: object, *, is_of_kernel: bool) -> DeviceError:
    message = f"the OpenCL driver failed to {action}: {cause}"
    if status in _OUT_OF_MEMORY:
        return DeviceError(f"{message}. It is out of memory: {memory_in_use()}")
    return KernelRefusedError(message) if is_of_kernel else DeviceError(message)


class _Translation:
    """Not a generator, so that it can be made once and costs a run next to nothing."""

    def __init__(self, action: str, is_of_kernel: bool) -> None:
        self._action, self._is_of_kernel = action, is_of_kernel

    def __enter__(self) -> None:
        if forks.has_lost_driver:
            forks.check()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            return
        if isinstance(error, cl.Error):
            status: int = getattr(error, "code", 0)
            raise failure(self._action, status, error, is_of_kernel=self._is_of_kernel) from error
        if isinstance(error, MemoryError):
            raise DeviceError(
                f"the host has too little memory to {self._action}: {error}"
            ) from None


def driver_errors(action: str, *, is_of_kernel: bool = False) -> AbstractContextManager[None, None]:
    """Inside the block, a failure of the driver is a `DeviceError`. It can be used many times."""
    return _Translation(action, is_of_kernel)
