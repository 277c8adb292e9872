"""Building kernels, each at most once for a driver."""

import logging
import threading
import warnings
from collections.abc import Iterable, Mapping

import pyopencl as cl

from clarinet.opencl.cache import BinaryCache

logger = logging.getLogger(__name__)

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
        self._by_kernel: dict[str, cl.Program] = {}
        self._lock = threading.Lock()

    def __getitem__(self, kernel: str) -> cl.Program:
        return self._by_kernel[kernel]

    def require(self, sources: Mapping[str, str], prelude: str = "") -> None:
        """Make these kernels available. A name must stand for one source only."""
        cache = BinaryCache(self.identity) if self._is_cached else None
        with self._lock:
            for name in sources:
                if cache and name not in self._by_kernel and (binary := cache.load(name)):
                    self._load(binary)
            missing = [name for name in sources if name not in self._by_kernel]
            if missing:
                # One program for all, since each build has a high fixed cost.
                level, device = logging.INFO if cache else logging.DEBUG, self._device.name.strip()
                count = f"{len(missing)} " if len(missing) > 1 else ""  # A relay holds many.
                logger.log(level, "Building %skernels for %s", count, device)
                source = "\n".join([prelude, *(sources[name] for name in missing)])
                program = cl.Program(self._context, source)
                self._build(program)
                if cache:
                    cache.try_to_store(missing, self._binary_of(program))

    def binaries(self, kernels: Iterable[str]) -> dict[bytes, list[str]]:
        """The programs that have these kernels and the probes, each with those that it has."""
        cache = BinaryCache(self.identity)
        found: dict[bytes, list[str]] = {}
        probes = [name for name in self._by_kernel if name.startswith("probe_")]
        for name in [*probes, *kernels]:
            found.setdefault(cache.load(name) or self._binary_of(self[name]), []).append(name)
        return found

    def _binary_of(self, program: cl.Program) -> bytes:
        binary: bytes = program.binaries[program.devices.index(self._device)]
        return binary

    def _load(self, binary: bytes) -> None:
        try:
            self._build(cl.Program(self._context, [self._device], [binary]))
        except cl.Error as error:
            logger.debug("The driver refused a cached binary: %s", error)

    def _build(self, program: cl.Program) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", cl.CompilerWarning)  # Any build log gives one.
            # False turns off pyopencl's own cache, though its annotation does not say so.
            program.build(self._options, [self._device], cache_dir=False)  # type: ignore[arg-type]
        for name in program.kernel_names.split(";"):
            self._by_kernel.setdefault(name, program)

    @property
    def identity(self) -> str:
        """What a binary depends on. It has every version, since any may be a vague "2.1"."""
        device, platform = self._device, self._device.platform
        versions = (platform.version, device.version, device.driver_version)
        return repr((platform.name, device.vendor, device.name, versions, self._options))
