"""Finding the OpenCL devices, ranking them, and checking that one works."""

import contextlib
import functools
import logging
import os
import platform
import re
import shutil
import threading
from collections.abc import Iterator, Mapping
from dataclasses import replace

import pyopencl as cl

from clarinet.errors import DeviceError
from clarinet.kernels.targets.dot_products import DotProduct
from clarinet.kernels.targets.families import (
    SOFTWARE_GPU,
    cpu_family,
    gpu_family,
    is_timed,
    reported_per_compute_unit,
)
from clarinet.kernels.targets.profile import Profile
from clarinet.kernels.targets.sub_groups import SubGroups
from clarinet.opencl import calling_thread, cpu_model, driver_environment, forks, probes
from clarinet.opencl.command_buffers import has_command_buffers
from clarinet.opencl.context import Context
from clarinet.opencl.faults import driver_errors
from clarinet.opencl.programs import has_exact_division

logger = logging.getLogger(__name__)

_PROBED = "dot_product", "sub_groups", "has_tensor_cores", "has_warpgroups", "has_grid_barrier"


class Hardware:
    """One device of one driver."""

    def __init__(
        self,
        device: cl.Device,
        queue: cl.CommandQueue | None = None,
        calling_thread: cl.Device | None = None,
    ) -> None:
        self._device, self._queue, self._calling_thread = device, queue, calling_thread
        self.name: str = device.name.strip()
        self.driver = f"{device.platform.name.strip()} {device.driver_version.strip()}"
        self.memory: int = device.global_mem_size
        is_gpu, is_cpu = device.type & cl.device_type.GPU, device.type & cl.device_type.CPU
        self.kind = "cpu" if is_cpu else "gpu" if is_gpu else "accelerator"
        self._is_embedded = driver_environment.is_embedded(device)
        self._is_llvmpipe = "llvmpipe" in self.name
        self._is_emulation = self._is_llvmpipe or "FPGA Emulation" in self.name
        self._context: Context | None = None
        self._lock, self._is_checked = threading.Lock(), False

    @property
    def versions(self) -> str:
        device = self._device
        return f"{device.platform.version}; {device.version}; {device.opencl_c_version}"

    @property
    def extensions(self) -> list[str]:
        return self._device.extensions.split()

    def rank(self) -> tuple[bool, int, bool, bool, int]:
        """Lower is better: discrete GPUs, other GPUs, CPUs with our old PoCL last, emulations."""
        device = self._device
        return (
            self._is_emulation,
            ("gpu", "accelerator", "cpu").index(self.kind),
            self._is_embedded,
            bool(device.host_unified_memory),
            -self._compute_units * device.max_clock_frequency,
        )

    @property
    def is_untimed_gpu(self) -> bool:
        """Whether its family's profile is only a guess. An emulation is not worth a better one."""
        return self.kind != "cpu" and not self._is_emulation and not is_timed(self._description)

    @property
    def _description(self) -> str:
        # Qualcomm's driver has the model's number only in its version.
        return f"{self._device.vendor} {self.name} {self._device.version}"

    @property
    def _gpu_family(self) -> Profile:
        is_dedicated = self._device.local_mem_type == cl.device_local_mem_type.LOCAL
        return gpu_family(self._description, has_local_memory=is_dedicated)

    @property
    def _compute_units(self) -> int:
        reported: int = self._device.max_compute_units
        if self.kind != "gpu":
            return reported
        is_mesa = "rusticl" in self.driver
        per_unit = reported_per_compute_unit(self._gpu_family, self.name, is_mesa=is_mesa)
        return max(1, round(reported / per_unit))

    @property
    def _max_image_extent(self) -> int:
        device = self._device
        return device.image_support and min(device.image2d_max_width, device.image2d_max_height)

    @functools.cached_property
    def profile(self) -> Profile:
        device = self._device
        widest_group = min(device.max_work_group_size, device.max_work_item_sizes[0])
        if self._is_llvmpipe:
            family, widest_group = SOFTWARE_GPU, min(widest_group, SOFTWARE_GPU.group_size)
        elif self.kind == "cpu":
            width, is_pocl = device.native_vector_width_float, "PoCL" in device.platform.version
            family = replace(
                cpu_family(width, platform.machine()),
                inline_builtins=is_pocl,
                needs_aligned_halves=is_pocl,
                has_avx512=is_pocl and width == 16 and platform.machine() == "x86_64",
                aborts_on_assembly=bool(re.search(r"PoCL [456]\.", device.platform.version)),
                reads_in_place=is_pocl,
                has_persistent_kernel=is_pocl and os.name == "posix",
            )
        else:
            family = self._gpu_family
        extensions = self.extensions
        return replace(
            family,
            compute_units=self._compute_units,
            max_group_size=1 << widest_group.bit_length() - 1,
            local_memory=device.local_mem_size,
            max_allocation=device.max_mem_alloc_size,
            max_image_extent=self._max_image_extent,
            has_float64="cl_khr_fp64" in extensions,
            has_exact_division=has_exact_division(device),
            has_command_buffers=has_command_buffers(device),
            has_half_arithmetic="cl_khr_fp16" in extensions,
            has_int64=device.profile == "FULL_PROFILE" or "cles_khr_int64" in extensions,
        )

    @functools.cached_property
    def dot_product(self) -> DotProduct:
        return probes.best_dot_product(self.open(), self.profile)

    @functools.cached_property
    def sub_groups(self) -> SubGroups | None:
        return probes.best_sub_groups(self.open(), self.profile)

    @functools.cached_property
    def has_tensor_cores(self) -> bool:
        return self.kind == "gpu" and probes.has_tensor_cores(self.open())

    @functools.cached_property
    def has_warpgroups(self) -> bool:
        return self.kind == "gpu" and probes.has_warpgroups(self.open())

    @functools.cached_property
    def has_grid_barrier(self) -> bool:
        return self.kind == "gpu" and probes.has_grid_barrier(self.open())

    @property
    def findings(self) -> dict[str, str]:
        """Of the probes that have been run. Devices of one name may differ in them."""
        return {name: self._finding(name) for name in _PROBED if name in vars(self)}

    def confirms(self, findings: Mapping[str, str]) -> bool:
        return all(name in _PROBED and self._finding(name) == x for name, x in findings.items())

    def _finding(self, probe: str) -> str:
        return repr(getattr(self, probe))

    def computes_on(self, queue: cl.CommandQueue) -> bool:
        return self._context is not None and self._context.queue.native == queue

    def open(self, *, may_defer_check: bool = False) -> Context:
        """The device's context. Raises `DeviceError` if it cannot run a trivial kernel.

        On PoCL, where that would hold up the tracing, finding out may be left to `check`.
        """
        forks.check()
        with self._lock:
            if self._context is None:
                context = self._new_context()
                if not (may_defer_check and context.programs.start_compiler()):
                    self._check(context)
                self._context = context
            return self._context

    def check(self) -> None:
        """Raises `DeviceError` if it cannot run a trivial kernel."""
        context = self.open()
        if not self._is_checked:
            self._check(context)

    def _new_context(self) -> Context:
        if self._is_embedded and not shutil.which("ld"):  # PoCL would end the process.
            raise DeviceError(f"{self.name} needs the linker `ld`; install the package binutils")
        with self._blamed(), driver_errors("open it"):
            return Context(self._device, self._queue, self._calling_thread)

    @contextlib.contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except DeviceError as error:
            raise DeviceError(f"{self.name} cannot run a trivial kernel: {error}") from error

    def _check(self, context: Context) -> None:
        with self._blamed():
            is_right = probes.runs_kernels(context)
        if not is_right:
            raise DeviceError(f"{self.name} gives a wrong result for a trivial kernel")
        if self._is_llvmpipe and probes.cuts_loops_short(context):
            logger.warning(
                "%s ends a work-item's loops after 65,535 rounds in all, so a large layer can "
                "come out wrong. It is fit for tests only",
                self.name,
            )
        self._is_checked = True


