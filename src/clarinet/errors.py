"""The errors and warnings that Clarinet raises."""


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
