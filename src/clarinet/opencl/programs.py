"""Building kernels, each at most once for a driver."""

import contextlib
import ctypes
import functools
import logging
import threading
import time
import weakref
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import pyopencl as cl

from clarinet.errors import DeviceError
from clarinet.kernels.codegen.signature import kernels_in
from clarinet.kernels.targets.languages import language_of
from clarinet.opencl.build_plan import may_build_ahead, may_use_other_processes, shares
from clarinet.opencl.cache import BinaryCache
from clarinet.opencl.faults import KernelRefusedError, driver_errors, failure
from clarinet.opencl.internals import build_quietly, native_program_info
from clarinet.opencl.reloading import for_hopper, needs_reloading

if TYPE_CHECKING:
    from clarinet.opencl.build_client import BuildClient

logger = logging.getLogger(__name__)

Program: TypeAlias = cl.Program

MOST_UNUSED = 32
"""Programs that stay in memory though nothing holds them. The others come back from the disk."""
# Without -w, PoCL's compiler prints its count of warnings on the user's terminal.
_BUILD_OPTIONS = "-cl-std=CL1.2 -w"


def has_exact_division(device: cl.Device) -> bool:
    return bool(device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT)


def _joined(prelude: str, sources: Mapping[str, str]) -> str:
    return "\n".join([prelude, *sources.values()])


class _DeferredReleases:
    """Keeps the programs that are dropped during a build until it ends.

    To release one, PoCL waits for its compiler, and pyopencl holds the GIL meanwhile.
    """

    def __init__(self) -> None:
        self._builds: dict[int, list[Program]] = {}

    def watch(self, program: Program) -> None:
        second_handle = cl.Program.from_int_ptr(program.int_ptr)
        weakref.finalize(program, self._defer, second_handle).atexit = False

    @contextlib.contextmanager
    def during_build(self) -> Iterator[None]:
        self._builds[thread := threading.get_ident()] = []
        try:
            yield
        finally:
            del self._builds[thread]

    def _defer(self, program: Program) -> None:
        for kept in list(self._builds.values()):
            kept.append(program)


_releases = _DeferredReleases()


