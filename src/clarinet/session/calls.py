"""Calls: what the checks of a run's arguments come to, whatever their extents and values."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from numpy import ndarray

from clarinet.runtime.arrays import DeviceArray
from clarinet.session.dispatch import Dispatcher
from clarinet.session.interface import Outputs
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
    may_repeat: bool
    """Whether its results are distinct outputs on the host, as those of a captured run are."""
    pruned_to: Outputs


def call_key(
    output_names: tuple[str, ...], input_names: tuple[str, ...], values: Iterable[Any]
) -> Hashable | None:
    """All that the checks look at, or None if a value is not a plain array."""
    key: list[object] = [output_names, input_names]
    for x in values:
        if type(x) is ndarray:
            key += x.ndim, x.dtype, ndarray
        elif isinstance(x, DeviceArray):
            key += len(x.shape), x.dtype, x.device._hardware  # Quicker to hash than its device.
        else:
            return None
    return tuple(key)
