"""Files in the cache folder. Any fault here costs a rebuild and nothing more."""

import contextlib
import hashlib
import os
import shutil
from pathlib import Path

import platformdirs

_DIGEST_SIZE = hashlib.sha256().digest_size


def cache_directory() -> Path:
    return Path(os.environ.get("CLARINET_CACHE_DIR") or platformdirs.user_cache_dir("clarinet"))


def with_digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest() + content


def read_checked(path: Path) -> bytes | None:
    """The content that was written `with_digest`, unless the file is missing or damaged."""
    try:
        stored = path.read_bytes()
    except (OSError, ValueError):
        return None
    content = stored[_DIGEST_SIZE:]
    return content if with_digest(content) == stored else None


def write_whole(path: Path, content: bytes, *, is_durable: bool = False) -> None:
    """Write, then rename, so that no reader ever sees half a file, durably even after a crash."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{os.urandom(16).hex()}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(content)
            if is_durable:
                file.flush()
                os.fsync(file.fileno())
        with contextlib.suppress(OSError):
            shutil.copymode(path, temporary)
        temporary.replace(path)
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()
