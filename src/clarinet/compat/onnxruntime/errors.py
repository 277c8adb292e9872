"""ONNX Runtime's exceptions. Each that is raised here is also the `clarinet.Error` behind it."""

import functools
import sys
from typing import Any

from clarinet.errors import DeviceError, Error, InputError, ModelError, UnsupportedError

_REAL_MODULE = "onnxruntime.capi.onnxruntime_pybind11_state"


class Fail(Exception): ...


class InvalidArgument(Exception): ...


class InvalidGraph(Exception): ...


class InvalidProtobuf(Exception): ...


class NoSuchFile(Exception): ...


class NotImplemented(Exception): ...


class EPFail(Exception): ...


# Programs catch these too, but nothing here raises them.


class DeviceReset(Exception): ...


class EngineError(Exception): ...


class ModelLoadCanceled(Exception): ...


class ModelLoaded(Exception): ...


class ModelRequiresCompilation(Exception): ...


class NoModel(Exception): ...


class NotFound(Exception): ...


class RuntimeException(Exception): ...


_COUNTERPARTS: dict[type[Error], type[Exception]] = {
    InputError: InvalidArgument,
    UnsupportedError: NotImplemented,
    DeviceError: EPFail,
    ModelError: Fail,
}


def translated(error: Error, kind: type[Exception] | None = None) -> Exception:
    ours = next((x for x in _COUNTERPARTS if isinstance(error, x)), Error)
    return _made(kind or _COUNTERPARTS.get(ours, Fail), ours, str(error))


def invalid(message: str, kind: type[Exception] = InvalidArgument) -> Exception:
    return _made(kind, InputError, message)


def _made(kind: type[Exception], ours: type[Error], message: str) -> Exception:
    # Where the real package is installed, programs catch its classes.
    real = getattr(sys.modules.get(_REAL_MODULE), kind.__name__, kind)
    bases: Any = kind, real, ours
    return _joined(*bases)(message)


@functools.cache
def _joined(kind: Any, real: Any, ours: Any) -> type[Exception]:
    def reduce(self: Exception) -> tuple[Any, ...]:  # Process pools pass errors on.
        return _made, (kind, ours, str(self))

    bases = tuple(dict.fromkeys([kind, real, ours]))
    return type(kind.__name__, bases, {"__module__": kind.__module__, "__reduce__": reduce})
