"""A model's inputs and outputs as files: .npz, .npy and images."""

import uuid
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from clarinet.cli.pixels import PixelFormat
from clarinet.errors import InputError
from clarinet.frontends.model import TensorInfo
from clarinet.ir.types import Array
from clarinet.models.images import read_image


def assign_to_inputs(
    arguments: Sequence[str], declared: Sequence[TensorInfo]
) -> list[tuple[TensorInfo, str]]:
    """Pair each NAME=VALUE with that input, and each bare VALUE with the next one left."""
    named, bare = {}, []
    for argument in arguments:
        info = next((x for x in declared if argument.startswith(f"{x.name}=")), None)
        if info is not None:
            named[info.name] = info, argument.removeprefix(f"{info.name}=")
        elif "=" in argument and not Path(argument).exists():
            names = ", ".join(repr(x.name) for x in declared)
            raise InputError(
                f"the model has no input {argument.partition('=')[0]!r}; it takes {names}"
            )
        else:
            bare.append(argument)
    left = [info for info in declared if info.name not in named]
    if len(bare) > len(left) or len(named) + len(bare) < len(arguments):
        raise InputError(f"got {len(arguments)} values for {len(declared)} of the model's inputs")
    return [*named.values(), *zip(left, bare, strict=False)]


def read_inputs(
    arguments: Sequence[str], declared: Sequence[TensorInfo], pixels: PixelFormat
) -> dict[str, Array]:
    """An .npz is matched to the inputs by its keys, unless it holds just one array."""
    feed = {}
    for info, argument in assign_to_inputs(arguments, declared):
        path = Path(argument)
        if path.suffix.lower() not in (".npy", ".npz"):
            feed[info.name] = pixels.encode(read_image(path), info)
            continue
        arrays = _read_arrays(path)
        if len(arrays) == 1 and not any(x.name in arrays for x in declared):
            (feed[info.name],) = arrays.values()
        else:
            feed.update(arrays)
    return feed


def _read_arrays(path: Path) -> dict[str, Array]:
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            return {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except (EOFError, ValueError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"{path} is damaged, or is not a NumPy file of numbers") from None


def check_output_path(path: Path) -> None:
    suffix = path.suffix.lower()
    if (
        suffix not in (".npy", ".npz")
        and Image.registered_extensions().get(suffix) not in Image.SAVE
    ):
        raise InputError(f"cannot tell how to write {path}; end its name in .npz, .npy or .png")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {path.parent} does not exist")


def write_outputs(path: Path, outputs: Mapping[str, Array], pixels: PixelFormat) -> None:
    """Write whole, then rename, so that a failure leaves an older file as it was."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            _write(file, path.suffix.lower(), outputs, pixels)
        partial.replace(path)
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot write {path}: {getattr(error, 'strerror', None) or error}"
        ) from None
    finally:
        partial.unlink(missing_ok=True)


def _write(file: BinaryIO, suffix: str, outputs: Mapping[str, Array], pixels: PixelFormat) -> None:
    if suffix == ".npz":
        # Not np.savez, which would take an output named "file" for its own argument.
        with zipfile.ZipFile(file, "w") as archive:
            for name, array in outputs.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)
        return
    if len(outputs) > 1:
        raise InputError(f"the model has {len(outputs)} outputs, which need an .npz file")
    ((name, array),) = outputs.items()
    if suffix == ".npy":
        np.save(file, array)
    else:
        pixels.decode(name, array).save(file, Image.registered_extensions()[suffix])
