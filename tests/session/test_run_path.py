"""What happens in a run: launches, binding, the fast path, staged transfers and futures."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pytest
from support.arrays import Random, assert_close
from support.harness import executor, hardware, plan_of, trace
from support.onnx_models import small_cnn

import clarinet
from clarinet import DeviceError, InputError, Session, nn
from clarinet.frontends.model import Model, TensorInfo
from clarinet.ir.state import Variable
from clarinet.opencl import Kernel, launches, staging
from clarinet.runtime.executors.reference import ReferenceExecutor
from clarinet.runtime.streams import MOST_FRAMES_IN_FLIGHT
from clarinet.session import inputs

random = Random()
X = random(1, 3, 8, 8)
LONG = 3 * staging.BLOCK_BYTES // 4 + 5  # Floats in three blocks and a bit.


def difference(a, b):
    return {"difference": a - b, "first": a}


@pytest.fixture(params=[True, False], ids=["shared", "staged"])
def context(request, monkeypatch):
    """The device's context, with transfers that are direct or staged in at most six blocks."""
    context = hardware().open()
    monkeypatch.setattr(staging, "MOST_BLOCKS", 6)
    monkeypatch.setattr(context, "_staging", staging.Staging(context._context, context._device))
    monkeypatch.setattr(context, "shares_host_memory", request.param)
    return context


staged = pytest.mark.parametrize("context", [False], indirect=True)


@pytest.fixture
def gate(context):
    """`close()` holds back all further computing until `open()`."""
    event = cl.UserEvent(context._context)

    def release():
        if event.command_execution_status != cl.command_execution_status.COMPLETE:
            event.set_status(cl.command_execution_status.COMPLETE)

    watchdog = threading.Timer(60, release)  # So that a call that waits fails, and does not hang.
    watchdog.start()
    yield SimpleNamespace(
        close=lambda: context.queue.wait_for(event),
        open=release,
        is_closed=lambda: event.command_execution_status != cl.command_execution_status.COMPLETE,
    )
    watchdog.cancel()
    release()


def test_a_run_makes_no_events_unless_the_loader_is_out_of_reach(monkeypatch):
    expected = Session(small_cnn(), device="reference")(X)
    hardware().open()
    events, enqueue = [], cl.enqueue_nd_range_kernel
    monkeypatch.setattr(cl, "enqueue_nd_range_kernel", lambda *x: events.append(enqueue(*x)))
    assert_close(Session(small_cnn())(X), expected)
    assert not events
    monkeypatch.setattr(launches, "native_enqueue", lambda: None)
    assert_close(Session(small_cnn())(X), expected)
    assert events


def test_a_refused_launch_is_an_error():
    plan = plan_of(executor(), trace(nn.relu, X))
    with pytest.raises(DeviceError, match="launch a kernel: INVALID_KERNEL_ARGS"):
        hardware().open().queue.batch(plan.launches).enqueue()


def test_only_what_has_changed_is_bound_again(monkeypatch):
    x, y = clarinet.to_device(X), clarinet.to_device(-X)
    bound, binder = [], Kernel.binder
    monkeypatch.setattr(
        Kernel, "binder", lambda *at: lambda buffer: (bound.append(at[1]), binder(*at)(buffer))
    )
    session = Session(nn.relu)
    session(x)
    monkeypatch.setattr(Kernel, "bind", None)  # No offset changes.
    bound.clear()
    session(x)
    assert len(bound) == 1
    assert_close(session(y).numpy(), np.maximum(-X, 0))
    assert len(bound) == 3


def test_an_input_in_a_freed_inputs_place_is_bound():
    session = Session(nn.relu)
    for value in range(20):
        assert (session(clarinet.to_device(np.full_like(X, value))).numpy() == value).all()


def test_a_repeated_call_is_not_checked_again_but_any_other_is(monkeypatch):
    session, a, b = Session(difference), random(4), random(4)
    for _ in range(2):
        assert_close(session(a, b)[0], a - b)
        assert_close(session.run(None, {"b": a, "a": b})[0], b - a)
        assert_close(session.run(["first"], {"a": a, "b": b})[0], a)
        assert_close(session(a.astype(">f4"), b.astype("f8"))[0], a - b)
        assert isinstance(session(clarinet.to_device(a), b)[0], clarinet.DeviceArray)
    with pytest.raises(InputError, match="is on reference"):
        session(clarinet.to_device(a, "reference"), b)
    with pytest.raises(InputError, match="takes 2 inputs"):
        session(a)
    monkeypatch.setattr(inputs, "checked_value", None)
    assert_close(session(b, a)[0], b - a)
    session.close()
    monkeypatch.undo()
    with pytest.raises(InputError, match="closed"):
        session(a, b)


def test_a_fast_path_counts_as_the_latest_run():
    session = Session(nn.relu, device="reference")
    for length in (1, 2, 1, 2, 1):
        session(np.zeros(length, np.float32))
        assert session.get_outputs()[0].shape == [length]


