"""Repeated runs between large host arrays, which kernels read and write where they lie.

Like a captured run, such a run needs no command besides its launches, and the calling thread may
take part in it. Waking the driver's workers and mapping a result take as long as a filter does.
"""

import math
import threading
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from clarinet.ir.types import UINT8, Array, DType, Shape
from clarinet.kernels.codegen.layout import ALIGNMENT
from clarinet.opencl import Context, driver_errors
from clarinet.runtime.aliasing import is_cache_view
from clarinet.runtime.captured import MOST_BYTES
from clarinet.runtime.crews import Compute
from clarinet.runtime.plan import Place

MOST_OUTPUT_BYTES = 64 << 20
"""Beyond this, spare blocks would cost much memory and save little time."""
# Kernels may read bytes as words.
_LEAST_ALIGNMENT = 8
# A loop holds its last result while it asks for the next.
_SPARE_BLOCKS = 2
_RUNNING = driver_errors("run the model")


def can_be_read_in_place(x: Array) -> bool:
    flags = x.flags  # What NumPy allocates is aligned, and an address is slow to ask for.
    if not (x.size and flags.c_contiguous):
        return False
    return flags.owndata or not (is_cache_view(x) or x.ctypes.data % _LEAST_ALIGNMENT)


class _Block(NamedTuple):
    array: Array
    place: Place
    interface: dict[str, Any]
    """The array's own, which NumPy is slow to make."""


class _Loan:
    """The base of a result. It gives the block back when no array shows that any more."""

    def __init__(self, block: _Block, spares: deque[_Block]) -> None:
        self.__array_interface__ = block.interface
        self._block, self._spares = block, spares

    def __del__(self) -> None:
        self._spares.append(self._block)


class _Output:
    """Its memory is used again, since fresh pages would each cost a fault."""

    def __init__(self, context: Context, shape: Shape, dtype: DType) -> None:
        self._context, self._shape, self._dtype = context, shape, dtype
        self._spares: deque[_Block] = deque(maxlen=_SPARE_BLOCKS)

    def block(self) -> _Block:
        if self._spares:
            return self._spares.pop()
        nbytes = math.prod(self._shape) * self._dtype.itemsize
        memory = np.empty(nbytes + 2 * ALIGNMENT, UINT8)
        aligned = memory[-memory.ctypes.data % ALIGNMENT :]
        array = np.ndarray(self._shape, self._dtype, aligned)
        return _Block(array, (self._context.share(aligned), 0), array.__array_interface__)

    def result(self, block: _Block) -> Array:
        lent = np.asarray(_Loan(block, self._spares))
        return lent if lent.nbytes > MOST_BYTES else lent.copy()


class InPlaceRun:
    def __init__(
        self,
        context: Context,
        outputs: Sequence[tuple[Shape, DType]],
        places: dict[int, Place],
        compute: Compute,
    ) -> None:
        """`places` has those of the slots that are neither inputs nor outputs."""
        self._outputs = [_Output(context, *type) for type in outputs]
        self._context, self._places = context, places
        self._compute, self._in_use = compute, threading.Lock()

    def __call__(self, inputs: Sequence[Array]) -> list[Array] | None:
        """None if an input would have to be copied."""
        for x in inputs:
            if not (isinstance(x, np.ndarray) and can_be_read_in_place(x)):
                return None
        with self._in_use, _RUNNING:
            places, blocks = self._places.copy(), list(map(_Output.block, self._outputs))
            for slot, x in enumerate(inputs):
                places[slot] = self._context.wrap(x), 0
            for slot, block in enumerate(blocks, len(inputs)):
                places[slot] = block.place
            try:
                self._compute(places)
            except BaseException:  # Kernels may still be using the arrays.
                self._context.queue.finish()
                raise
        return list(map(_Output.result, self._outputs, blocks))
