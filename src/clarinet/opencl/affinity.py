"""Keeping each of PoCL's workers on a core of its own.

They are woken while the caller still has its core, so Linux often puts two on one. Those then take
turns at spinning for each other, and a run of a few milliseconds takes three times as long.
"""

import contextlib
import ctypes
import os
from collections.abc import Iterator
from pathlib import Path

_by_core: dict[int, int] = {}


@contextlib.contextmanager
def pinning_new_threads() -> Iterator[None]:
    """If the block starts as many as the process has cores. Fewer are better left free."""
    before = _threads()
    yield
    if "POCL_AFFINITY" in os.environ or not (started := sorted(_threads() - before)):
        return
    with contextlib.suppress(OSError):
        cores = sorted(os.sched_getaffinity(0))
        if len(started) == len(cores) and os.sched_getscheduler(0) == os.SCHED_OTHER:
            for core, thread in zip(cores, started, strict=True):
                os.sched_setaffinity(thread, {core})
                _by_core[core] = thread


class KeepingThisCore:
    """Meanwhile, the worker that shares the calling thread's core does not preempt it."""

    def __enter__(self) -> None:
        self._worker = _by_core.get(ctypes.pythonapi.sched_getcpu()) if _by_core else None
        self._set_policy(os.SCHED_BATCH)

    def __exit__(self, *_: object) -> None:
        self._set_policy(os.SCHED_OTHER)

    def _set_policy(self, policy: int) -> None:
        if self._worker:
            with contextlib.suppress(OSError):  # A sandbox may forbid it.
                os.sched_setscheduler(self._worker, policy, os.sched_param(0))


def _threads() -> set[int]:
    try:
        return {int(x.name) for x in Path("/proc/self/task").iterdir()}
    except OSError:
        return set()
