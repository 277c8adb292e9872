"""Building kernels, each at most once for a driver."""

import logging
import threading
import warnings
import weakref
from collections import deque
from collections.abc import Iterable, Mapping
from typing import TypeAlias

import pyopencl as cl

from clarinet.opencl.cache import BinaryCache
from clarinet.opencl.faults import KernelRefusedError, driver_errors

logger = logging.getLogger(__name__)

Program: TypeAlias = cl.Program

MOST_UNUSED = 32
"""Programs that stay in memory though nothing holds them. The others come back from the disk."""
# Without -w, PoCL's compiler prints its count of warnings on the user's terminal.
_BUILD_OPTIONS = "-cl-std=CL1.2 -w"


class Programs:
    """Finds kernels by name: in memory, then on disk, and failing that by building them."""

    def __init__(self, context: cl.Context, device: cl.Device, *, is_cached: bool = True) -> None:
        self._context, self._device, self._is_cached = context, device, is_cached
        self._options = _BUILD_OPTIONS
        # Quantizing divides, and the last bit of a quotient can decide an integer.
        if self._device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
            self._options += " -cl-fp32-correctly-rounded-divide-sqrt"
        self._by_kernel: weakref.WeakValueDictionary[str, Program] = weakref.WeakValueDictionary()
        self._recent: deque[Program] = deque(maxlen=MOST_UNUSED)
        self._probes: dict[str, set[Program]] = {}
        self._lock = threading.Lock()

    def __getitem__(self, kernel: str) -> Program:
        return self._by_kernel[kernel]

    def require(self, sources: Mapping[str, str], prelude: str = "") -> set[Program]:
        """Make these kernels available while the result is held. A name has one source only."""
        cache = BinaryCache(self.identity) if self._is_cached else None
        with self._lock:
            found = {name: x for name in sources if (x := self._find(name, cache))}
            programs = set(found.values())
            # One program for all, since each build has a high fixed cost.
            if missing := [name for name in sources if name not in found]:
                level, device = logging.INFO if cache else logging.DEBUG, self._device.name.strip()
                # A persistent kernel holds many.
                count = f"{len(missing)} " if len(missing) > 1 else ""
                logger.log(level, "Building %skernels for %s", count, device)
                source = "\n".join([prelude, *(sources[name] for name in missing)])
                programs.add(program := self._built(cl.Program(self._context, source), missing))
                if cache:
                    cache.try_to_store(missing, self._binary_of(program))
            return programs

    def require_probe(self, name: str, source: str) -> None:
        """The same for a kernel that asks about the device, and is kept for good."""
        self._probes[name] = self.require({name: source})

    def binaries(self, kernels: Iterable[str]) -> dict[bytes, list[str]]:
        """The programs that have these kernels and the probes, each with those that it has."""
        cache = BinaryCache(self.identity)
        found: dict[bytes, list[str]] = {}
        for name in [*self._probes, *kernels]:
            found.setdefault(cache.load(name) or self._binary_of(self[name]), []).append(name)
        return found

    def _binary_of(self, program: Program) -> bytes:
        binary: bytes = program.binaries[program.devices.index(self._device)]
        return binary

    def _find(self, kernel: str, cache: BinaryCache | None) -> Program | None:
        if (program := self._by_kernel.get(kernel)) or not (binary := cache and cache.load(kernel)):
            return program
        try:
            return self._built(cl.Program(self._context, [self._device], [binary]), [kernel])
        except (cl.Error, KernelRefusedError) as error:
            logger.debug("The driver refused a cached binary: %s", error)
            return None

    def _built(self, program: Program, wanted: Iterable[str]) -> Program:
        with driver_errors("build kernels", is_of_kernel=True), warnings.catch_warnings():
            warnings.simplefilter("ignore", cl.CompilerWarning)  # Any build log gives one.
            # False turns off pyopencl's own cache, though its annotation does not say so.
            program.build(self._options, [self._device], cache_dir=False)  # type: ignore[arg-type]
            names = program.kernel_names.split(";")
        if lost := [name for name in wanted if name not in names]:
            raise KernelRefusedError(f"the OpenCL driver built a program without its {lost[0]}")
        for name in names:
            self._by_kernel.setdefault(name, program)
        self._recent.append(program)
        return program

    @property
    def identity(self) -> str:
        """What a binary depends on. It has every version, since any may be a vague "2.1"."""
        device, platform = self._device, self._device.platform
        versions = (platform.version, device.version, device.driver_version)
        return repr((platform.name, device.vendor, device.name, versions, self._options))
