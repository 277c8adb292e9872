"""Choosing an untimed GPU's profile at its first use, by timing variants of its family's.

`contest` needs the compiler, which is slow to import, so only a first use loads it.
"""

from clarinet.runtime.measuring.first_use import (
    current_measurement,
    measured_profile,
    summary_of_measuring,
)
from clarinet.runtime.measuring.record import Measurement, MeasurementFile

__all__ = [
    "Measurement",
    "MeasurementFile",
    "current_measurement",
    "measured_profile",
    "summary_of_measuring",
]
