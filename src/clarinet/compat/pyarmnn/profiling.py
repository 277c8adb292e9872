"""Arm NN's profiler."""

import functools
import json
from collections.abc import Callable
from typing import Any, NamedTuple

from clarinet.tools import Profile


class ProfilerData(NamedTuple):
    inference_data: dict[str, Any]
    per_workload_execution_data: dict[str, dict[str, Any]]


class IProfiler:
    """It times the latest inference. The kernels are timed when asked for, on the same inputs."""

    def __init__(self, backend: str) -> None:
        self._backend, self._is_enabled = backend, False
        self._latest: tuple[float, Callable[[], Profile | None]] | None = None

    def EnableProfiling(self, enableProfiling: bool) -> None:
        self._is_enabled = enableProfiling

    def IsProfilingEnabled(self) -> bool:
        return self._is_enabled

    def as_json(self) -> str:
        return json.dumps({"ArmNN": get_profiling_data(self)._asdict()}, indent=1)

    def event_log(self) -> str:
        whole, workloads = get_profiling_data(self)
        rows = {"EnqueueWorkload": whole, **workloads}
        return "".join(f"{x['execution_time']:12.1f} us  {name}\n" for name, x in rows.items())


def note_inference(
    profiler: IProfiler, microseconds: float, time_kernels: Callable[[], Profile | None]
) -> None:
    profiler._latest = microseconds, functools.cache(time_kernels)


def get_profiling_data(profiler: IProfiler) -> ProfilerData:
    """A workload is a kernel, so CpuRef has none."""
    if profiler._latest is None:
        raise RuntimeError("nothing has been timed; call EnableProfiling(True) before a workload")
    microseconds, time_kernels = profiler._latest
    profile = time_kernels()
    workloads = {
        f"{x.kernel}({', '.join(x.nodes)})_#{number}": {
            "time_unit": "us",
            "execution_time": x.microseconds,
            "backend": profiler._backend,
        }
        for number, x in enumerate(profile.kernels if profile else ())
    }
    return ProfilerData({"time_unit": "us", "execution_time": microseconds}, workloads)
