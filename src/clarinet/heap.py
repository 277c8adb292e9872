"""Giving the memory that compiling has freed back to the system."""

import ctypes
import sys

# Fewer leave little to give back, and asking walks the whole of the program's heap.
_FEWEST_BYTES = 4 << 20


def trim_heap(weight_bytes: int) -> None:
    """glibc keeps the gaps that temporary arrays leave between the weights, until it is asked."""
    if weight_bytes < _FEWEST_BYTES or sys.platform != "linux":
        return
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
