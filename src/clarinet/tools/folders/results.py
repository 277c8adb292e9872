"""A folder of results, which knows the job and the content that each result is of."""

import contextlib
import hashlib
import inspect
import io
import json
import os
import re
import zipfile
from dataclasses import asdict
from pathlib import Path

from clarinet.errors import InputError
from clarinet.frontends.loading import ModelSource
from clarinet.tools.files import read_file, write_file
from clarinet.tools.folders.jobs import BadFileError, Job

_MARKER, _FORMAT, _VERSION = ".clarinet-job.json", "clarinet-job", 1
_LONGEST_NAME = 255


def claim(folder: Path, job: Job) -> None:
    """Notes what the results are of, so that those of two jobs are never taken for one."""
    settings = {"precision": job.options.precision, "signature": job.options.signature}
    wanted = json.loads(
        json.dumps({"model": _digest(job.source), **settings, **asdict(job.pixels)})
    )
    marker = folder / _MARKER
    if not any(folder.rglob("*.npz")):
        write_file(marker, json.dumps({"format": _FORMAT, "version": _VERSION, **wanted}, indent=1))
        return
    if not marker.exists():
        raise InputError(f"{folder} has .npz files of something else; choose another folder")
    try:
        found = dict(json.loads(read_file(marker)))
    except (TypeError, ValueError):
        raise InputError(f"{marker} is damaged; choose another folder for the results") from None
    # Version 0.1.0 noted a model's address on the Hub without its commit.
    if found.get("model") == re.sub("@[0-9a-f]{40}", "", wanted["model"]):
        found["model"] = wanted["model"]
    if changed := [key for key in wanted if found.get(key) != wanted[key]]:
        raise InputError(
            f"{folder} has results with another {changed[0]}; choose another folder, or remove it"
        )


def stamp_of(content: bytes) -> bytes:
    """A file's times would not do: copying and unpacking keep old ones."""
    return f"of sha256 {hashlib.sha256(content).hexdigest()}".encode()


def exists(folder: Path, name: str, stamp: bytes) -> bool:
    try:
        with zipfile.ZipFile(folder / f"{name}.npz") as archive:
            return archive.comment == stamp
    except (OSError, zipfile.BadZipFile):
        return False


def write(folder: Path, name: str, npz: bytes, stamp: bytes) -> None:
    path = folder / f"{name}.npz"
    if len(os.fsencode(path.name)) > _LONGEST_NAME:
        raise BadFileError("its name is too long to take the ending .npz")
    with zipfile.ZipFile(stamped := io.BytesIO(npz), "a") as archive:
        archive.comment = stamp
    write_file(path, stamped.getvalue())


def _digest(source: ModelSource) -> str:
    if isinstance(source, Path):
        source = read_file(source)
    if callable(source):
        text = getattr(source, "__qualname__", type(source).__name__)
        with contextlib.suppress(OSError, TypeError):
            text += inspect.getsource(source)
        source = text.encode()
    return hashlib.sha256(source).hexdigest() if isinstance(source, bytes) else str(source)