class Programs:
    """Finds kernels by name: in memory, then on disk, and failing that by building them."""

    def __init__(self, context: cl.Context, device: cl.Device, *, is_cached: bool = True) -> None:
        self._context, self._device, self._is_cached = context, device, is_cached
        self._options = _BUILD_OPTIONS
        # Quantizing divides, and the last bit of a quotient can decide an integer.
        if has_exact_division(device):
            self._options += " -cl-fp32-correctly-rounded-divide-sqrt"
        self._by_kernel: weakref.WeakValueDictionary[str, Program] = weakref.WeakValueDictionary()
        self._recent: deque[Program] = deque(maxlen=MOST_UNUSED)
        self._probes: dict[str, set[Program]] = {}
        self._ahead: set[str] = set()
        self.is_starting_cold = False
        """Whether the compiler was started for an empty cache, and has been given nothing ahead."""
        # Two locks, so that what is in memory or on disk need not wait for a build.
        self._loading, self._building = threading.Lock(), threading.Lock()

    def __getitem__(self, kernel: str) -> Program:
        return self._by_kernel[kernel]

    def require(
        self, sources: Mapping[str, str], prelude: str = "", *, is_probe: bool = False
    ) -> set[Program]:
        """Make these kernels available while the result is held. A name has one source only."""
        cache = BinaryCache(self.identity) if self._is_cached else None
        found = self._find(sources, cache)
        if len(found) < len(sources):
            with self._building, _releases.during_build():
                # Another thread may have built some of them meanwhile.
                found |= self._find([name for name in sources if name not in found], None)
                if missing := {name: x for name, x in sources.items() if name not in found}:
                    # What is not kept is the tuner's, which shows its own progress.
                    found |= self._build(missing, prelude, cache, bool(cache) and not is_probe)
        return set(found.values())

    def start_compiler(self) -> bool:
        """Whether another process builds the kernels. If none is cached, it gets ready now."""
        if not may_use_other_processes(self._device):
            return False
        if BinaryCache(self.identity).is_empty and self._client:
            self._client.start()
            self.is_starting_cold = True
        return True

    def build_ahead(self, name: str, source: str) -> None:
        """Has the compiler start on a kernel that needs no prelude, while this process goes on."""
        self.is_starting_cold = False
        if self._client and may_build_ahead(self._device):
            self._ahead.add(name)
            self._client.build_ahead((source, self._options_for(source)))

    def free_compiler(self) -> None:
        """Ends the process that has built kernels, which would otherwise wait a while for more."""
        if client := vars(self).get("_client"):
            client.dismiss()

    def require_probe(self, name: str, source: str) -> None:
        """The same for a kernel that asks about the device, and is kept for good."""
        self._probes[name] = self.require({name: source}, is_probe=True)

    def try_to_build(self, sources: Mapping[str, str]) -> None:
        """Ahead of the calls that need these kernels, which will tell of any fault."""
        with contextlib.suppress(DeviceError):
            self.require(sources, is_probe=True)

    def binaries(self, kernels: Iterable[str]) -> dict[bytes, list[str]]:
        """The programs that have these kernels and the probes, each with those that it has."""
        cache = BinaryCache(self.identity)
        found: dict[bytes, list[str]] = {}
        for name in [*self._probes, *kernels]:
            found.setdefault(cache.load(name) or self._binary_of(self[name]), []).append(name)
        return found

    def _find(self, kernels: Iterable[str], cache: BinaryCache | None) -> dict[str, Program]:
        found = {}
        for name in kernels:
            if program := self._by_kernel.get(name) or (cache and self._load(name, cache)):
                found[name] = program
        return found

    def _load(self, kernel: str, cache: BinaryCache) -> Program | None:
        with self._loading:
            if (program := self._by_kernel.get(kernel)) or not (binary := cache.load(kernel)):
                return program
            try:
                self._publish(program := self._built(binary, [kernel]))
            except KernelRefusedError as error:
                logger.debug("The driver refused a cached binary: %s", error)
            return program

    def _build(
        self, sources: Mapping[str, str], prelude: str, cache: BinaryCache | None, is_shown: bool
    ) -> dict[str, Program]:
        count, start = sum(map(kernels_in, sources.values())), time.perf_counter()
        kernels = f"{count} kernel{'s' * (count != 1)}"

        def report(level: int, done: int, message: str) -> None:
            details = {"activity": "Building", "step": message, "progress": (done, 2)}
            logger.log(
                level if is_shown else logging.DEBUG,
                "%s",
                message,
                extra=details if is_shown else {},
            )

        report(logging.INFO, 0, f"Building {kernels} for {self._device.name.strip()}")
        if not (programs := self._built_elsewhere(sources, prelude, cache)):
            # One program for all, since each build has a high fixed cost.
            programs = [program := self._built(_joined(prelude, sources), sources)]
            # Before it is published: PoCL locks a program while it makes the binary, and a thread
            # that made a kernel of it would wait for that lock with the GIL in hand.
            if cache:
                report(logging.DEBUG, 1, f"Making the machine code of {kernels}")
                cache.try_to_store(sources, self._binary_of(program))
        report(logging.INFO, 2, f"Built {kernels} in {time.perf_counter() - start:.1f} s")
        with self._loading:
            for program in programs:
                self._publish(program)
            # One that was loaded meanwhile may have some of them too, and came first.
            return self._find(sources, None)

    @functools.cached_property
    def _client(self) -> "BuildClient | None":
        from clarinet.opencl.build_client import client_for  # A warm start has no use for it.

        return client_for(self._device) if may_use_other_processes(self._device) else None

    def _built_elsewhere(
        self, sources: Mapping[str, str], prelude: str, cache: BinaryCache | None
    ) -> list[Program]:
        """A program from each of several processes, or none if this one has to build them.

        It has to if one is refused, too, and so learns the reason.
        """
        if self._client is None:
            return []
        ahead = [name for name in sources if name in self._ahead]
        others = {name: x for name, x in sources.items() if name not in ahead}
        parts = shares(others, self._device) if others else []
        codes = [*(_joined(prelude, x) for x in parts), *(sources[name] for name in ahead)]
        parts += [{name: sources[name]} for name in ahead]
        if not (binaries := self._client.build([(x, self._options_for(x)) for x in codes])):
            return []
        programs = list(map(self._built, binaries, parts))
        if cache:
            for kernels, binary in zip(parts, binaries, strict=True):
                cache.try_to_store(kernels, binary)
        return programs

    def _options_for(self, code: str | bytes) -> str:
        if isinstance(code, bytes):
            return self._options
        return self._options.replace("CL1.2", language_of(code))

    def _built(self, code: str | bytes, wanted: Iterable[str]) -> Program:
        options = self._options_for(code)
        if isinstance(code, bytes) and needs_reloading(code):
            code = for_hopper(code)
        with driver_errors("build kernels", is_of_kernel=True):
            program = build_quietly(self._context, self._device, code, options)
            if needs_reloading(code):
                return self._built(self._binary_of(program), wanted)
            names = program.kernel_names.split(";")
        if lost := [name for name in wanted if name not in names]:
            raise KernelRefusedError(f"the OpenCL driver built a program without its {lost[0]}")
        return program

    def _publish(self, program: Program) -> None:
        for name in program.kernel_names.split(";"):
            self._by_kernel.setdefault(name, program)
        _releases.watch(program)
        self._recent.append(program)

    def _binary_of(self, program: Program) -> bytes:
        """PoCL generates its machine code only now, for seconds, so the GIL is released."""
        index = program.devices.index(self._device)
        if (query := native_program_info()) is None:
            return program.binaries[index]

        def fill(answer: ctypes.Array[Any], question: int) -> None:
            if status := query(program.int_ptr, question, ctypes.sizeof(answer), answer, None):
                cause = cl.status_code.to_string(status, "error %d")  # type: ignore[operator]
                raise failure("build kernels", status, cause, is_of_kernel=True)

        sizes = (ctypes.c_size_t * program.num_devices)()
        fill(sizes, cl.program_info.BINARY_SIZES)
        binaries = [ctypes.create_string_buffer(size) for size in sizes]
        addresses = (ctypes.c_void_p * len(sizes))(*map(ctypes.addressof, binaries))
        fill(addresses, cl.program_info.BINARIES)
        return binaries[index].raw

    @property
    def identity(self) -> str:
        """What a binary depends on. It has every version, since any may be a vague "2.1"."""
        device, platform = self._device, self._device.platform
        versions = (platform.version, device.version, device.driver_version)
        return repr((platform.name, device.vendor, device.name, versions, self._options))
