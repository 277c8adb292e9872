"""Checkpoints in Hugging Face's layout, from the Hub or from a folder."""

import json
import os
import re
from pathlib import Path, PurePosixPath

import numpy as np
import safetensors

from clarinet import hub
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends import bfloat16
from clarinet.frontends.file_types import diagnosis
from clarinet.ir.types import FLOAT32, Array
from clarinet.models.settings import Settings

_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*(@.+)?")
_FLOATS = {"F16": "<f2", "F32": "<f4", "F64": "<f8"}


class Checkpoint:
    def __init__(self, source: str | os.PathLike[str]) -> None:
        self.name = os.fspath(source)
        self._repository: hub.Repository | None = None
        if Path(source).is_dir():
            self._folder = self.name
        elif isinstance(source, str) and (
            source.startswith(hub.PREFIX) or _REPOSITORY.fullmatch(source)
        ):
            self._repository, self._folder = hub.split(hub.PREFIX + source.removeprefix(hub.PREFIX))
        else:
            raise ModelError(f"{self.name} is neither a folder nor a Hugging Face repository")

    def settings(self, filename: str) -> Settings:
        path = self._path(filename)
        try:
            values = json.loads(path.read_bytes())
        except (OSError, ValueError) as error:
            raise ModelError(f"cannot read {path}: {error}") from None
        if not isinstance(values, dict):
            raise ModelError(f"{path} does not hold a JSON object")
        return Settings(values, f"{filename} of {self.name}")

    def weights(self) -> "Weights":
        return Weights(self._path("model.safetensors"))

    def _path(self, filename: str) -> Path:
        if self._repository:
            return self._repository.download(str(PurePosixPath(self._folder, filename)))
        if not (path := Path(self._folder, filename)).is_file():
            raise ModelError(f"the folder {self._folder} has no {filename}")
        return path


class Weights:
    """The tensors of a safetensors file, in float32. Asking for one that it lacks is an error."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            content = path.read_bytes()
        except OSError as error:
            raise ModelError(f"cannot read {path}: {error.strerror}") from None
        try:
            # Not its NumPy interface, which has no bfloat16.
            self._stored = dict(safetensors.deserialize(content))  # type: ignore[no-untyped-call]
        except safetensors.SafetensorError as error:
            cause = f"it {found}" if (found := diagnosis(content, "weights")) else error
            raise ModelError(f"cannot read {path}: {cause}") from None

    def __getitem__(self, name: str) -> Array:
        if name not in self._stored:
            raise ModelError(f"{self._path} lacks {name!r}")
        dtype, shape, data = (self._stored[name][key] for key in ("dtype", "shape", "data"))
        if dtype == "BF16":
            values = bfloat16.widened(np.frombuffer(data, np.uint8))
        elif dtype in _FLOATS:
            values = np.frombuffer(data, _FLOATS[dtype]).astype(FLOAT32, copy=False)
        else:
            raise UnsupportedError(f"{self._path} has {name!r} as {dtype}, which is not supported")
        values.flags.writeable = False  # Tracing copies an array that could still change.
        return values.reshape(shape)
