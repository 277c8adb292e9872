"""A model's inputs and outputs as files: NumPy's, images, and those of `formats`."""

import io
import logging
import os
import threading
import zipfile
import zlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from clarinet.cache import write_whole
from clarinet.errors import InputError
from clarinet.frontends.file_types import diagnosis
from clarinet.frontends.model import Model, TensorInfo
from clarinet.ir.types import Array
from clarinet.models.images import read_image
from clarinet.models.pixels import PixelFormat, needed_side
from clarinet.tools.formats import READERS
from clarinet.tools.reports import printable

logger = logging.getLogger(__name__)

ARRAY_SUFFIXES = (".npy", ".npz")
# Pillow may lack these formats, which is then reported for each file instead of being passed over.
_PHOTO_SUFFIXES = (".avif", ".exr", ".heic", ".heif", ".jxl")
# NumPy parses a file's header with `ast`, which some Pythons cannot run in two threads at once.
_loading_lock = threading.Lock()


def image_suffixes() -> set[str]:
    readable = (k for k, v in Image.registered_extensions().items() if v in Image.OPEN)
    return {*_PHOTO_SUFFIXES, *readable}


def listed(
    folder: Path, suffixes: Collection[str], excluded: Path | None = None
) -> tuple[list[str], list[str]]:
    """The files in `folder` or below that have `suffixes`, and the others, unless hidden."""

    def fail(error: OSError) -> None:
        raise InputError(f"cannot list {error.filename}: {error.strerror}")

    excluded = excluded and excluded.resolve()
    names: list[str] = []
    ignored: list[str] = []
    for root, folders, files in os.walk(folder, onerror=fail):
        folders[:] = (x for x in folders if x[0] != "." and Path(root, x).resolve() != excluded)
        links = (Path(root, x) for x in folders if Path(root, x).is_symlink())
        ignored += (link.relative_to(folder).as_posix() for link in links)
        for path in (Path(root, x).relative_to(folder) for x in files if x[0] != "."):
            (names if path.suffix.lower() in suffixes else ignored).append(path.as_posix())
    return sorted(names), sorted(ignored)


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def write_file(path: str | os.PathLike[str], content: bytes | str) -> None:
    """A failure leaves an older file as it was."""
    target, data = Path(path), content.encode() if isinstance(content, str) else content
    try:
        if target.exists() and not target.is_file():  # Renaming would replace a pipe or a device.
            target.write_bytes(data)
        else:
            write_whole(target.resolve(), data)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot write {path}: {cause}") from None


def decode_inputs(
    path: Path,
    content: bytes,
    info: TensorInfo,
    accepted: Sequence[TensorInfo],
    pixels: PixelFormat,
    unused: list[str] | None = None,
) -> dict[str, Array]:
    """A file that was given for `info`. An .npz goes by its keys, unless it has just one array.

    Keys that name none of the `accepted` inputs are added to `unused`, and are not read.
    """
    if read := READERS.get(path.suffix.lower()):
        return {info.name: read(path, content, info)}
    if path.suffix.lower() not in ARRAY_SUFFIXES:
        return {info.name: pixels.encode(read_image(path, content, needed_side(info)), info)}
    try:
        with _loading_lock:
            loaded = np.load(io.BytesIO(content), allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return {info.name: loaded}
            keys = loaded.files
            arrays = {x.name: loaded[x.name] for x in accepted if x.name in keys}
            if len(keys) == 1 and not arrays:
                return {info.name: loaded[keys[0]]}
    except (EOFError, OSError, ValueError, MemoryError, zipfile.BadZipFile, zlib.error):
        found = diagnosis(content, "arrays") or "is damaged, or is not a NumPy file of numbers"
        raise InputError(f"{path} {found}") from None
    if not arrays:
        raise InputError(f"{path} has no array for the input {info.name!r}; its keys are {keys}")
    if unused is not None:
        unused += [key for key in keys if key not in arrays]
    return arrays


def note_unused(where: str, keys: Sequence[str]) -> None:
    for key in keys:
        message = "the model has no input %r, so that array is not read from %s"
        logger.warning(message, key, printable(where), extra={"kind": "note"})


def accepted_inputs(model: Model) -> list[TensorInfo]:
    """Those that have a default too."""
    return [*model.inputs, *model.optional_inputs]


def check_output_path(path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix not in ARRAY_SUFFIXES and Image.registered_extensions().get(suffix) not in Image.SAVE:
        raise InputError(f"cannot tell how to write {path}; end its name in .npz, .npy or .png")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {path.parent} does not exist")


def encode_outputs(suffix: str, outputs: Mapping[str, Array], pixels: PixelFormat) -> bytes:
    try:
        _write(file := io.BytesIO(), suffix.lower(), outputs, pixels)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot write the outputs as {suffix}: {error}") from None
    return file.getvalue()


def _write(file: BinaryIO, suffix: str, outputs: Mapping[str, Array], pixels: PixelFormat) -> None:
    if suffix == ".npz":
        # Not np.savez, which would take an output named "file" for its own argument.
        with zipfile.ZipFile(file, "w") as archive:
            for name, array in outputs.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)
        return
    if len(outputs) > 1:
        raise InputError(f"the model gives {len(outputs)} arrays, which need an .npz file")
    ((name, array),) = outputs.items()
    if suffix == ".npy":
        np.save(file, array)
    else:
        pixels.decode(name, array).save(file, Image.registered_extensions()[suffix])
