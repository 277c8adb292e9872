"""Giving the memory that compiling has freed back to the system."""

import ctypes
import sys


def trim_heap() -> None:
    """glibc keeps the gaps that temporary arrays leave between the weights, until it is asked."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
