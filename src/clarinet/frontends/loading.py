"""From whatever the user calls a model to its front end."""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from clarinet import hub
from clarinet.errors import DeviceError, InputError, ModelError
from clarinet.frontends.file_types import SIGNATURE_BYTES, diagnosis
from clarinet.frontends.function import from_function
from clarinet.frontends.large_file import LargeFile
from clarinet.frontends.model import Model
from clarinet.ir.limits import counting_nodes

if TYPE_CHECKING:
    from onnx import ModelProto

ModelSource: TypeAlias = "str | os.PathLike[str] | bytes | ModelProto | Callable[..., Any]"

LARGEST_KEPT_FILE = 32 << 20


class _File(NamedTuple):
    content: bytes | LargeFile
    label: str = "the model"
    find_sibling: Callable[[str], Path] | None = None
    address: str | Path | None = None
    """Where another process finds this very file."""

    @property
    def start(self) -> bytes:
        if isinstance(self.content, bytes):
            return self.content[:SIGNATURE_BYTES]
        return self.content.read(0, SIGNATURE_BYTES).tobytes()

    def whole(self) -> bytes:
        return self.content if isinstance(self.content, bytes) else self.content.whole()


class Loaded(NamedTuple):
    model: Model
    source: Callable[[], ModelSource]
    """Gives what another process needs to load it: the bytes, unless other files go with them."""


def load_model(source: ModelSource, signature: str | None = None) -> Loaded:
    if callable(source):
        return Loaded(_parsed(source, signature), lambda: source)
    file, siblings = _open(source), set()

    def find_sibling(name: str) -> Path:
        siblings.add(name)
        return (file.find_sibling or _no_siblings)(name)

    try:
        with counting_nodes():
            model = _parsed(file._replace(find_sibling=find_sibling), signature)
    except MemoryError as error:
        raise DeviceError(f"the host is out of memory for {file.label}: {error}") from None
    if siblings and (address := file.address):
        return Loaded(model, lambda: address)
    return Loaded(model, file.whole)


def _parsed(source: _File | Callable[..., Any], signature: str | None) -> Model:
    file = source if isinstance(source, _File) else None
    if file is not None and file.start[4:8] == b"TFL3":
        from clarinet.frontends.tflite import from_tflite  # Slow to import.

        return from_tflite(file.whole(), file.label, signature)
    if signature is not None:
        raise InputError("only a TFLite model has signatures")
    if file is None:
        assert callable(source)
        return from_function(source)
    if not file.start:
        raise ModelError(f"{file.label} is empty")
    if found := diagnosis(file.start, "model"):
        raise ModelError(f"{file.label} {found}")

    from clarinet.frontends.onnx import from_onnx  # Slow to import.

    return from_onnx(file.content, file.label, file.find_sibling or _no_siblings)


def _open(source: object) -> _File:
    if isinstance(source, bytes | bytearray | memoryview):
        return _File(bytes(source))
    if isinstance(source, str) and source.startswith(hub.PREFIX):
        return _download(source)
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        return _File(_read(path), str(path), partial(_sibling, path), path.absolute())
    # Whoever has a ModelProto has imported onnx, and the others need not wait for it.
    if "onnx" in sys.modules and isinstance(source, sys.modules["onnx"].ModelProto):
        return _File(source.SerializeToString())
    raise ModelError(
        f"a model is a path, bytes, an onnx.ModelProto or a function, not {type(source).__name__}"
    )


def _download(address: str) -> _File:
    repository, file = hub.split(address)
    if not file:
        raise ModelError(f"{address} does not have the form {hub.PREFIX}owner/repository/file")
    content, folder = _read(repository.download(file)), PurePosixPath(file).parent
    pinned = f"{hub.PREFIX}{repository.name}/{file}"
    return _File(content, address, lambda name: repository.download(str(folder / name)), pinned)


def _read(path: Path) -> bytes | LargeFile:
    try:
        return LargeFile(path) if path.stat().st_size > LARGEST_KEPT_FILE else path.read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from None


def _sibling(model: Path, name: str) -> Path:
    """A link may lead only to where the model's own does, or within its Hugging Face cache."""
    path = model.parent / name
    own = Path(os.path.realpath(model.parent)), Path(os.path.realpath(model)).parent
    folders = [*own, *hub.blob_folders(model)]
    if not any(map(Path(os.path.realpath(path)).is_relative_to, folders)):
        raise ModelError(f"the weights file {path} is a link that leads outside the model's folder")
    return path


def _no_siblings(name: str) -> Path:
    raise ModelError(f"the model keeps weights in {name!r}, so it has to be opened by its path")
