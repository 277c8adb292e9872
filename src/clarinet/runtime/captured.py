"""Captured runs: small ones between host arrays, with all of their arguments bound once.

As with a CUDA graph, the inputs and outputs have fixed places, which a run copies to and from. They
are in host-visible memory, so a run needs no command besides its launches.
"""

import itertools
import math
import threading
from collections.abc import Sequence

import numpy as np

from clarinet.ir.types import Array, DType, Shape, round_up
from clarinet.kernels.codegen.layout import ALIGNMENT
from clarinet.opencl import HostVisibleMemory, Queue, driver_errors
from clarinet.runtime.crews import Compute
from clarinet.runtime.plan import Place

MOST_BYTES = 256 << 10
"""Of all inputs and outputs. Copying more takes longer than the commands that it saves."""
_RUNNING = driver_errors("run the model")


def bytes_of(types: Sequence[tuple[Shape, DType]]) -> list[int]:
    return [round_up(math.prod(shape) * dtype.itemsize, ALIGNMENT) for shape, dtype in types]


class CapturedRun:
    def __init__(
        self,
        queue: Queue,
        inputs: Sequence[tuple[Shape, DType]],
        outputs: Sequence[tuple[Shape, DType]],
        places: dict[int, Place],
        compute: Compute,
    ) -> None:
        """`places` has those of the slots that are neither inputs nor outputs."""
        types = [*inputs, *outputs]
        *offsets, nbytes = itertools.accumulate(bytes_of(types), initial=0)
        self._memory = memory = HostVisibleMemory(queue, nbytes)
        arrays = [memory.view(at, *type) for at, type in zip(offsets, types, strict=True)]
        self._inputs, self._outputs = arrays[: len(inputs)], arrays[len(inputs) :]
        self._places = places | {slot: (memory.buffer, at) for slot, at in enumerate(offsets)}
        self._compute, self._in_use = compute, threading.Lock()

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        with self._in_use, _RUNNING:
            for place, x in zip(self._inputs, inputs, strict=False):
                place[...] = x
            self._compute(self._places)
            return list(map(np.ndarray.copy, self._outputs))
