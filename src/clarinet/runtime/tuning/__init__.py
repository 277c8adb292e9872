"""The tuner: it times the choices that kernels offer, and remembers the fastest.

Only the results are named here. `tuner` needs all the emitters, which are slow to import.
"""

from clarinet.runtime.tuning.file import Level, Result, TuningFile, cached_file
from clarinet.runtime.tuning.results import TunedSizesError, TuningResults

__all__ = ["Level", "Result", "TunedSizesError", "TuningFile", "TuningResults", "cached_file"]
