"""The errors and warnings that Clarinet raises."""

import itertools
import sys
import traceback
import warnings


class Error(Exception):
    """The base of every error that Clarinet raises on purpose."""


class ModelError(Error):
    """The model cannot be read, or its layers do not fit together."""


class UnsupportedError(Error):
    """The model is sound, but Clarinet or the device cannot run a part of it."""


class InputError(Error):
    """An input or an option is not what the model or the call expects."""


class DeviceError(Error):
    """No device matches, or the OpenCL driver failed."""


class FallbackWarning(UserWarning):
    """A node runs on the host because the device cannot run it."""


class OverflowWarning(UserWarning):
    """A value was too large for float16."""


def warn(message: str, category: type[Warning]) -> None:
    """Attributed to the nearest line that is not Clarinet's own."""
    frames = traceback.walk_stack(sys._getframe())
    modules = (frame.f_globals.get("__name__", "") for frame, _ in frames)
    ours = sum(1 for _ in itertools.takewhile(lambda x: x.startswith("clarinet."), modules))
    warnings.warn(message, category, stacklevel=1 + ours)
