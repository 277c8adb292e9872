"""Exported caches. Every later version of Clarinet has to read those that this one writes.

One is a zip archive of manifest.json and what that lists: the driver's binaries, and from version 2
on the files of stored executables.
"""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from clarinet.cache import REBUILDABLE
from clarinet.errors import InputError
from clarinet.runtime.tuning import Result
from clarinet.runtime.tuning.file import flaws_of_results, lacking
from clarinet.tools.files import read_file

FORMAT, VERSION = "clarinet-cache", 2

_MANIFEST = "manifest.json"
_LARGEST_CONTENT = 2 << 30
LARGEST_STORED = _LARGEST_CONTENT * 7 // 8
"""What the executables and their weights may take of that."""
_KERNEL_NAME = re.compile(r"[a-z0-9_]{1,128}")  # It becomes the name of a file.


class CacheFile(NamedTuple):
    device: str
    driver: str
    identity: str
    """All that the binaries depend on."""
    programs: dict[bytes, list[str]]
    """Each binary, and the kernels to look for in it."""
    tuning: dict[str, Result]
    stored: dict[str, bytes]
    """Executables, their weights and their model's header, by their paths in the store."""
    measurements: dict[str, Any]
    """What the device's first use has found, by the key of its file, if it is measured."""


def encode(cache: CacheFile) -> bytes:
    files = {f"programs/{i}.bin": binary for i, binary in enumerate(cache.programs)}
    programs = [{"file": name, "kernels": cache.programs[x]} for name, x in files.items()]
    manifest = {"format": FORMAT, "version": VERSION, **cache._asdict()}
    manifest |= {"programs": programs, "stored": list(cache.stored)}
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_MANIFEST, json.dumps(manifest, indent=1))
        for name, binary in files.items():
            archive.writestr(name, binary)
        for name, stored in cache.stored.items():
            # Weights take long to compress, and hardly shrink.
            method = zipfile.ZIP_STORED if name.endswith(".bin") else None
            archive.writestr(f"stored/{name}", stored, method)
    return content.getvalue()


def read(path: Path) -> CacheFile:
    """The archive's checksums keep a damaged binary from the driver, which might crash on it."""
    try:
        with zipfile.ZipFile(io.BytesIO(read_file(path))) as archive:
            if sum(x.file_size for x in archive.infolist()) > _LARGEST_CONTENT:
                raise InputError(f"{path} unpacks to more than 2 GiB, which no cache does")
            manifest = _checked(json.loads(archive.read(_MANIFEST)), path)
            programs = {archive.read(x["file"]): x["kernels"] for x in manifest["programs"]}
            stored = {name: archive.read(f"stored/{name}") for name in manifest["stored"]}
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError):
        raise InputError(
            f"{path} was not written by `clarinet cache export`, or is cut short or damaged"
        ) from None
    device, driver, identity = manifest["device"], manifest["driver"], manifest["identity"]
    return CacheFile(
        device, driver, identity, programs, manifest["tuning"], stored, manifest["measurements"]
    )


def _checked(manifest: Any, path: Path) -> dict[str, Any]:
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise ValueError
    if isinstance(version := manifest.get("version"), int) and version > VERSION:
        raise InputError(
            f"{path} has version {version} of the format, and this Clarinet reads up to {VERSION}; "
            "upgrade Clarinet"
        )
    if version == 1:
        manifest["stored"] = []
    manifest.setdefault("measurements", {})
    if flaw := next(_flaws(manifest), None):
        raise InputError(f"{path} is damaged: {flaw}")
    return manifest


def _flaws(manifest: dict[str, Any]) -> Iterator[str]:
    """Only the first may be asked for: each check counts on those before it."""
    texts = dict.fromkeys(("device", "driver", "identity"), str)
    yield from lacking(manifest, _MANIFEST, version=int, programs=list, tuning=dict, **texts)
    yield from lacking(manifest, _MANIFEST, stored=list, measurements=dict)
    for name in manifest["stored"]:
        if not isinstance(name, str) or not re.fullmatch(REBUILDABLE["executables"], name):
            yield f"{name!r} is not the name of a stored file"
    yield from flaws_of_results(manifest["tuning"])
    for program in manifest["programs"]:
        yield from lacking(program, "a program", file=str, kernels=list)
        for name in program["kernels"]:
            if not isinstance(name, str) or not _KERNEL_NAME.fullmatch(name):
                yield f"{name!r} is not the name of a kernel"
