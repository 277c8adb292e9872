"""The tool `benchmark_device`."""

from clarinet.tools.device_benchmark.report import DeviceBenchmark, benchmark_device

__all__ = ["DeviceBenchmark", "benchmark_device"]
