"""The tuner: it times the choices that kernels offer, and remembers the fastest."""

from clarinet.runtime.tuning.file import Level, Result, TuningFile, cached_file
from clarinet.runtime.tuning.tasks import Task
from clarinet.runtime.tuning.tuner import Tuner

__all__ = ["Level", "Result", "Task", "Tuner", "TuningFile", "cached_file"]
