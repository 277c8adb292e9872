"""Kernel binaries on disk. Any fault here costs a rebuild and nothing more."""

import contextlib
import hashlib
import logging
import os
import uuid
from collections.abc import Iterable
from pathlib import Path

import platformdirs

logger = logging.getLogger(__name__)

_FORMAT_VERSION = 1
_DIGEST_SIZE = hashlib.sha256().digest_size


def cache_directory() -> Path:
    return Path(os.environ.get("CLARINET_CACHE_DIR") or platformdirs.user_cache_dir("clarinet"))


class BinaryCache:
    """The programs built by one driver.

    A program holds many kernels, and is found through any of them: `<kernel>.ref` has the name of
    a `<program>.bin`, which has the SHA-256 of the driver's binary and then that binary.
    """

    def __init__(self, driver_identity: str) -> None:
        digest = hashlib.sha256(driver_identity.encode()).hexdigest()[:16]
        self._folder = cache_directory() / f"kernels-v{_FORMAT_VERSION}" / digest

    def load(self, kernel: str) -> bytes | None:
        try:
            program = (self._folder / f"{kernel}.ref").read_text("ascii")
            stored = (self._folder / f"{program}.bin").read_bytes()
        except (OSError, ValueError):
            return None
        digest, binary = stored[:_DIGEST_SIZE], stored[_DIGEST_SIZE:]
        # A driver may crash on a damaged binary instead of refusing it.
        return binary if hashlib.sha256(binary).digest() == digest else None

    def store(self, kernels: Iterable[str], binary: bytes) -> None:
        digest = hashlib.sha256(binary).digest()
        program = digest.hex()[:32]
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._write(f"{program}.bin", digest + binary)
            for kernel in kernels:
                self._write(f"{kernel}.ref", program.encode())
        except OSError as error:
            logger.warning("Cannot cache kernels in %s: %s", self._folder, error.strerror)

    def _write(self, name: str, content: bytes) -> None:
        """Write whole, then rename, so that no reader ever sees half a file."""
        temporary = self._folder / f"{uuid.uuid4().hex}.tmp"
        try:
            temporary.write_bytes(content)
            temporary.replace(self._folder / name)
        finally:
            with contextlib.suppress(OSError):
                temporary.unlink()
