"""Kernel binaries on disk. Any fault here costs a rebuild and nothing more."""

import functools
import hashlib
import logging
import os
from collections.abc import Iterable

from clarinet.cache import cache_directory, read_checked, size_limit, with_digest, write_rebuildable

logger = logging.getLogger(__name__)

_FORMAT_VERSION = 1


class BinaryCache:
    """The programs built by one driver.

    A program holds many kernels, and is found through any of them: `<kernel>.ref` has the name of
    a `<program>.bin`, which has the SHA-256 of the driver's binary and then that binary.
    """

    def __init__(self, driver_identity: str) -> None:
        size_limit()  # A bad one is refused at every start, and not only after a build.
        digest = hashlib.sha256(driver_identity.encode()).hexdigest()[:16]
        self._folder = cache_directory() / f"kernels-v{_FORMAT_VERSION}" / digest

    @property
    def is_empty(self) -> bool:
        return not os.path.isdir(self._folder)  # noqa: PTH112 (It never raises.)

    def load(self, kernel: str) -> bytes | None:
        try:
            program = (self._folder / f"{kernel}.ref").read_text("ascii")
        except (OSError, ValueError):
            return None
        # A driver may crash on a damaged binary instead of refusing it.
        return read_checked(self._folder / f"{program}.bin")

    def try_to_store(self, kernels: Iterable[str], binary: bytes) -> None:
        try:
            self.store(kernels, binary)
        except OSError as error:
            _warn_once(f"Cannot cache kernels in {self._folder}: {error.strerror}")

    def store(self, kernels: Iterable[str], binary: bytes) -> None:
        program = hashlib.sha256(binary).hexdigest()[:32]
        write_rebuildable(self._folder / f"{program}.bin", with_digest(binary))
        for kernel in kernels:
            write_rebuildable(self._folder / f"{kernel}.ref", program.encode())


@functools.cache
def _warn_once(message: str) -> None:
    logger.warning("%s", message)