@pytest.mark.parametrize("length", [0, 1, LONG, 3 * LONG])
def test_transfers_of_any_size_arrive_whole(context, length):
    x = random(2 * length)[::2]
    np.testing.assert_array_equal(clarinet.to_device(x).numpy(), x)


@staged
def test_a_staged_upload_does_not_wait_and_keeps_its_own_copy(context, gate):
    gate.close()
    x, arrays = np.empty(5, np.float32), []
    for value in range(5):
        x[:] = value
        arrays.append(clarinet.to_device(x))
    assert gate.is_closed()
    gate.open()
    assert [array.numpy().tolist() for array in arrays] == [[value] * 5 for value in range(5)]


@staged
def test_pinned_memory_is_reused_and_bounded(context, monkeypatch):
    blocks, map_buffer = [], cl.enqueue_map_buffer
    monkeypatch.setattr(cl, "enqueue_map_buffer", lambda *x: blocks.append(0) or map_buffer(*x))
    for _ in range(10):
        clarinet.to_device(X).numpy()
    assert 1 <= len(blocks) <= 2
    clarinet.to_device(random(3 * LONG)).numpy()
    assert len(blocks) == 6


def test_threads_mix_runs_and_futures(context):
    session = Session(difference)

    def work(value):
        a = np.empty(LONG, np.float32)
        for step in range(6):
            a[:] = value + step
            feed = {"a": a, "b": np.ones_like(a)}
            y, _ = session.run_async(None, feed).result() if step % 2 else session.run(None, feed)
            assert (y == value + step - 1).all()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(0, 400, 100)))


def test_frames_are_uploaded_while_earlier_ones_are_computed(context, gate):
    session, x = Session(nn.relu), np.zeros_like(X)
    session(x)
    gate.close()
    futures, order = [], []
    for value in range(4):
        x[:] = value
        futures.append(session.run_async(None, {"x": x}))
        futures[-1].add_done_callback(lambda _, value=value: order.append(value))
    session._executor._stream._uploads.finish()
    assert gate.is_closed()
    assert not any(future.done() or future.cancel() for future in futures)
    session.close()
    gate.open()
    assert [np.unique(future.result()).tolist() for future in futures] == [[0], [1], [2], [3]]
    assert order[:3] == [0, 1, 2]


@pytest.mark.parametrize("device", ["auto", "reference"])
def test_futures_of_a_model_with_state_come_in_order(context, device, monkeypatch):
    total = Variable(np.zeros(3, np.float32))

    def step(given):
        total.write(total.read() * 0.5 + given["x"])
        return {"y": total.read()}, ()

    model = Model(step, [TensorInfo("x")], [], variables=[total])
    monkeypatch.setattr("clarinet.session.store.models.load_model", lambda *_: (model, None))
    session, frames = Session("", device=device), random(3 * MOST_FRAMES_IN_FLIGHT, 3)
    futures, expected = [session.run_async(["y"], {"x": x}) for x in frames], 0
    for x, future in zip(frames, futures, strict=True):
        assert_close(future.result()[0], expected := expected * 0.5 + x)


def test_many_frames_in_flight_each_get_their_own_result(context):
    session, x, futures = Session(nn.relu), np.zeros(LONG, np.float32), []
    for value in range(5 * MOST_FRAMES_IN_FLIGHT):
        x[:] = value
        futures.append(session.run_async(None, {"x": x}))
    session.close()
    for value, future in enumerate(futures):
        assert (future.result()[0] == value).all()


def test_a_future_gives_device_arrays_for_device_arrays():
    (y,) = Session(nn.relu).run_async(None, {"x": clarinet.to_device(X)}).result()
    assert isinstance(y, clarinet.DeviceArray)
    assert_close(y.numpy(), np.maximum(X, 0))


def test_run_async_raises_bad_inputs_at_once_and_later_faults_through_the_future(monkeypatch):
    session = Session(small_cnn())
    with pytest.raises(InputError, match="add a batch axis"):
        session.run_async(None, {"x": X[0]})
    with pytest.raises(InputError, match="no output 'z'"):
        session.run_async(["z"], {"x": X})

    def fail(download):
        raise cl.RuntimeError("the device is lost")

    monkeypatch.setattr(clarinet.opencl.Download, "finish", fail)
    assert isinstance(session.run_async(None, {"x": X}).exception(), DeviceError)


def test_an_inlined_session_keeps_its_precision(monkeypatch):
    graphs, compile_graph = [], ReferenceExecutor.compile
    monkeypatch.setattr(
        ReferenceExecutor, "compile", lambda *x, **k: graphs.append(x[1]) or compile_graph(*x, **k)
    )
    exact, half = (Session(abs, device="reference", precision=p) for p in ("fp32", "fp16"))
    Session(lambda y: -half(exact(-y)), device="reference", precision="tf32")(X)
    assert [node.precision for node in graphs[0].graph.nodes] == ["tf32", "fp32", "fp16", "tf32"]
