"""Outputs that take over their inputs' memory, while every result keeps its values."""

from clarinet.runtime.aliasing.outputs import AliasedOutputs
from clarinet.runtime.aliasing.results import as_numpy, is_cache_view

__all__ = ["AliasedOutputs", "as_numpy", "is_cache_view"]
