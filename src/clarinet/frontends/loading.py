"""From whatever the user calls a model to its front end."""

import os
import sys
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, TypeAlias

from clarinet import hub
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.function import from_function
from clarinet.frontends.model import Model

if TYPE_CHECKING:
    from onnx import ModelProto

ModelSource: TypeAlias = "str | os.PathLike[str] | bytes | ModelProto | Callable[..., Any]"
FindSibling: TypeAlias = Callable[[str], Path]

_HUB_PREFIX = "hf://"


def load_model(source: ModelSource) -> Model:
    if isinstance(source, bytes | bytearray | memoryview):
        return _from_content(bytes(source), "the model", _no_siblings)
    if isinstance(source, str) and source.startswith(_HUB_PREFIX):
        return _from_hub(source)
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        return _from_content(_read(path), str(path), lambda name: path.parent / name)
    # Whoever has a ModelProto has imported onnx, and the others need not wait for it.
    if "onnx" in sys.modules and isinstance(source, sys.modules["onnx"].ModelProto):
        return _from_content(source.SerializeToString(), "the model", _no_siblings)
    if callable(source):
        return from_function(source)
    raise ModelError(
        f"a model is a path, bytes, an onnx.ModelProto or a function, not {type(source).__name__}"
    )


def _from_hub(address: str) -> Model:
    parts = address.removeprefix(_HUB_PREFIX).split("/", 2)
    if len(parts) < 3 or not all(parts):
        raise ModelError(f"{address} does not have the form {_HUB_PREFIX}owner/repository/file")
    repository, file = "/".join(parts[:2]), PurePosixPath(parts[2])
    content = _read(hub.download(repository, str(file)))
    return _from_content(
        content, address, lambda name: hub.download(repository, str(file.parent / name))
    )


def _from_content(content: bytes, label: str, find_sibling: FindSibling) -> Model:
    if content[4:8] == b"TFL3":
        raise UnsupportedError(f"{label} is a TFLite model, and only ONNX models can be read")
    if content.startswith(b"version https://git-lfs"):
        raise ModelError(f"{label} is a Git LFS pointer; fetch the model with `git lfs pull`")
    if content[:256].lstrip().lower().startswith((b"<!doctype", b"<html")):
        raise ModelError(f"{label} is a web page; download the raw file instead")

    from clarinet.frontends.onnx import from_onnx  # Slow to import.

    return from_onnx(content, label, find_sibling)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from None


def _no_siblings(name: str) -> Path:
    raise ModelError(f"the model keeps weights in {name!r}, so it has to be opened by its path")
