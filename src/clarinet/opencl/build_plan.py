"""How many processes may build kernels, and which kernels each of them gets."""

import contextlib
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

import pyopencl as cl

from clarinet.errors import DeviceError
from clarinet.kernels.codegen.partition import balanced_parts

_SETTING = "CLARINET_BUILD_PROCESSES"
# With room to spare: one that builds half of a detector takes about 100 MiB of its own.
_BYTES_OF_A_PROCESS = 256 << 20
_CGROUP = Path("/sys/fs/cgroup")


def may_use_other_processes(device: cl.Device) -> bool:
    """Only PoCL is known to compile after a fork, and to have its machine code in a binary."""
    is_pocl = device.type & cl.device_type.CPU and "PoCL" in device.platform.version
    # In a frozen program, or one that embeds Python, `sys.executable` is that very program.
    is_python = Path(sys.executable or "").name.startswith("python") and not hasattr(sys, "frozen")
    return bool(is_pocl and is_python and sys.platform == "linux" and _most_processes(device))


def may_build_ahead(device: cl.Device) -> bool:
    """That takes a process of its own."""
    return min(_most_processes(device), _spare_memory() // _BYTES_OF_A_PROCESS) > 2


def shares(sources: Mapping[str, str], device: cl.Device) -> list[dict[str, str]]:
    """The kernels that each process is to build."""
    most = _most_processes(device)
    if len(sources) > 1:
        most = min(most, _spare_memory() // _BYTES_OF_A_PROCESS)
    return [{name: sources[name] for name in part} for part in balanced_parts(sources, most)]


def _most_processes(device: cl.Device) -> int:
    if not (setting := os.environ.get(_SETTING)):
        cores = min(device.max_compute_units, len(os.sched_getaffinity(0)))
        return cores + (cores > 1)  # Each has a library, and the persistent kernel is soon done.
    if not setting.isdecimal():
        raise DeviceError(f"{_SETTING} has to be a number such as 0 or 4, not {setting!r}")
    return int(setting)


def _spare_memory() -> int:
    """What the system has available, or what a container has left if that is less."""
    amounts = []
    with contextlib.suppress(OSError):
        found = re.findall(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text())
        amounts += [int(x) << 10 for x in found]
    for names in (
        ("memory.max", "memory.current"),
        ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes"),
    ):
        with contextlib.suppress(OSError, ValueError):  # No limit is "max".
            limit, used = (int((_CGROUP / x).read_text()) for x in names)
            amounts.append(limit - used)
    return min(amounts, default=0)
