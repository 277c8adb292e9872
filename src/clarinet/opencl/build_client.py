"""Having PoCL's programs built in other processes, by `build_server.py`.

They use all cores, work while this process traces, can be interrupted, and end with their memory.
"""

import atexit
import contextlib
import ctypes
import functools
import logging
import marshal
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

import pyopencl as cl

from clarinet.opencl import cpu_model, driver_environment, forks, shared_objects
from clarinet.opencl.builtin_declarations import with_fewer_declarations

logger = logging.getLogger(__name__)


class _Server:
    def __init__(self, device: cl.Device) -> None:
        platform = device.platform
        # A platform starts with the address of its driver's dispatch table.
        driver = shared_objects.path_of(ctypes.c_void_p.from_address(platform.int_ptr).value or 0)
        function = ctypes.CDLL(cl._cl.__file__).clBuildProgram
        loader = shared_objects.path_of(ctypes.cast(function, ctypes.c_void_p).value or 0)
        if not (driver and loader):
            raise OSError("the driver's files are unknown")
        script = str(Path(__file__).with_name("build_server.py"))
        arguments = [loader, platform.version, device.name, *cpu_model.renaming(device)]
        self._socket, theirs = socket.socketpair()
        for end in self._socket, theirs:
            end.setblocking(True)  # Whatever the program's default timeout is.
        with theirs, contextlib.ExitStack() as on_failure:
            on_failure.callback(self._socket.close)
            self._process = subprocess.Popen(
                [sys.executable, "-S", "-P", script, *arguments],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=driver_environment.at_start() | {"OCL_ICD_VENDORS": driver},
                process_group=0,  # Ctrl-C is for the program, which may want to go on.
            )
            on_failure.pop_all()
        self._replies = self._socket.makefile("rb")

    def request(self, programs: list[tuple[str, str]], *, is_ahead: bool) -> None:
        self._socket.sendall(marshal.dumps((programs, is_ahead)), socket.MSG_NOSIGNAL)

    def build(self, programs: list[tuple[str, str]]) -> list[bytes]:
        self.request(programs, is_ahead=False)
        return marshal.load(self._replies)  # type: ignore[no-any-return]

    def kill(self) -> None:
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def stop(self) -> None:
        self.kill()
        self._replies.close()
        self._socket.close()


class BuildClient:
    """Starts a server whenever there is none."""

    def __init__(self, device: cl.Device) -> None:
        self._device, self._lock = device, threading.Lock()
        self._server: _Server | None = None
        self._is_broken = False
        atexit.register(self._stop_at_exit, os.getpid())

    def start(self) -> None:
        """Has one get ready for work that is likely to come."""
        with self._unless_busy() as is_idle, contextlib.suppress(OSError):
            if is_idle and not self._is_broken:
                self._running()

    def build_ahead(self, program: tuple[str, str]) -> None:
        """Has a server that is idle start on what `build` is likely to be asked for."""
        with self._unless_busy() as is_idle:
            if is_idle and self._server:
                try:
                    self._running().request([self._trimmed(program)], is_ahead=True)
                except BaseException as error:
                    self._stop()  # It may have got a part of the request.
                    if not isinstance(error, OSError):
                        raise

    def build(self, programs: list[tuple[str, str]]) -> list[bytes]:
        """A binary for each source and its options, or none if any cannot be built here."""
        programs = list(map(self._trimmed, programs))
        with self._lock:
            # The first server may have ended, for want of work.
            for _ in range(0 if self._is_broken else 1 + bool(self._server)):
                try:
                    binaries = self._running().build(programs)
                except (OSError, EOFError, ValueError) as error:
                    logger.debug("The process that builds kernels has ended: %r", error)
                    self._stop()
                except BaseException:
                    self._stop()
                    raise
                else:
                    return binaries if all(binaries) else []
            self._is_broken = True
            return []

    def dismiss(self) -> None:
        with self._unless_busy() as is_idle:
            if is_idle:
                self._stop()

    def _trimmed(self, program: tuple[str, str]) -> tuple[str, str]:
        is_known = driver_environment.is_embedded(self._device)
        return with_fewer_declarations(*program) if is_known else program

    @contextlib.contextmanager
    def _unless_busy(self) -> Iterator[bool]:
        is_idle = self._lock.acquire(blocking=False)
        try:
            yield is_idle
        finally:
            if is_idle:
                self._lock.release()

    def _running(self) -> _Server:
        forks.check()
        self._server = self._server or _Server(self._device)
        return self._server

    def _stop(self) -> None:
        server, self._server = self._server, None
        if server:
            server.stop()

    def _stop_at_exit(self, owner: int) -> None:
        if os.getpid() == owner:  # And not a forked child.
            self._is_broken = True
            if self._server:  # A daemon thread may still be waiting for its answer.
                self._server.kill()
            self.dismiss()


@functools.cache
def client_for(device: cl.Device) -> BuildClient:
    return BuildClient(device)