_discovery_lock = threading.Lock()


def discover() -> list[Hardware]:
    """Every driver's devices, the most promising first."""
    forks.check()
    with _discovery_lock:
        return _discover()


def advice_without_devices() -> str:
    if platform.system() == "Darwin":
        return (
            "On macOS, pyopencl from PyPI sees only Apple's own driver, which a virtual machine "
            "may lack. To use PoCL, install both pyopencl and pocl from conda-forge."
        )
    return (
        "Install your GPU's OpenCL driver, or PoCL for the CPU (Debian: pocl-opencl-icd). "
        "Mesa's Rusticl shows no device unless RUSTICL_ENABLE names its driver, and Mali needs the "
        "vendor's library with an .icd file in /etc/OpenCL/vendors that names it."
    )


@functools.cache
def _discover() -> list[Hardware]:
    forks.watch()
    found = []
    # An error is how the loader says that there is no driver, and a driver that it has no device.
    with driver_environment.starting(), contextlib.suppress(cl.Error):
        added = calling_thread.add_device()
        for driver in cl.get_platforms():
            with contextlib.suppress(cl.Error):
                devices = driver.get_devices()
                for device in devices:
                    cpu_model.name_unknown_model(device)
                ours = next((x for x in devices if x.int_ptr == added), None)
                found += [Hardware(x, calling_thread=ours) for x in devices if x is not ours]
    return sorted(found, key=Hardware.rank)
