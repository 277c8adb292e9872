"""Checking the arrays that a caller supplies for a run's outputs."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from clarinet.errors import InputError
from clarinet.frontends.model import Model
from clarinet.ir.types import DType, Shape
from clarinet.runtime.arrays import DeviceArray, Value, lies_in, memory_of
from clarinet.runtime.device import Device
from clarinet.session.unpacking import check_are_tensors


def check_targets(
    model: Model, out: Any, names: Sequence[str], inputs: Collection[Value], device: Device
) -> None:
    if not isinstance(out, Mapping):
        raise InputError("pass out as a dict from outputs' names to arrays")
    taken = [x for x in inputs if isinstance(x, DeviceArray)]
    for name, target in out.items():
        if isinstance(target, DeviceArray):
            if target.device != device:
                raise InputError(f"out[{name!r}] is not on the session's device, {device.name}")
            if any(lies_in(other, memory_of(target)) for other in taken):
                raise InputError(f"out[{name!r}] is also an input or another output of this run")
            taken.append(target)
        elif not isinstance(target, np.ndarray) or not target.flags.writeable:
            raise InputError(f"out[{name!r}] has to be a device array or a writable NumPy array")
    if names:
        _check_are_among(out, names)
    check_are_tensors(model, list(out), "be written into an array")


def by_position(
    out: Mapping[str, Value], names: Sequence[str], types: Sequence[tuple[Shape, DType]]
) -> dict[int, DeviceArray]:
    """Those of `out` that are on the device, once all have been found to fit their outputs."""
    _check_are_among(out, names)
    for name, target in out.items():
        shape, dtype = types[names.index(name)]
        if (target.shape, target.dtype) != (shape, dtype):
            raise InputError(
                f"out[{name!r}] has to be {dtype}{list(shape)}, "
                f"not {target.dtype}{list(target.shape)}"
            )
    return {names.index(name): x for name, x in out.items() if isinstance(x, DeviceArray)}


def _check_are_among(out: Mapping[str, Value], names: Sequence[str]) -> None:
    if unasked := [name for name in out if name not in names]:
        raise InputError(f"out has {unasked[0]!r}, which is not among this run's outputs")
