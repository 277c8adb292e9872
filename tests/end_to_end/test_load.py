"""Threads and long runs. The long ones are for `make soak`."""

import ctypes
import gc
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support.arrays import Random, assert_close
from support.harness import hardware
from support.onnx_models import run_onnxruntime, small_cnn

from clarinet import Session, nn, to_device
from clarinet.opencl import programs, staging

ANY_SIZE = small_cnn(("batch", 3, "height", "width"))
X = Random()(1, 3, 8, 8)
# The allocators' own unrest. A leak of 100 bytes a run, or of 10 KB a shape, is well above it.
SLACK = 4 << 20


def soak(*values):
    return pytest.param(*values, marks=pytest.mark.soak)


def memory():
    """The process's resident bytes, and those on the device."""
    gc.collect()
    hardware().open().queue.finish()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # glibc keeps what was freed.
        trim(0)
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    # Blocks for transfers are made whenever a GPU lags, up to a bound that has a test of its own.
    pinned = (staging.MOST_BLOCKS - hardware().open()._staging._room) * staging.BLOCK_BYTES
    return np.array([resident - pinned, hardware().open().memory.in_use])


def assert_flat(step, count, warm_up):
    """Caches fill during `warm_up` steps. The `count` after them must add nothing."""
    if not Path("/proc/self/statm").exists():
        pytest.skip("it reads the memory in use from /proc")
    for index in range(warm_up):
        step(index)
    before = memory()
    for index in range(warm_up, warm_up + count):
        step(index)
    growth = memory() - before
    print(f"After {count:,} steps: {growth[0]:+,} bytes resident, {growth[1]:+,} on the device")
    assert growth.max() < SLACK


def test_the_measure_sees_a_leak():
    for keep in (np.copy, to_device):
        kept = []
        with pytest.raises(AssertionError):
            assert_flat(lambda _: kept.append(keep(np.ones(1 << 17))), 50, 0)  # noqa: B023


@pytest.mark.parametrize("runs", [40, soak(2000)])
@pytest.mark.parametrize("is_shared", [True, False], ids=["one session", "a session each"])
def test_eight_threads_get_their_own_results(is_shared, runs):
    shared, start = Session(ANY_SIZE), threading.Barrier(8)

    def work(seed):
        inputs = [Random(seed)(1 + i, 3, 8 + seed % 3, 8) for i in range(2)]
        expected = [run_onnxruntime(ANY_SIZE, {"x": x})[0] for x in inputs]
        start.wait()
        session = shared if is_shared else Session(ANY_SIZE)
        for run in range(runs):
            x = inputs[run % 2]
            assert_close(np.asarray(session(to_device(x) if run % 3 else x)), expected[run % 2])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


@pytest.mark.parametrize("runs", [2000, soak(100_000)])
def test_runs_repeat_bit_for_bit_and_leave_memory_flat(runs):
    session, resident = Session(small_cnn()), to_device(X)
    first = session(X).tobytes()
    ways = [
        lambda: session(X),
        lambda: session(resident).numpy(),
        lambda: session.run_async(None, {"x": X}).result()[0],
    ]

    def step(index):
        assert ways[index % 3]().tobytes() == first

    assert_flat(step, runs, warm_up=300)


@pytest.mark.parametrize("turns", [1000, soak(10_000)])
def test_two_sessions_in_turn(turns):
    up, down = Session(lambda x: x + 1), Session(lambda x: x - 1)
    x = np.arange(5, dtype=np.float32)
    assert_flat(lambda _: assert_close(down(up(x)), x), turns, warm_up=100)


@pytest.mark.soak
def test_a_thousand_shapes():
    session = Session(ANY_SIZE)
    sizes = np.random.default_rng(0).permutation(
        [(h, w) for h in range(8, 64) for w in range(8, 64)]
    )

    def step(index):
        x = Random(index)(1, 3, *sizes[index])
        assert_close(session(x), run_onnxruntime(ANY_SIZE, {"x": x})[0])

    assert_flat(step, 1000, warm_up=2000)  # By then, the bounded memos of index maps are full.


@pytest.mark.parametrize("count", [20, soak(200)])
@pytest.mark.parametrize("is_closed", [False, True], ids=["dropped", "closed"])
def test_sessions_come_and_go(is_closed, count):
    def step(index):
        weights = Random(index)(512, 512)
        session = Session(lambda x: nn.matmul(x, weights))
        (y,) = session.run_async(None, {"x": np.eye(1, 512, dtype=np.float32)}).result()
        assert_close(y, weights[:1])
        if is_closed:
            session.close()

    assert_flat(step, count, warm_up=20)


def test_programs_that_nothing_holds_are_dropped(monkeypatch):
    monkeypatch.setattr(programs, "MOST_UNUSED", 1)
    found = hardware().open().for_trials().programs
    held = found.require({"a": "kernel void a(int x) {}"})
    for name in "bc":
        found.require({name: f"kernel void {name}(int x) {{}}"})
    assert {found["a"]} == held
    assert found["c"]
    with pytest.raises(KeyError):
        found["b"]


@pytest.mark.soak
def test_sums_repeat_bit_for_bit_in_every_session():
    """These are split among work-items, which must not be joined in the order that they finish."""
    weights, places = Random()(4099, 33), np.arange(4099)[:, None] % 7

    def function(x):
        scattered = nn.scatter_nd(x[1, :7], places, x[0], reduction="add")
        return [nn.matmul(x, weights), nn.sum(x), nn.softmax(x), nn.layer_norm(x), scattered]

    x = Random(1)(5, 4099)
    sessions = [Session(function) for _ in range(3)]
    results = {b"".join(y.tobytes() for y in run(x)) for run in sessions * 300}
    assert len(results) == 1
