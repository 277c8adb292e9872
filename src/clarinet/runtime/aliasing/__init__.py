"""Outputs that take over their inputs' memory, while every result keeps its values."""

from clarinet.runtime.aliasing.donation import Donation, Layouts, passed_on
from clarinet.runtime.aliasing.results import CacheArray, as_numpy, copy_into, is_cache_view

__all__ = [
    "CacheArray",
    "Donation",
    "Layouts",
    "as_numpy",
    "copy_into",
    "is_cache_view",
    "passed_on",
]
