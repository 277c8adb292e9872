"""A device's peaks and its times on seeded networks, beside those of the same machine's CPU."""

import logging
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from clarinet.errors import DeviceError, Error
from clarinet.ir.tensor import Tensor
from clarinet.opencl import driver_errors
from clarinet.runtime.device import Device, DeviceLike, choose_device
from clarinet.runtime.tuning.trials import launch_seconds
from clarinet.session import Session
from clarinet.tools import self_test
from clarinet.tools.comparison import errors_of
from clarinet.tools.device_benchmark.networks import NETWORKS, Layers, Network
from clarinet.tools.device_benchmark.peaks import Peaks
from clarinet.tools.recording import hardware_with_kernels
from clarinet.tools.reports import Report

logger = logging.getLogger(__name__)

_SECONDS_OF_RUNS, _FEWEST_RUNS = 1.0, 5


@dataclass(frozen=True)
class NetworkTime:
    network: str
    arithmetic: str
    milliseconds: float
    share_of_peak: float | None
    relative_l2: float
    """Its output's error against the reference device's."""


@dataclass
class DeviceFigures:
    device: str
    driver: str
    gops: dict[str, float] = field(default_factory=dict)
    """Peak billions of operations a second, for those of fp32, fp16 and int8 that it has."""
    gbps: float | None = None
    launch_microseconds: float | None = None
    networks: list[NetworkTime] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    """Why a figure is missing."""


@dataclass(frozen=True)
class DeviceBenchmark(Report):
    facts: dict[str, str]
    devices: list[DeviceFigures]
    """The one that was asked for, and then the CPU, if that is another and has a driver."""


def benchmark_device(device: DeviceLike = "auto") -> DeviceBenchmark:
    """Measures a device, as a report for Clarinet's authors. It takes a minute or more."""
    chosen = choose_device(device)
    facts = dict(self_test.facts(hardware_with_kernels(chosen)))
    figures = {x: _with_peaks(x) for x in (chosen, *_cpu_beside(chosen))}
    for network in NETWORKS:
        workload = _Workload(network)
        for each, found in figures.items():
            logger.info("Timing %s on %s", network.name, each.name)
            try:
                found.networks.append(workload.timed(each, found.gops))
            except Error as error:  # What does work is still worth a report.
                found.failures[network.name] = str(error)
    return DeviceBenchmark(facts, list(figures.values()))


def _cpu_beside(device: Device) -> list[Device]:
    try:
        return [] if device.kind == "cpu" else [choose_device("cpu")]
    except DeviceError:
        logger.warning("To compare with the CPU, install PoCL (Debian: pocl-opencl-icd)")
        return []


def _with_peaks(device: Device) -> DeviceFigures:
    hardware = hardware_with_kernels(device)
    figures = DeviceFigures(hardware.name, hardware.driver)
    logger.info("Measuring the peaks of %s", hardware.name)
    try:
        with driver_errors("measure its peaks"):
            figures.launch_microseconds = launch_seconds(hardware.open()) * 1e6
            peaks = Peaks(hardware)
            figures.gbps = peaks.bandwidth()
            figures.gops.update(peaks.arithmetic())
    except DeviceError as error:
        figures.failures["peaks"] = str(error)
    return figures


class _Workload:
    def __init__(self, network: Network) -> None:
        self._network, self._operations = network, 0
        self._input = np.random.default_rng(0).standard_normal(network.input_shape, np.float32)
        with Session(self._traced, device="reference") as reference:
            self._expected = reference(self._input)

    def timed(self, device: Device, peaks: dict[str, float]) -> NetworkTime:
        name, arithmetic, precision, _, _ = self._network
        if precision == "fp16" and not hardware_with_kernels(device).profile.half_is_faster:
            arithmetic = precision = "fp32"  # Or a CPU would seem slower than it is.
        with Session(self._traced, device=device, precision=precision, specialize=True) as session:
            error, _ = errors_of(session(self._input), self._expected)
            seconds = _median_seconds(lambda: session(self._input))
        peak = peaks.get(arithmetic) or peaks.get("fp32")
        share = self._operations / seconds / 1e9 / peak if peak else None
        return NetworkTime(name, arithmetic, seconds * 1e3, share, error)

    def _traced(self, x: Tensor) -> Tensor:
        y = self._network.build(layers := Layers(), x)
        self._operations = layers.operations
        return y


def _median_seconds(run: Callable[[], object]) -> float:
    times: list[float] = []
    end = time.perf_counter() + _SECONDS_OF_RUNS
    while (start := time.perf_counter()) < end or len(times) < _FEWEST_RUNS:
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
