"""Building kernels in the program's own process, among other threads."""

import logging
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pyopencl as cl
import pytest
from support.harness import hardware
from support.programs import PATIENCE

from clarinet.opencl import KernelRefusedError, programs


def kernel(name):
    return {name: f"kernel void {name}(global int *x) {{ *x = 1; }}"}


@pytest.fixture
def new_programs(tmp_path, monkeypatch):
    """Makes `Programs` with nothing in memory, which share a cache that starts empty."""
    context = hardware().open()
    monkeypatch.setenv("CLARINET_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("CLARINET_BUILD_PROCESSES", "0")
    return lambda: programs.Programs(context._context, context._device)


def test_other_threads_run_while_the_driver_builds_and_generates_code(new_programs, monkeypatch):
    if "Portable Computing Language" not in new_programs().identity:
        pytest.skip("another driver may answer before a thread can wake")
    ticks, progress, done = [], [], threading.Event()

    def tick():
        while not done.wait(0.0005):
            ticks.append(None)

    def watched(function):
        def call(*arguments):
            before, result = len(ticks), function(*arguments)
            progress.append(len(ticks) - before)
            return result

        return call

    monkeypatch.setattr(programs, "build_quietly", watched(programs.build_quietly))
    monkeypatch.setattr(programs.Programs, "_binary_of", watched(programs.Programs._binary_of))
    usual = sys.getswitchinterval()
    sys.setswitchinterval(PATIENCE)  # Only a call that releases the GIL lets the other one in.
    with ThreadPoolExecutor() as pool:
        try:
            pool.submit(tick)
            new_programs().require(kernel(f"new_to_the_driver_{uuid.uuid4().hex}"))
        finally:
            done.set()
            sys.setswitchinterval(usual)
    assert [x > 0 for x in progress] == [True, True]


def test_pyopencl_gives_the_same_binary_without_the_native_call(new_programs, monkeypatch):
    (program,) = (found := new_programs()).require(kernel("a"))
    native = found._binary_of(program)
    monkeypatch.setattr(programs, "native_program_info", lambda: None)
    assert found._binary_of(program) == native != b""


def test_only_a_thread_that_needs_a_build_waits_for_one(new_programs, monkeypatch, caplog):
    new_programs().require(kernel("a"))
    (found := new_programs()).require(kernel("b"))
    started, may_finish, build = threading.Event(), threading.Event(), programs.build_quietly

    def slow(context, device, code, options):
        if isinstance(code, str):
            started.set()
            may_finish.wait(PATIENCE)
        return build(context, device, code, options)

    monkeypatch.setattr(programs, "build_quietly", slow)
    caplog.clear()
    with caplog.at_level(logging.INFO, "clarinet"), ThreadPoolExecutor(3) as pool:
        try:
            first, second = (pool.submit(found.require, kernel("c")) for _ in range(2))
            assert started.wait(PATIENCE)
            on_disk_and_in_memory = pool.submit(found.require, kernel("a") | kernel("b"))
            assert on_disk_and_in_memory.result(30) == {found["a"], found["b"]}
        finally:
            may_finish.set()
    assert first.result() == second.result() == {found["c"]}
    assert caplog.text.count("Building") == 1


def test_a_program_that_is_dropped_during_a_build_is_released_after_it(new_programs, monkeypatch):
    held = new_programs().require(kernel("a"))
    witness = cl.Program.from_int_ptr(next(iter(held)).int_ptr)
    counts, build = [], programs.build_quietly

    def dropping(*arguments):
        held.clear()
        counts.append(witness.reference_count)
        return build(*arguments)

    monkeypatch.setattr(programs, "build_quietly", dropping)
    new_programs().require(kernel("b"))
    assert [*counts, witness.reference_count] == [2, 1]


def test_a_refused_binary_is_built_again(new_programs):
    found = new_programs()
    programs.BinaryCache(found.identity).store(["a"], b"no driver's binary" * 10)
    assert found.require(kernel("a")) == {found["a"]}


def test_a_failed_build_gives_the_compilers_reason(new_programs):
    with pytest.raises(KernelRefusedError, match="misspelt"):
        new_programs().require({"a": "kernel void a(global int *x) { *x = misspelt; }"})
