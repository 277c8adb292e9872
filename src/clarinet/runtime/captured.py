"""Captured runs: small ones between host arrays, with all of their arguments bound once.

As with a CUDA graph, the inputs and outputs have fixed places, which a run copies to and from. They
are in host-visible memory, so a run needs no command besides its launches.
"""

import itertools
import math
import threading
import time
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from clarinet.ir.types import Array, DType, Shape, round_up
from clarinet.kernels.codegen.layout import ALIGNMENT
from clarinet.opencl import HostVisibleMemory, KernelRefusedError, Queue, driver_errors
from clarinet.runtime.plan import Place

MOST_BYTES = 256 << 10
"""Of all inputs and outputs. Copying more takes longer than the commands that it saves."""
# A longer run gains more from a second core than it loses in waking it.
_LONGEST_ON_CALLING_THREAD = 0.5e-3
_RUNS_IN_A_TRIAL, _RUNS_BETWEEN_TRIALS = 7, 1000
_RUNNING = driver_errors("run the model")

Compute: TypeAlias = Callable[[dict[int, Place]], None]
"""Runs the kernels on these places, and waits for them."""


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


class FasterOf:
    """Computes on the driver's workers or on the calling thread, whichever has been faster lately.

    That depends on the machine and on its load. The kernels are the same, and so are the results.
    """

    def __init__(self, on_workers: Compute, on_calling_thread: Compute) -> None:
        self._ways = on_workers, on_calling_thread
        self._faster, self._runs_left = on_workers, 0
        self._seconds: list[float] = []

    def __call__(self, places: dict[int, Place]) -> None:
        if self._runs_left > 0:
            self._runs_left -= 1
            self._faster(places)
        else:
            self._try(places)

    def _try(self, places: dict[int, Place]) -> None:
        """A trial times some runs on the workers, and then some on the calling thread."""
        seconds, start = self._seconds, time.perf_counter()
        try:
            self._ways[len(seconds) >= _RUNS_IN_A_TRIAL](places)
        except KernelRefusedError:
            if len(seconds) < _RUNS_IN_A_TRIAL:
                raise
            self._ways = self._ways[0], self._ways[0]
            self._ways[0](places)
        seconds.append(time.perf_counter() - start)
        if len(seconds) % _RUNS_IN_A_TRIAL:
            return
        with_workers, alone = _median(seconds[:_RUNS_IN_A_TRIAL]), seconds[_RUNS_IN_A_TRIAL:]
        if alone or with_workers > _LONGEST_ON_CALLING_THREAD:
            self._faster = self._ways[bool(alone) and _median(alone) < with_workers]
            self._runs_left, self._seconds = _RUNS_BETWEEN_TRIALS, []


def _median(values: Sequence[float]) -> float:
    return sorted(values)[len(values) // 2]
