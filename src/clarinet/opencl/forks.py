"""A driver's threads do not survive `fork`, so a child that used it would hang or crash."""

import ctypes
import gc
import os

from clarinet.errors import DeviceError

_OWNERS = "clarinet.opencl", "clarinet.runtime", "pyopencl"

has_lost_driver = False


def watch() -> None:
    """Call this when the driver starts. Children that were forked earlier start their own."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_lose_driver)


def check() -> None:
    if has_lost_driver:
        raise DeviceError(
            "this process was forked from one that had already used OpenCL, and a driver does "
            'not survive that; use multiprocessing.get_context("spawn"), or fork earlier'
        )


def _lose_driver() -> None:
    global has_lost_driver
    has_lost_driver = True
    # Even freeing what the parent made crashes NVIDIA's driver, so its owners must never die.
    objects = gc.get_objects()
    owners = {x for x in set(map(type, objects)) if str(x.__module__).startswith(_OWNERS)}
    ctypes.pythonapi.Py_IncRef(ctypes.py_object([x for x in objects if type(x) in owners]))
