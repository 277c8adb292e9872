"""The environment that PoCL and pyopencl need: each has a cache folder of its own."""

import atexit
import contextlib
import math
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import platformdirs
import pyopencl as cl

from clarinet.opencl.internals import disable_pyopencls_cache
from clarinet.opencl.signals import keeping_handlers

_LEAST_FREE_BYTES = 32 << 20
# PoCL reads the first from version 4 on, and the second before.
_THREAD_LIMITS = "POCL_CPU_MAX_CU_COUNT", "POCL_MAX_PTHREAD_COUNT"
_CGROUP = Path("/sys/fs/cgroup")

_at_start: dict[str, str] = {}


@contextlib.contextmanager
def starting() -> Iterator[None]:
    """Around the first listing of devices, at which PoCL reads its settings."""
    # Otherwise PoCL compiles each kernel again at its first launch, outside the cached binary.
    os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
    if not _has_room(platformdirs.user_cache_path("pytools")):
        disable_pyopencls_cache()
    with contextlib.ExitStack() as afterwards:
        afterwards.enter_context(keeping_handlers())
        # Without a folder for its own files it shows no device, and on a full disk it aborts.
        if "POCL_CACHE_DIR" not in os.environ and not _has_room(_pocls_folder()):
            with contextlib.suppress(OSError):
                os.environ["POCL_CACHE_DIR"] = folder = tempfile.mkdtemp(prefix="clarinet-pocl-")
                afterwards.callback(os.environ.pop, "POCL_CACHE_DIR")  # A child may outlive it.
                atexit.register(_remove, folder, os.getpid())
        # It would start a thread for each of the host's cores, and all would be throttled.
        if not any(x in os.environ for x in _THREAD_LIMITS) and (cores := _cpu_quota()):
            for variable in _THREAD_LIMITS:
                os.environ[variable] = str(cores)
                afterwards.callback(os.environ.pop, variable)
        _at_start.update(os.environ)
        yield


def is_embedded(device: cl.Device) -> bool:
    """Whether it is of the PoCL that is installed along with Clarinet."""
    return "PoCL 3.0-rc2" in device.platform.version


def at_start() -> dict[str, str]:
    """The environment that the drivers have read, for another process that has to match them."""
    return dict(_at_start or os.environ)


def _cpu_quota() -> int | None:
    """The cores' worth of time that a container may use, if that is less than it sees."""
    for files in ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]:
        with contextlib.suppress(OSError, ValueError):  # No limit is "max" in one, -1 in the other.
            quota, period = (int(n) for x in files for n in (_CGROUP / x).read_text().split())
            if quota > 0 and (cores := math.ceil(quota / period)) < (os.cpu_count() or 1):
                return cores
    return None


def _pocls_folder() -> Path:
    home = os.environ.get("HOME", "/tmp")
    return Path(os.environ.get("XDG_CACHE_HOME") or f"{home}/.cache").absolute() / "pocl" / "kcache"


def _has_room(folder: Path) -> bool:
    try:
        nearest = next(x for x in (folder, *folder.parents) if x.exists())
        is_writable = nearest.is_dir() and os.access(nearest, os.W_OK)
        return is_writable and shutil.disk_usage(nearest).free >= _LEAST_FREE_BYTES
    except OSError:
        return False


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # And not a forked child.
        shutil.rmtree(folder, ignore_errors=True)
