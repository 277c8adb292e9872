"""Executors: they turn graphs into functions, on an OpenCL device or with NumPy."""

from pathlib import Path

from clarinet.runtime.device import Device, hardware_of
from clarinet.runtime.executors.base import Executor, Runnable
from clarinet.runtime.executors.opencl import OpenCLExecutor
from clarinet.runtime.fallback import FallbackPolicy
from clarinet.runtime.profiler import Profiler
from clarinet.runtime.tuning import Level

__all__ = [
    "Executor",
    "FallbackPolicy",
    "OpenCLExecutor",
    "Runnable",
    "executor_for",
]


def executor_for(
    device: Device,
    policy: FallbackPolicy,
    tuning: Level,
    tuning_file: Path | None,
    profiler: Profiler | None = None,
) -> Executor:
    if hardware := hardware_of(device):
        return OpenCLExecutor(hardware, policy, tuning, tuning_file, profiler=profiler)
    from clarinet.runtime.executors.reference import ReferenceExecutor  # Slow to import.

    return ReferenceExecutor(device, policy)
