"""Files in the cache folder. Any fault here costs a rebuild and nothing more."""

import contextlib
import errno
import hashlib
import os
import re
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import platformdirs

from clarinet.errors import InputError

REBUILDABLE = {
    "kernels": r"[0-9a-f]{16}/([0-9a-f]{32}\.bin|\w+\.ref)",
    "executables": r"(models|weights|[0-9a-f]{32})/[0-9a-f]{32}\.(json|bin)",
    "measurements": r"[0-9a-f]{32}/choice\.json",
    "templates": r"[0-9a-f]{40}-[\w-]+",
}
"""The folders `<name>-v<digit>` that count toward the limit, each with our files' paths in it.

The cache folder is the user's choice, and may hold other things. A `.ref` file has the stem of a
`.bin` beside it, and lasts as long as that does.
"""

_DEFAULT_LIMIT = "4G"
_TEMPORARY = r"(.*/)?\.[0-9a-f]{32}\.tmp"
_SECONDS_UNTIL_ABANDONED = 3600
_DIGEST_SIZE = hashlib.sha256().digest_size

_room: dict[tuple[Path, int], int] = {}
_trimming = threading.Lock()


class CachedFile(NamedTuple):
    last_used: float
    nbytes: int
    path: Path


def cache_directory() -> Path:
    return Path(os.environ.get("CLARINET_CACHE_DIR") or platformdirs.user_cache_dir("clarinet"))


def size_limit() -> int:
    """The bytes that the rebuildable files may take together."""
    text = os.environ.get("CLARINET_CACHE_LIMIT") or _DEFAULT_LIMIT
    if not (
        match := re.fullmatch(r"(\d{1,20}(?:\.\d+)?) ?(?:([KMGT])I?)?B?", text.strip().upper())
    ):
        raise InputError(f"CLARINET_CACHE_LIMIT must be a size such as 500M or 2G, not {text!r}")
    return int(float(match[1]) * (1 << 10 * " KMGT".index(match[2] or " ")))


def with_digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest() + content


def read_checked(path: Path) -> bytes | None:
    """The content that was written `with_digest`, unless the file is missing or damaged."""
    try:
        stored = path.read_bytes()
    except (OSError, ValueError):
        return None
    content = stored[_DIGEST_SIZE:]
    if with_digest(content) != stored:
        return None
    mark_used(path)
    return content


def mark_used(path: Path | str) -> None:
    """Put a file last in line for removal. `read_checked` does this by itself."""
    with contextlib.suppress(OSError):  # A read-only cache is never trimmed either.
        os.utime(path)


def write_rebuildable(path: Path, *parts: bytes | memoryview) -> None:
    """`write_whole` for a file of `REBUILDABLE`. The least recently used ones make room for it."""
    if (nbytes := sum(map(len, parts))) > (limit := size_limit()):
        raise OSError(errno.EFBIG, "A file is larger than CLARINET_CACHE_LIMIT")
    write_whole(path, *parts)
    # Listing a large cache is slow, so that is done only when the last listing's room is used up.
    key = cache_directory(), limit
    with _trimming:
        _room[key] = _room.get(key, 0) - nbytes
        if _room[key] < 0:
            # Other processes write too, so no one counts on all that is free.
            _room[key] = min(limit - _trim(limit, spared=path), limit // 16)


def write_whole(path: Path, *parts: bytes | memoryview, is_durable: bool = False) -> None:
    """Write, then rename, so that no reader ever sees half a file, durably even after a crash."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{os.urandom(16).hex()}.tmp")
    try:
        with temporary.open("wb") as file:
            file.writelines(parts)
            if is_durable:
                file.flush()
                os.fsync(file.fileno())
        with contextlib.suppress(OSError):
            shutil.copymode(path, temporary)
        temporary.replace(path)
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other processes out, where the system can. Locking a folder leaves nothing behind."""
    with contextlib.ExitStack() as held:
        if sys.platform != "win32":
            import fcntl

            with contextlib.suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY)
                held.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                # Closing would not do, if a child that was forked meanwhile has it open too.
                held.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
        yield


def rebuildable_folders() -> dict[Path, str]:
    """Those that exist, of any version, each with its pattern."""
    root = cache_directory()
    return {
        x: pattern for name, pattern in REBUILDABLE.items() for x in root.glob(f"{name}-v[0-9]")
    }


def rebuildable_files() -> Iterator[CachedFile]:
    """Ours in those folders, with what a killed process left half written."""
    abandoned = time.time() - _SECONDS_UNTIL_ABANDONED
    for folder, pattern in rebuildable_folders().items():
        for path in (Path(parent, x) for parent, _, names in os.walk(folder) for x in names):
            name = path.relative_to(folder).as_posix()
            try:
                status = path.lstat()
            except OSError:  # Another process has renamed or removed it.
                continue
            is_temporary = re.fullmatch(_TEMPORARY, name)
            if (status.st_mtime < abandoned) if is_temporary else re.fullmatch(pattern, name):
                yield CachedFile(status.st_mtime, status.st_size, path)


def _trim(limit: int, spared: Path) -> int:
    """Returns the bytes that are left. It needs no lock: losing a race costs a rebuild."""
    files = list(rebuildable_files())
    if (total := sum(x.nbytes for x in files)) <= limit:
        return total
    references = [x for x in files if x.path.suffix == ".ref"]
    for file in sorted(x for x in files if x.path.suffix != ".ref" and x.path != spared):
        total -= _remove(file)
        if total <= limit - limit // 16:  # Or a full cache would be listed at every write.
            break
    return total - sum(_remove(x) for x in references if _is_orphan(x.path))


def _remove(file: CachedFile) -> int:
    """Returns the bytes that it freed."""
    try:
        file.path.unlink(missing_ok=True)
    except OSError:
        return 0
    return file.nbytes


def _is_orphan(reference: Path) -> bool:
    try:
        return not reference.with_name(f"{reference.read_text('ascii')}.bin").exists()
    except (OSError, ValueError):
        return True
