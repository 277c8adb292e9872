"""Calls: what the checks of a run's arguments come to, whatever their extents and values."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from numpy import ndarray

from clarinet.runtime.arrays import DeviceArray
from clarinet.session.dispatch import Dispatcher
from clarinet.session.layers import Selection
from clarinet.session.signatures import Signature


class Call(NamedTuple):
    dispatcher: Dispatcher
    selection: Selection | None
    """If it asks for tensors from inside the model."""
    signature: Signature
    names: Sequence[str]
    """Of the outputs. None at all stands for all outputs of a function."""
    tensors: Sequence[str]
    """Those that make up the outputs."""
    takes_all: bool
    """Whether those are just what the executable gives."""
    to_host: bool


def call_key(wanted: Iterable[str] | None, feed: Mapping[str, Any]) -> Hashable | None:
    """All that the checks look at, or None if a value is not a plain array."""
    key: list[object] = [tuple(wanted or ())]
    for name, x in feed.items():
        if type(x) is ndarray:
            key += name, x.ndim, x.dtype, ndarray
        elif isinstance(x, DeviceArray):
            key += name, len(x.shape), x.dtype, x.device._hardware  # Quicker to hash than a device.
        else:
            return None
    return tuple(key)
