"""A driver's threads do not survive `fork`, so a child that used it would hang or crash."""

import ctypes
import gc
import os
import time
from collections.abc import Callable
from pathlib import Path

import pyopencl as cl

from clarinet.errors import DeviceError

ADVICE = 'use multiprocessing.get_context("spawn"), or fork earlier'

_OWNERS = "clarinet.opencl", "clarinet.runtime", "pyopencl"
_FORKED_WITHOUT_EXEC = 0x40
_PATIENCE = 10.0

has_lost_driver = False


def watch() -> None:
    """Call this when the driver starts. Children that were forked earlier start their own."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_lose_driver)


def check_driver(new_queue: Callable[[], cl.CommandQueue]) -> None:
    """The parent may have used OpenCL without Clarinet. Then not even an empty queue moves."""
    if not is_forked():
        return
    marker = cl.enqueue_marker(queue := new_queue())
    queue.flush()
    deadline = time.monotonic() + _PATIENCE
    while marker.command_execution_status > cl.command_execution_status.COMPLETE:
        if time.monotonic() > deadline:
            _keep_for_ever([queue, marker])
            _lose_driver()
            check()
        time.sleep(0.001)


def check() -> None:
    if has_lost_driver:
        raise DeviceError(
            "this process was forked from one that had already used OpenCL, and a driver does "
            f"not survive that; {ADVICE}"
        )


def is_forked() -> bool:
    """Only Linux tells."""
    try:
        flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
    except OSError:
        return False
    return bool(int(flags) & _FORKED_WITHOUT_EXEC)


def _lose_driver() -> None:
    global has_lost_driver
    has_lost_driver = True
    # Even freeing what the parent made crashes NVIDIA's driver, so its owners must never die.
    objects = gc.get_objects()
    owners = {x for x in set(map(type, objects)) if str(x.__module__).startswith(_OWNERS)}
    _keep_for_ever([x for x in objects if type(x) in owners])


def _keep_for_ever(objects: list[object]) -> None:
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(objects))
