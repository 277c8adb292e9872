"""Telling apart the installations that may compile a model differently."""

import hashlib
import importlib.util
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

_PACKAGE = str(Path(__file__).parents[1])
_CHUNK = 1 << 16
_DERIVED = "__pycache__", "precompiled"


def software_digest() -> str | None:
    """Of Clarinet's sources and templates and of its libraries' versions, wherever they lie.

    None if the sources cannot be read, as in a frozen program.
    """
    digest = hashlib.sha256(repr((sys.version_info[:2], np.__version__, _onnx_version())).encode())
    try:
        names = sorted(_sources(""))
        for name in names:
            digest.update(os.fsencode(name) + b"\0" + _content(_PACKAGE + name) + b"\0")
    except OSError:
        return None
    return digest.hexdigest() if "/__init__.py" in names else None


def _sources(folder: str) -> Iterator[str]:
    for entry in list(os.scandir(_PACKAGE + folder)):
        if entry.name.endswith((".py", ".cl")):
            yield f"{folder}/{entry.name}"
        elif entry.name not in _DERIVED and entry.is_dir():
            yield from _sources(f"{folder}/{entry.name}")


def _content(path: str) -> bytes:
    """With half the system calls of a file object, since there are hundreds of files."""
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        return b"".join(iter(lambda: os.read(descriptor, _CHUNK), b""))
    finally:
        os.close(descriptor)


def _onnx_version() -> list[str]:
    """From its installer's records, since importing it takes a second."""
    try:
        spec = importlib.util.find_spec("onnx")
        beside = list(os.scandir(Path(spec.origin).parents[1])) if spec and spec.origin else []
    except (OSError, ValueError):
        return []
    return sorted(x.name for x in beside if x.name.startswith(("onnx-", "onnx_weekly-")))


AT_IMPORT = software_digest()
"""That is as close as it gets to the code that is running."""
