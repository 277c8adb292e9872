"""Devices, and how a user's words choose one."""

import functools
import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from clarinet.errors import DeviceError
from clarinet.opencl import (
    Hardware,
    NativeQueue,
    advice_without_devices,
    discover,
    driver_errors,
    hardware_on,
)

logger = logging.getLogger(__name__)

_FINISHING = driver_errors("finish its work")


@dataclass(frozen=True, repr=False)
class Device:
    """Somewhere to run a model. Get one from `devices()` or `Session.device`."""

    _hardware: Hardware | None

    @property
    def name(self) -> str:
        return self._hardware.name if self._hardware else "reference"

    @property
    def kind(self) -> str:
        """ "gpu", "cpu", "accelerator" or "reference"."""
        return self._hardware.kind if self._hardware else "reference"

    def synchronize(self) -> None:
        """Wait until all work sent to this device is done."""
        if self._hardware:
            with _FINISHING:
                self._hardware.open().queue.finish()

    def __reduce__(self) -> tuple[Callable[[str], "Device"], tuple[str]]:
        return choose_device, (self.name,)

    def __repr__(self) -> str:
        return f"Device({self.name!r}, kind={self.kind!r})"


DeviceChoice: TypeAlias = Device | str | int | NativeQueue
DeviceLike: TypeAlias = DeviceChoice | Sequence[DeviceChoice]


def hardware_of(device: Device) -> Hardware | None:
    """None for the reference device, which is NumPy."""
    return device._hardware


def devices() -> list[Device]:
    """The OpenCL devices, best first."""
    return [Device(hardware) for hardware in discover()]


def choose_device(wanted: DeviceLike) -> Device:
    """The first device that matches `wanted` and works."""
    if isinstance(wanted, str):
        text = (os.environ.get("CLARINET_DEVICE") or wanted) if wanted == "auto" else wanted
        wanted = [text] if _matches(text) else [word.strip() for word in text.split(",")]
    choices = wanted if isinstance(wanted, Sequence) else [wanted]

    faults: list[str] = []
    candidates = list(dict.fromkeys(match for choice in choices for match in _matches(choice)))
    for device in candidates:
        try:
            if hardware := hardware_of(device):
                # Nothing could take the last one's place, so a check could only cost time.
                hardware.open(may_defer_check=device is candidates[-1] and not faults)
        except DeviceError as error:
            faults.append(str(error))
        else:
            for fault in faults:
                _warn_once(fault)
            return device
    if faults:
        raise DeviceError("; ".join(faults))
    if not devices():
        raise DeviceError(f"no OpenCL device was found. {advice_without_devices()}")
    raise DeviceError(_mismatch(choices))


def _mismatch(choices: Sequence[DeviceChoice]) -> str:
    listed = [f"{x.name} ({x.kind}, index {i})" for i, x in enumerate(devices())]
    present = "The only OpenCL device is" if len(listed) == 1 else "The OpenCL devices are"
    message = f"no device matches {' or '.join(map(repr, choices))}. {present} {', '.join(listed)}."
    if any(str(choice).lower() == "gpu" for choice in choices):
        return f"{message} To use a GPU, install its OpenCL driver."
    return message


def _matches(choice: DeviceChoice) -> list[Device]:
    if isinstance(choice, Device):
        return [choice]
    if isinstance(choice, NativeQueue):
        return [Device(hardware_on(choice))]
    word = str(choice).lower()
    if word == "reference":
        return [Device(None)]
    if word == "auto":
        return devices()
    if word in ("gpu", "cpu", "accelerator"):
        return [device for device in devices() if device.kind == word]
    # A number is an index if it can be, and otherwise part of a name such as "4090".
    if not isinstance(choice, str) or (word.isdecimal() and len(word) <= 2):
        return [device for i, device in enumerate(devices()) if str(i) == word]
    return [device for device in devices() if word and word in device.name.lower()]


@functools.cache
def _warn_once(fault: str) -> None:
    logger.warning("Skipping a device: %s", fault)
