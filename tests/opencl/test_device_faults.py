"""A driver that runs out of memory, or refuses to build or to launch a kernel."""

import gc

import numpy as np
import pyopencl as cl
import pytest
from support.arrays import Random, assert_close
from support.commands import run_command
from support.harness import Case, check_cases, hardware
from support.onnx_models import run_onnxruntime, small_cnn

import clarinet
from clarinet import DeviceError, Session, nn
from clarinet.kernels.targets.simplifications import SIMPLIFICATIONS
from clarinet.opencl import KernelRefusedError, launches, programs
from clarinet.runtime.planner import Planner
from clarinet.tools import self_test

MIB = 1 << 20
X = Random()(1, 3, 8, 8)
(EXPECTED,) = run_onnxruntime(small_cnn(), {"x": X})


def refuse_launches(monkeypatch, status, is_refused):
    enqueue = launches.native_enqueue()

    def picky(*arguments):
        return status if is_refused(arguments[5]._obj.value) else enqueue(*arguments)

    monkeypatch.setattr(launches, "native_enqueue", lambda: picky)


def test_a_tensor_beyond_the_largest_buffer(monkeypatch):
    monkeypatch.setattr(hardware().open().memory, "largest_buffer", 4 * MIB)
    session, large = Session(lambda x: x + 1), np.zeros(MIB + 1, np.float32)
    for action in (session, clarinet.to_device, lambda x: clarinet.SharedArray(x.shape, x.dtype)):
        with pytest.raises(DeviceError, match=r"needs 4,194,308 bytes.*at most 4,194,304"):
            action(large)
    assert session(large[1:]).min() == 1


def test_memory_that_is_the_hosts_is_not_overdrawn(monkeypatch):
    memory, block = hardware().open().memory, np.zeros(MIB, np.float32)
    session = Session(lambda x: x + 1)
    gc.collect()
    for pool in memory._live_pools():
        pool.free_unused()
    monkeypatch.setattr(memory, "size", memory.in_use + 19 * MIB)
    monkeypatch.setattr(memory, "_is_the_hosts", True)
    held = [clarinet.to_device(block)]
    held += [session(held[0]) for _ in range(3)]
    for action in (lambda: session(held[0]), lambda: clarinet.to_device(block)):
        with pytest.raises(DeviceError, match=f"4,194,304 more bytes.* of the {memory.size:,}"):
            action()
    del held[1:]  # They go back to the session's pool, which has to give them up.
    assert clarinet.to_device(np.tile(block, 3)).shape == (3 * MIB,)
    assert session(block).min() == 1


def test_a_driver_that_finds_out_at_the_launch(monkeypatch, caplog):
    statuses = [True]
    refuse_launches(
        monkeypatch,
        cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE,
        lambda _: statuses and statuses.pop(),
    )
    session = Session(small_cnn())
    message = r"out of memory: Clarinet holds [\d,]+ of the [\d,]+ bytes"
    with pytest.raises(DeviceError, match=message):
        session(X)
    assert_close(session(X), EXPECTED)
    assert "slower kernels" not in caplog.text


def test_the_hosts_memory_runs_out(monkeypatch):
    def fail(*_):
        raise MemoryError("Unable to allocate 9 TiB")

    monkeypatch.setattr(Planner, "plan", fail)
    with pytest.raises(DeviceError, match=r"too little memory.*9 TiB"):
        Session(small_cnn())


@pytest.mark.parametrize("failures", [1, len(SIMPLIFICATIONS) - 1])
def test_kernels_that_do_not_build_give_way(failures, monkeypatch, caplog, tmp_path, may_simplify):
    hardware().check()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))  # pyopencl saves the source there.
    require, left = programs.Programs.require, [True] * failures

    def spoiled(self, sources, prelude=""):
        return require(self, {"spoiled": "no C"} if left and left.pop() else sources, prelude)

    monkeypatch.setattr(programs.Programs, "require", spoiled)
    assert_close(Session(small_cnn())(X), EXPECTED)
    assert caplog.text.count("Trying slower kernels") == failures


def test_simpler_kernels_fail_a_test_that_did_not_ask_for_them(monkeypatch, tmp_path):
    hardware().check()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    require = programs.Programs.require

    def spoiled(self, sources, prelude=""):
        has_barrier = any("barrier(" in source for source in sources.values())
        return require(self, {"spoiled": "no C"} if has_barrier else sources, prelude)

    monkeypatch.setattr(programs.Programs, "require", spoiled)
    with pytest.raises(pytest.fail.Exception, match="a kernel was refused"):
        check_cases([Case("softmax", nn.softmax, [Random()(3, 500)])], "desktop")


def test_a_program_that_lacks_its_kernel_is_refused():
    with pytest.raises(KernelRefusedError, match="without its absent"):
        hardware().open().for_trials().programs.require({"absent": "kernel void other(int x) {}"})


def test_kernels_that_do_not_launch_give_way(monkeypatch, caplog, may_simplify):
    refusals = []

    def is_refused(group_size):
        refusals.append(group_size > 1 or not refusals)
        return refusals[-1]

    refuse_launches(monkeypatch, cl.status_code.OUT_OF_RESOURCES, is_refused)
    session = Session(small_cnn())
    assert_close(session(X), EXPECTED)
    assert "in groups of one work-item" in caplog.text
    refusals[1:] = []
    assert_close(session(X), EXPECTED)
    assert not any(refusals[1:])


def test_when_no_kernel_launches(monkeypatch, may_simplify):
    refuse_launches(monkeypatch, cl.status_code.OUT_OF_RESOURCES, lambda _: True)
    with pytest.raises(DeviceError, match="failed to launch a kernel: OUT_OF_RESOURCES"):
        Session(lambda x: x + 1)(X)


def test_the_self_test_sees_wrong_results_and_errors(monkeypatch):
    check, device = self_test.CHECKS[-1], clarinet.to_device(X).device
    assert self_test.run_check(check, device).passed
    with monkeypatch.context() as patch:
        patch.setattr(launches.Batch, "enqueue", lambda _: None)
        assert not self_test.run_check(check._replace(shapes=[(9,)]), device).passed
    outcome = self_test.run_check(check._replace(function=lambda x: nn.matmul(x, x[1:])), device)
    assert not outcome.passed
    assert outcome.remark.startswith("ModelError")


@pytest.mark.sweep
def test_the_self_tests_report():
    report = run_command("devices", "--check")
    assert hardware().driver in report
    assert report.count(" ok ") == len(self_test.CHECKS)
