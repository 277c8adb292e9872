"""The fast path: a call just like an earlier one needs no checks and no search for a plan."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from numpy import ndarray

from clarinet.runtime.arrays import DeviceArray, Value
from clarinet.runtime.executors import Compiled
from clarinet.session.segments import LastSegment


class FastPath(NamedTuple):
    """For a model that has one segment and no state."""

    compiled: Compiled
    inputs: list[int]
    """Where each input of `compiled` is among the call's values."""
    outputs: list[int]
    """Where each of the call's results is among the outputs of `compiled`."""
    to_host: bool
    signature: Hashable
    path: Sequence[LastSegment]

    def run(self, values: Sequence[Value]) -> list[DeviceArray]:
        results = self.compiled.run([values[index] for index in self.inputs])
        if not self.to_host and (monitor := self.compiled.monitor):
            monitor.check_at_next_read()
        return [results[index] for index in self.outputs]


def call_key(
    output_names: tuple[str, ...], input_names: tuple[str, ...], values: Iterable[Any]
) -> Hashable | None:
    """All that the checks of a call look at, or None if a value is not a plain array."""
    key: list[object] = [output_names, input_names]
    for x in values:
        if type(x) is ndarray:
            key += x.shape, x.dtype, ndarray
        elif isinstance(x, DeviceArray):
            key += x.shape, x.dtype, x.device._hardware  # Quicker to hash than its device.
        else:
            return None
    return tuple(key)
