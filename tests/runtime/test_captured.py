"""Repeated small runs between host arrays, on the driver's workers and on the calling thread."""

import itertools
import math
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support.arrays import Random, assert_close
from support.harness import hardware
from support.onnx_models import small_cnn

import clarinet
from clarinet import InputError, Session
from clarinet.frontends.model import Model, TensorInfo
from clarinet.ir.reads import read_count
from clarinet.ir.state import Variable
from clarinet.opencl import calling_thread
from clarinet.runtime import captured, crews
from clarinet.runtime.crews import FastestOf, Way
from clarinet.runtime.plan import Plan

random = Random()


def difference(a, b):
    return {"difference": a - b, "sum": a + b}


@pytest.fixture(params=[0, 1, -1], ids=["workers", "together", "calling thread"])
def runs(request, monkeypatch):
    """The captured runs so far, which all take one way."""
    context, runs = hardware().open(), []
    if not hardware().profile.reads_in_place or not context.on_calling_thread:
        pytest.skip("only the embedded PoCL has all ways")
    monkeypatch.setattr(
        FastestOf, "__call__", lambda self, x: runs.append(self._ways[request.param].compute(x))
    )
    return runs


def test_the_device_of_the_calling_thread_is_opened_but_not_listed():
    if "3.0-rc2" not in hardware().versions:
        pytest.skip("only the embedded PoCL has it")
    assert hardware().open().on_calling_thread
    assert not any("basic" in x.name for x in clarinet.devices())


def test_each_worker_has_a_core_and_keeps_its_policy(runs):
    cores = os.sched_getaffinity(0)
    if hardware().profile.compute_units != len(cores):
        pytest.skip("with fewer workers than cores, they are left free")
    session, (a, b) = Session(difference), random(2, 4)
    for _ in range(3):
        session(a, b)
    threads = [int(x.name) for x in Path("/proc/self/task").iterdir()]
    assert {frozenset(os.sched_getaffinity(x)) for x in threads} >= {frozenset([x]) for x in cores}
    assert {os.sched_getscheduler(x) for x in threads} == {os.SCHED_OTHER}


def test_a_repeated_run_gives_the_same_bits_in_arrays_of_its_own(runs):
    frames = random(4, 1, 3, 8, 8)
    session = Session(small_cnn())
    expected = [session(clarinet.to_device(x)).numpy() for x in frames]
    np.testing.assert_array_equal([session(x) for x in frames], expected)
    assert len(runs) == 4


def test_shapes_types_names_and_layouts_may_change_between_runs(runs):
    session = Session(difference)
    for length, dtype in ((4, "f4"), (4, "i4"), (0, "f4"), (9, "f4"), (4, "f4")):
        for _ in range(3):
            a, b = (10 * random(2, 2 * length)).astype(dtype)[:, ::-2]
            assert_close(session(a, b)[0], a - b)
            assert_close(session.run(["sum", "difference"], {"b": b, "a": a})[0], a + b)
            first, second = session.run(["sum", "sum"], {"a": a, "b": b})
            assert not np.shares_memory(first, second)
    assert len(runs) >= 20
    session.close()
    with pytest.raises(InputError, match="closed"):
        session(a, b)


def test_an_input_that_decides_a_branch_is_looked_at_in_each_run(runs):
    session, x = Session(lambda x, n: x[: read_count(n)] * 2), random(9)
    for count in (4, 4, 4, 7, 7, 4, 4):
        np.testing.assert_array_equal(session(x, np.array(count, np.int32)), x[:count] * 2)
    assert len(runs) == 4


def test_large_results_stay_for_as_long_as_any_view_of_them(runs):
    session, a = Session(difference), random(captured.MOST_BYTES)
    kept = [session(a, a * i)[1][1:] for i in range(5)]
    for _ in range(3):
        session(a, a)
    for i, view in enumerate(kept):
        assert_close(view, (a + a * i)[1:])
    assert len(runs) == 7


