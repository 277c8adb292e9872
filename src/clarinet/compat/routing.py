"""Which models move to Clarinet, with which options, and telling the user where each one runs."""

import json
import os
import sys
import zlib
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, TypeVar

from clarinet.errors import Error, FallbackWarning, InputError, warn

T = TypeVar("T")

VARIABLE = "_CLARINET_ROUTING"
# Without pathlib, which is slow to import.
_BOOTSTRAP = os.path.join(os.path.dirname(__file__), "bootstrap")  # noqa: PTH118, PTH120
_TITLES = {"onnxruntime": "ONNX Runtime", "litert": "LiteRT"}


class Routing(NamedTuple):
    only: list[str]
    skip: list[str]
    strict: bool
    quiet: bool
    options: dict[str, Any]

    @classmethod
    def of(
        cls,
        only: str | Iterable[str],
        skip: str | Iterable[str],
        strict: bool,
        quiet: bool,
        options: Mapping[str, Any],
    ) -> "Routing":
        only, skip = ([x] if isinstance(x, str) else list(map(os.fspath, x)) for x in (only, skip))
        options = dict(options)
        if "signature" in options:
            raise InputError("a signature belongs to one model, so the program has to choose it")
        if path := options.get("tuning_file"):  # The program may change its folder.
            options["tuning_file"] = os.path.abspath(path)  # noqa: PTH100
        return cls(only, skip, strict, quiet, options)

    @classmethod
    def inherited(cls) -> "Routing":
        return cls(*json.loads(os.environ[VARIABLE]))

    def environment(self) -> dict[str, str]:
        """The variables with which a new Python process starts under this routing."""
        paths = [x for x in os.environ.get("PYTHONPATH", "").split(os.pathsep) if x != _BOOTSTRAP]
        return {
            VARIABLE: json.dumps(self, default=_device_name),
            "PYTHONPATH": os.pathsep.join([_BOOTSTRAP, *(paths if any(paths) else ())]),
        }

    def moves(self, *names: str) -> bool:
        def matches(patterns: list[str]) -> bool:
            return any(x == y or fnmatchcase(x, y) for x in names for y in patterns)

        return (not self.only or matches(self.only)) and not matches(self.skip)


def _device_name(device: Any) -> str:
    """A child cannot share a `Device` or a queue, so it looks for the same name."""
    return str(getattr(device, "device", device).name)


active: Routing | None = None
"""None where a program has only imported one of the interfaces."""

_announced: set[str] = set()


def options_for(asked: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of a session. Those of the user overrule those of the program."""
    return {**asked, **(active.options if active else {})}


def announce(model: object, place: str) -> None:
    line = f"clarinet: {_label(model)} runs on {place}\n"
    if active and not active.quiet and line not in _announced and sys.stderr:
        _announced.add(line)
        sys.stderr.write(line)


def _label(model: object) -> str:
    if isinstance(model, bytes):
        return f"model-{zlib.crc32(model):08x}"
    text = os.fspath(model) if isinstance(model, str | os.PathLike) else "a network"
    return "".join(x if x.isprintable() else ascii(x)[1:-1] for x in text)


class Route:
    """Where one model runs. It starts on Clarinet if it may, and leaves if it has to."""

    def __init__(self, engine: str, model: object, find_real: Callable[[], Any]) -> None:
        """`find_real` gives what is needed of the real engine, or None if that is not installed."""
        self._engine, self._label, self._find_real = engine, _label(model), find_real

    def open(self, ours: Callable[[], str], theirs: Callable[[Any], object]) -> None:
        """Calls either. `ours` gives the name of its device."""
        names = self._label, os.path.basename(self._label), self._engine  # noqa: PTH119
        title, is_held_back = _TITLES[self._engine], active and not active.moves(*names)
        if is_held_back and (real := self._find_real()):
            theirs(real)
            announce(self._label, f"{title}, as asked")
            return
        try:
            device = ours()
        except InputError:
            raise
        except Error as error:
            self.leave(error, theirs)
        else:
            why = f", since {title} is not installed" if is_held_back else ""
            announce(self._label, f"{device}{why}")

    def leave(self, error: Error, theirs: Callable[[Any], T]) -> T:
        """Has `theirs` repeat on the real engine what has failed here, or raises the error.

        What fails there too is the program's own fault, and gets that engine's error.
        """
        if not active or active.strict or not (real := self._find_real()):
            raise error
        try:
            result = theirs(real)
        except Exception as fault:
            raise fault from None
        title = _TITLES[self._engine]
        warn(f"{self._label} stays on {title}: {error}", FallbackWarning)
        announce(self._label, f"{title}, since Clarinet cannot run it")
        return result
