"""Checkpoints in Hugging Face's layout, from the Hub or from a folder."""

import json
import os
import re
from pathlib import Path
from typing import Any

import safetensors.numpy

from clarinet import hub
from clarinet.errors import ModelError
from clarinet.ir.types import Array

_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class Checkpoint:
    def __init__(self, source: str | os.PathLike[str]) -> None:
        self.name = os.fspath(source)
        self._folder = Path(source) if Path(source).is_dir() else None
        if self._folder is None and not (isinstance(source, str) and _REPOSITORY.fullmatch(source)):
            raise ModelError(f"{self.name} is neither a folder nor a Hugging Face repository")

    def settings(self, filename: str) -> dict[str, Any]:
        path = self._path(filename)
        try:
            settings = json.loads(path.read_bytes())
        except (OSError, ValueError) as error:
            raise ModelError(f"cannot read {path}: {error}") from None
        if not isinstance(settings, dict):
            raise ModelError(f"{path} does not hold a JSON object")
        return settings

    def weights(self) -> dict[str, Array]:
        path = self._path("model.safetensors")
        try:
            weights = safetensors.numpy.load_file(path)
        except (OSError, TypeError, safetensors.SafetensorError) as error:
            raise ModelError(f"cannot read {path}: {error}") from None
        for array in weights.values():
            array.flags.writeable = False  # Tracing copies an array that could still change.
        return weights

    def _path(self, filename: str) -> Path:
        if self._folder is None:
            return hub.download(self.name, filename)
        if not (self._folder / filename).is_file():
            raise ModelError(f"the folder {self._folder} has no {filename}")
        return self._folder / filename
