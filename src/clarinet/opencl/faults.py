"""The driver's failures, as Clarinet's errors."""

from contextlib import AbstractContextManager

import pyopencl as cl

from clarinet.errors import DeviceError


class _Translation:
    """Not a generator, so that it can be made once and costs a run next to nothing."""

    def __init__(self, action: str) -> None:
        self._action = action

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is not None and isinstance(error, cl.Error):
            raise DeviceError(f"the OpenCL driver failed to {self._action}: {error}") from error


def driver_errors(action: str) -> AbstractContextManager[None, None]:
    """Inside the block, a failure of the driver is a `DeviceError`. It can be used many times."""
    return _Translation(action)
