"""The tuner: it times the choices that kernels offer, and remembers the fastest."""

from clarinet.runtime.tuning.file import Level, Result, TuningFile, cached_file
from clarinet.runtime.tuning.tasks import Task
from clarinet.runtime.tuning.tuner import TunedSizesError, Tuner, Tuning

__all__ = [
    "Level",
    "Result",
    "Task",
    "TunedSizesError",
    "Tuner",
    "Tuning",
    "TuningFile",
    "cached_file",
]
