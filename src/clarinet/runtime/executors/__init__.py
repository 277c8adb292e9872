"""Executors: they turn graphs into functions, on an OpenCL device or with NumPy."""

from pathlib import Path

from clarinet.runtime.device import Device, hardware_of
from clarinet.runtime.executors.base import Compiled, Executor
from clarinet.runtime.executors.fallback import FallbackPolicy
from clarinet.runtime.executors.opencl import OpenCLExecutor
from clarinet.runtime.executors.reference import ReferenceExecutor
from clarinet.runtime.tuning import Level

__all__ = [
    "Compiled",
    "Executor",
    "FallbackPolicy",
    "OpenCLExecutor",
    "ReferenceExecutor",
    "executor_for",
]


def executor_for(
    device: Device, policy: FallbackPolicy, tuning: Level, tuning_file: Path | None
) -> Executor:
    if hardware := hardware_of(device):
        return OpenCLExecutor(hardware, policy, tuning, tuning_file)
    return ReferenceExecutor(device, policy)