def test_a_large_input_that_is_not_contiguous_takes_the_general_way(runs):
    session, a = Session(difference), random(captured.MOST_BYTES)
    for _ in range(3):
        assert_close(session(a, a[::-1])[1], a + a[::-1])
    assert not runs


def test_state_passes_between_captured_runs_and_others(runs, monkeypatch):
    total = Variable(np.zeros(3, np.float32))

    def step(given):
        total.write(total.read() * 0.5 + given["x"])
        return {"y": total.read()}, ()

    model = Model(step, [TensorInfo("x")], [], variables=[total])
    monkeypatch.setattr("clarinet.session.store.models.load_model", lambda *_: (model, None))
    session, expected = Session(""), 0
    for index, x in enumerate(random(12, 3)):
        if index == 7:
            session.reset()
            expected = 0
        y = session(clarinet.to_device(x)).numpy() if index % 3 == 2 else session(x)
        assert_close(y, expected := expected * 0.5 + x)
        y[:] = 0
    assert len(runs) == 7


def test_threads_mix_captured_runs_with_queued_ones(runs):
    session = Session(small_cnn())
    frames = random(4, 1, 3, 8, 8)

    def work(x, expected):
        for _ in range(50):
            queued = session(clarinet.to_device(x))
            np.testing.assert_array_equal([session(x), queued.numpy()], [expected] * 2)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, frames, [session(x) for x in frames]))
    assert len(runs) >= 200


def test_a_binary_that_the_calling_thread_refuses_is_offered_once(monkeypatch):
    if not hardware().open().on_calling_thread:
        pytest.skip("only the embedded PoCL has it")
    offered = []
    monkeypatch.setattr(crews, "_LONGEST_JOINED", math.inf)
    monkeypatch.setattr(crews, "_LONGEST_ALONE", math.inf)
    monkeypatch.setattr(calling_thread, "_id_of", lambda x: offered.append(x) or bytes(8))
    monkeypatch.setattr(hardware().open().on_calling_thread.programs, "_by_kernel", {})
    session = Session(difference)
    for a, b in random(20, 2, 4):
        assert_close(session(a, b)[0], a - b)
    assert len(offered) == 1


def test_a_run_that_is_interrupted_between_its_launches_spoils_no_other(runs, monkeypatch):
    session, (a, b), replay = Session(difference), random(2, 4), Plan.replay
    session(a, b)

    def interrupted(*arguments):
        replay(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Plan, "replay", interrupted)
        session(a, b)
    assert_close(session(b, a)[0], b - a)
    assert_close(session(clarinet.to_device(a), -b)[0].numpy(), a + b)


@pytest.mark.parametrize(
    ("microseconds", "counts"),
    [
        ((80, 60, 30), [7, 7, 986]),
        ((80, 60, 120), [7, 986, 7]),
        ((300, 400, 30), [993, 7, 0]),
        ((3000, 30, 30), [1000, 0, 0]),
    ],
)
def test_the_fastest_way_is_kept_and_a_long_run_tries_no_other(monkeypatch, microseconds, counts):
    taken = []
    clock = SimpleNamespace(perf_counter=lambda: sum(microseconds[x] for x in taken) * 1e-6)
    monkeypatch.setattr(crews, "time", clock)
    limits = enumerate([math.inf, 2e-3, 0.25e-3])
    compute = FastestOf([Way(lambda _, i=i: taken.append(i), limit) for i, limit in limits])
    for places in itertools.repeat({}, 1000):
        compute(places)
    assert np.bincount(taken, minlength=3).tolist() == counts


def test_an_interrupt_at_the_end_of_a_trial_spoils_no_later_run(monkeypatch):
    def interrupted(_):
        raise KeyboardInterrupt

    taken = []
    compute = FastestOf([Way(taken.append)])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(crews, "sorted", interrupted, raising=False)
        for places in itertools.repeat({}, 100):
            compute(places)
    taken.clear()
    for places in itertools.repeat({}, 100):
        compute(places)
    assert len(taken) == 100
