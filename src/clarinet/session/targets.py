"""Checking the arrays that a caller supplies for a run's outputs."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from clarinet.errors import InputError
from clarinet.frontends.model import TensorInfo
from clarinet.runtime.arrays import DeviceArray, Value, memory_of
from clarinet.runtime.device import Device


def check_targets(out: Any, inputs: Collection[Value], device: Device) -> None:
    if not isinstance(out, Mapping):
        raise InputError("pass out as a dict from outputs' names to arrays")
    taken = [memory_of(x) for x in inputs if isinstance(x, DeviceArray)]
    for name, target in out.items():
        if isinstance(target, DeviceArray):
            if target.device != device:
                raise InputError(f"out[{name!r}] is not on the session's device, {device.name}")
            if any(memory_of(target) is other for other in taken):
                raise InputError(f"out[{name!r}] is also an input or another output of this run")
            taken.append(memory_of(target))
        elif not isinstance(target, np.ndarray) or not target.flags.writeable:
            raise InputError(f"out[{name!r}] has to be a device array or a writable NumPy array")


def by_position(out: Mapping[str, Value], outputs: Sequence[TensorInfo]) -> dict[int, DeviceArray]:
    """Those of `out` that are on the device, once all have been found to fit their outputs."""
    positions = {info.name: index for index, info in enumerate(outputs)}
    for name, target in out.items():
        if name not in positions:
            raise InputError(f"out has {name!r}, which is not among this run's outputs")
        info = outputs[positions[name]]
        if (list(target.shape), target.dtype) != (info.shape, info.dtype):
            raise InputError(
                f"out[{name!r}] has to be {info.dtype}{info.shape}, "
                f"not {target.dtype}{list(target.shape)}"
            )
    return {positions[name]: x for name, x in out.items() if isinstance(x, DeviceArray)}
