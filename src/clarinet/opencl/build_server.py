"""A process that builds programs with PoCL, which can only build one at a time in each process.

`build_client.py` runs this file as a script. It imports next to nothing, so that it starts at once.
Each request is a list of programs, and its answer has their binaries. The server builds the first
itself and forks for the others, which so inherit the driver's parsed library. A request may also
only start on programs that a later one will ask for, and then has no answer.
"""

import ctypes
import marshal
import os
import signal
import sys
from ctypes import byref, c_char_p, c_size_t, c_uint, c_uint64, c_void_p

IDLE_SECONDS = 10
"""After so long without a request it ends, which gives the compiler's memory back."""

_PLATFORM_VERSION, _DEVICE_NAME, _CPU = 0x0901, 0x102B, 2
_BINARY_SIZES, _BINARIES = 0x1165, 0x1166


class _Driver:
    def __init__(self, loader: str, version: str, device_name: str, *renaming: str) -> None:
        self._cl = cl = ctypes.CDLL(loader)
        cl.clCreateContext.restype = cl.clCreateProgramWithSource.restype = c_void_p
        (self._device,) = (
            device
            for platform in self._listed("clGetPlatformIDs")
            if self._text("clGetPlatformInfo", platform, _PLATFORM_VERSION) == version
            for device in self._listed("clGetDeviceIDs", platform, c_uint64(_CPU))
            if self._text("clGetDeviceInfo", device, _DEVICE_NAME) == device_name
        )
        if renaming:  # See cpu_model.py.
            offset, model = renaming
            name = c_void_p.from_address((self._device.value or 0) + int(offset))
            ctypes.CDLL(None).strcpy(name, model.encode())
        self._context = c_void_p(cl.clCreateContext(None, 1, byref(self._device), None, None, None))

    def load_library(self) -> None:
        """PoCL parses its built-in functions at the first build, which needs no header."""
        self.build("", "-D_OPENCL_H_")

    def build(self, source: str, options: str) -> bytes:
        """The binary, which is empty if the compiler refuses."""
        cl, text = self._cl, c_char_p(source.encode())
        program = c_void_p(cl.clCreateProgramWithSource(self._context, 1, byref(text), None, None))
        try:
            if cl.clBuildProgram(program, 0, None, options.encode(), None, None):
                return b""
            size, word = c_size_t(), c_size_t(ctypes.sizeof(c_void_p))
            self._call("clGetProgramInfo", program, _BINARY_SIZES, word, byref(size), None)
            binary = ctypes.create_string_buffer(size.value)
            address = c_void_p(ctypes.addressof(binary))
            self._call("clGetProgramInfo", program, _BINARIES, word, byref(address), None)
            return binary.raw
        finally:
            cl.clReleaseProgram(program)

    def _listed(self, function: str, *arguments: object) -> list[c_void_p]:
        handles, count = (c_void_p * 64)(), c_uint()
        self._call(function, *arguments, len(handles), handles, byref(count))
        return [c_void_p(x) for x in handles[: count.value]]

    def _text(self, function: str, *arguments: object) -> str:
        size = c_size_t()
        self._call(function, *arguments, c_size_t(0), None, byref(size))
        text = ctypes.create_string_buffer(size.value)
        self._call(function, *arguments, size, text, None)
        return text.value.decode(errors="replace")

    def _call(self, function: str, *arguments: object) -> None:
        if status := self._cl[function](*arguments):
            raise OSError(f"{function} failed with {status}")


def _build_in_a_fork(driver: _Driver, source: str, options: str) -> tuple[int, int]:
    """Its process, and the pipe for its answer. It needs none of the threads that it loses."""
    ours, theirs = os.pipe()
    if child := os.fork():
        os.close(theirs)
        return child, ours
    try:
        os.close(ours)
        os.close(0)  # Or the client would not notice if the server ended.
        with os.fdopen(theirs, "wb") as pipe:
            marshal.dump(driver.build(source, options), pipe)
    finally:
        os._exit(0)


class _Builds:
    def __init__(self, driver: _Driver) -> None:
        self._driver = driver
        self._forks: dict[tuple[str, str], tuple[int, int]] = {}

    def start(self, programs: list[tuple[str, str]]) -> None:
        for program in programs:
            if program not in self._forks:
                self._forks[program] = _build_in_a_fork(self._driver, *program)

    def finish(self, programs: list[tuple[str, str]]) -> list[bytes]:
        self.start(programs[1:])
        return [self._binary(program) for program in programs]

    def _binary(self, program: tuple[str, str]) -> bytes:
        if program not in self._forks:
            return self._driver.build(*program)
        child, descriptor = self._forks.pop(program)
        with os.fdopen(descriptor, "rb") as pipe:
            binary: bytes = marshal.load(pipe)
        os.waitpid(child, 0)
        return binary


def _serve(driver: _Driver) -> None:
    """Any fault ends the process, and the client then builds by itself."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    driver.load_library()
    builds = _Builds(driver)
    with open(0, "rb") as requests, open(0, "wb", closefd=False) as replies:
        signal.alarm(IDLE_SECONDS)
        while requests.peek(1):
            programs, is_ahead = marshal.load(requests)
            if is_ahead:
                builds.start(programs)
                continue
            signal.alarm(0)
            answers = builds.finish(programs)
            signal.alarm(IDLE_SECONDS)
            marshal.dump(answers, replies)
            replies.flush()


if __name__ == "__main__":
    _serve(_Driver(*sys.argv[1:]))
    os._exit(0)  # LLVM would take its time to free what it has.
