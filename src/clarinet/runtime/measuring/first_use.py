"""When a device is measured: once, by one process, and for a bounded time."""

import contextlib
import logging
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

from clarinet.cache import locked
from clarinet.errors import InputError
from clarinet.kernels.targets.profile import Profile
from clarinet.opencl import Hardware
from clarinet.runtime.measuring.record import Measurement, MeasurementFile

logger = logging.getLogger(__name__)

MOST_SECONDS = 10.0

_UNFINISHED = Measurement([], {}, is_complete=False)
_turn = threading.Lock()  # Not every system can lock a folder.


def measured_profile(hardware: Hardware) -> Profile:
    """The profile for its sessions. At the first use of an untimed GPU this takes seconds."""
    if not _is_to_be_measured(hardware):
        return hardware.profile
    file = MeasurementFile(hardware)
    with contextlib.suppress(OSError):
        file.path.parent.mkdir(parents=True, exist_ok=True)
    with _turn, locked(file.path.parent):
        return (file.read() or _measure_into(file, hardware)).applied_to(hardware.profile)


def current_measurement(hardware: Hardware) -> Measurement | None:
    """The one that sessions go by, if it has been made."""
    return MeasurementFile(hardware).read() if _is_to_be_measured(hardware) else None


def summary_of_measuring(hardware: Hardware) -> str | None:
    """None for a device that is not measured."""
    if not _is_to_be_measured(hardware):
        return None
    if (found := current_measurement(hardware)) is None:
        return "not measured yet"
    chosen = ", ".join(found.chosen) or "its family's default"
    return f"measuring chose {chosen}" + " (not all was tried)" * (not found.is_complete)


def _is_to_be_measured(hardware: Hardware) -> bool:
    setting = os.environ.get("CLARINET_MEASURE") or "auto"
    if setting not in ("auto", "on", "off"):
        raise InputError(f"CLARINET_MEASURE must be auto, on or off, not {setting!r}")
    if setting == "off" or hardware.profile.runs_items_in_turn:
        return False
    return setting == "on" or hardware.is_untimed_gpu


def _measure_into(file: MeasurementFile, hardware: Hardware) -> Measurement:
    try:
        # First, so that a driver which crashes on a variant does not do so at every start.
        file.write(_UNFINISHED)
    except OSError as error:  # Each process would measure again, and might choose differently.
        logger.info("%s is not measured, since that cannot be stored: %s", hardware.name, error)
        return _UNFINISHED
    logger.info("Measuring %s, once, for up to %g s", hardware.name, MOST_SECONDS)
    try:
        found = _measure(hardware)
    except BaseException:
        with contextlib.suppress(OSError):
            file.path.unlink()
        raise
    with contextlib.suppress(OSError):
        file.write(found)
    return found


def _measure(hardware: Hardware) -> Measurement:
    """In a thread, since nothing can end a build. One that is late is left to finish unheeded."""
    deadline = time.monotonic() + 0.98 * MOST_SECONDS  # The rest is for waking and storing.
    from clarinet.runtime.measuring.contest import standings  # Slow to import.

    so_far, is_over = [_UNFINISHED], threading.Event()

    def follow() -> None:
        for standing in standings(hardware, deadline):
            so_far.append(standing)
            if is_over.is_set():
                return

    pool = ThreadPoolExecutor(1, "clarinet-measuring")
    try:
        following = pool.submit(follow)
        for done in wait([following], deadline - time.monotonic()).done:
            done.result()
    finally:
        is_over.set()
        pool.shutdown(wait=False)
    return so_far[-1]
