"""From whatever the user calls a model to its front end."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from clarinet import hub
from clarinet.errors import DeviceError, InputError, ModelError
from clarinet.frontends.file_types import SIGNATURE_BYTES, diagnosis, is_armnn
from clarinet.frontends.large_file import LargeFile
from clarinet.frontends.model import Model
from clarinet.ir.limits import counting_nodes

if TYPE_CHECKING:
    from onnx import ModelProto

ModelSource: TypeAlias = "str | os.PathLike[str] | bytes | ModelProto | Callable[..., Any] | Model"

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


class ModelFiles:
    """A model's own file and those of its weights, as they were when each was opened."""

    def __init__(self, source: ModelSource, *, is_hashed: bool = False) -> None:
        """With `is_hashed`, a weights file's digest is taken before anything else is read of it."""
        self._file, self._is_hashed = _open(source), is_hashed
        self.siblings: dict[str, LargeFile] = {}

    @cached_property
    def digest(self) -> str:
        content = self._file.content
        return sha256(content).hexdigest() if isinstance(content, bytes) else content.digest()

    def digests(self) -> list[str]:
        return [self.digest, *(self.siblings[name].digest() for name in sorted(self.siblings))]

    def sibling(self, name: str) -> LargeFile:
        if name not in self.siblings:
            file = _opened((self._file.find_sibling or _no_siblings)(name))
            if self._is_hashed:
                file.digest()
            self.siblings[name] = file
        return self.siblings[name]

    def portable(self) -> Callable[[], ModelSource]:
        address = self._file.address
        return (lambda: address) if self.siblings and address else self._file.whole

    def parse(self, signature: str | None) -> Model:
        try:
            with counting_nodes():
                model = self._parsed(signature)
        except MemoryError as error:
            label = self._file.label
            raise DeviceError(f"the host is out of memory for {label}: {error}") from None
        return replace(model, digests=self.digests) if self.siblings else model

    def _parsed(self, signature: str | None) -> Model:
        file = self._file
        if file.start[4:8] == b"TFL3":
            from clarinet.frontends.tflite import from_tflite  # Slow to import.

            return from_tflite(file.whole(), file.label, signature)
        _check_is_none(signature)
        if not file.start:
            raise ModelError(f"{file.label} is empty")
        if is_armnn(file.start):
            from clarinet.frontends.armnn import from_armnn  # Slow to import.

            return from_armnn(file.whole(), file.label)
        if found := diagnosis(file.start, "model"):
            raise ModelError(f"{file.label} {found}")

        from clarinet.frontends.onnx import from_onnx  # Slow to import.

        return from_onnx(file.content, file.label, self.sibling)


def load_model(
    source: ModelSource, signature: str | None = None, input_names: Sequence[str] | None = None
) -> Loaded:
    if input_names is not None and not callable(source):
        raise InputError("input_names is for a function; a model's file names its own inputs")
    if isinstance(source, Model):
        return Loaded(source, lambda: source)
    if callable(source):
        from clarinet.frontends.function import from_function  # Slow to import.

        _check_is_none(signature)
        return Loaded(from_function(source, input_names), lambda: source)
    files = ModelFiles(source)
    return Loaded(files.parse(signature), files.portable())


def armnn_content(source: ModelSource) -> tuple[bytes, str]:
    """The bytes of a model that has to be Arm NN's, and what messages call it."""
    file = _open(source)
    if not is_armnn(file.start):
        raise ModelError(f"{file.label} is not an Arm NN model")
    return file.whole(), file.label


def _check_is_none(signature: str | None) -> None:
    if signature is not None:
        raise InputError("only a TFLite model has signatures")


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


def _opened(weights: Path) -> LargeFile:
    try:
        if not weights.is_file():
            raise ModelError(f"the model's weights file {weights.absolute()} is missing")
        return LargeFile(weights)
    except OSError as error:
        raise ModelError(f"cannot read the weights file {weights}: {error.strerror}") from None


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
