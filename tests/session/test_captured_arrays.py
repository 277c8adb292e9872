"""A session reads the arrays that its function captures once."""

import gc
import tracemalloc

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from support.arrays import Random, assert_close

import clarinet
from clarinet import Quantization, Session, nn, vision
from clarinet.session import dispatch

random = Random()


@pytest.fixture(autouse=True)
def one_plan_is_kept(monkeypatch):
    monkeypatch.setattr(dispatch, "MOST_EXECUTABLES", 1)


def check_that_a_change_is_not_seen(function, w, device="reference"):
    """For a kept plan, a new shape and a plan that was not kept. Inputs are (n, 4, 4, 4)."""
    original = w.copy()
    session = Session(lambda x: function(x, w), device=device)
    untouched = Session(lambda x: function(x, original), device=device)
    first, second = random(2, 4, 4, 4), random(3, 4, 4, 4)
    session(first)
    w += 1
    for x in (first, second, first):
        assert_close(session(x), untouched(x))
    assert not np.allclose(Session(lambda x: function(x, w), device=device)(x), untouched(x))


def test_a_change_is_not_seen_on_the_device():
    check_that_a_change_is_not_seen(nn.linear, random(4, 4), "auto")


USES = {
    "operator": lambda x, w: w * x,
    "one number": lambda x, w: x * w[0, :1],
    "transposed": lambda x, w: nn.matmul(x, w.T),
    "reversed": lambda x, w: x + w[::-1, ::-1],
    "a longer slice": lambda x, w: x * w[: len(x), 0, None, None, None],
    "another slice": lambda x, w: x * w[len(x)],
    "broadcast": lambda x, w: x + np.broadcast_to(w, x.shape),
    "windows": lambda x, w: x + sliding_window_view(w.reshape(-1), 4)[:4],
    "computed by nn": lambda x, w: x + nn.multiply(w, 2),
    "convolution": lambda x, w: nn.conv(x, w[..., None, None], w[0]),
    "transposed convolution": lambda x, w: nn.conv_transpose(x, w[..., None, None], w[0]),
    "batch norm": lambda x, w: nn.batch_norm(x, *w),
    "layer norm": lambda x, w: nn.layer_norm(x, w[0], w[1]),
    "rnn": lambda x, w: nn.rnn(x[:, 0], w, w, w, w[0])[0],
    "lstm": lambda x, w: nn.lstm(x[:, 0], w, w, [w] * 4, [w] * 4, w)[0],
    "an image": lambda x, w: vision.add(x[0, 0], w),
    "a kernel": lambda x, w: vision.convolve(x[0], w[:3, :3]),
    "scales": lambda x, w: nn.dequantize((x * 9).astype("int8"), Quantization(w[0], axis=1)),
    "another session's input": lambda x, w: Session(nn.add, device="reference")(x, w),
    "returned": lambda x, w: w,
    "after a read": lambda x, w: x * w if nn.max(x) > 0 else x,
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(("dtype", "order"), [("f4", "C"), (">f8", "F")])
def test_a_change_is_not_seen(use, dtype, order):
    if use == "windows":
        order = "C"  # Or else flattening it computes a new array.
    check_that_a_change_is_not_seen(USES[use], abs(random(4, 4)).astype(dtype, order))


def test_inner_tensors_and_outer_sessions_see_the_same():
    w, x = np.float32([1, 2]), np.float32([[1, 1]])
    session, layers = Session(lambda x: x * w, device="reference"), []
    session(x)
    w[:] = 0
    session.run(None, {"x": x}, debug=layers.append)
    assert layers[-1].array.tolist() == [[1, 2]]
    assert Session(lambda x: session(x) + w, device="reference")(x).tolist() == [[1, 2]]


def test_a_device_array_is_read_once():
    w = clarinet.to_device(np.float32([1, 2]), "reference")
    session = Session(lambda x: x * w, device="reference")
    session(np.ones((1, 2)))
    Session(lambda x: -x, device="reference").run(None, {"x": np.ones(2)}, out={"output_0": w})
    assert session(np.ones((2, 2))).tolist() == [[1, 2]] * 2


def test_what_the_function_writes_is_seen():
    scratch = np.zeros(4, np.float32)

    def prefixes(x):
        rows = []
        for i in range(len(x)):
            scratch[i] = len(x)
            rows.append(x[i] * scratch)
        scratch[:] = 0
        return nn.stack(rows)

    session = Session(prefixes, device="reference")
    for n in (2, 3, 2):
        assert_close(session(np.ones((n, 4))), np.tri(n, 4, dtype=np.float32) * n)


def test_what_numpy_computes_is_new_in_each_trace():
    session = Session(lambda x: x * np.full(2, len(x)), device="reference")
    for n in (1, 2, 3, 1):
        assert (session(np.ones((n, 2))) == n).all()


@pytest.mark.parametrize(
    ("is_writeable", "use", "copies"),
    [(False, np.transpose, 0), (True, np.transpose, 1), (False, lambda w: w * 2, 1)],
    ids=["read-only", "writeable", "computed"],
)
def test_no_more_than_one_copy_is_kept(is_writeable, use, copies):
    w = np.ones((1024, 1024), np.float32)
    w.flags.writeable = is_writeable
    session = Session(lambda x: nn.matmul(x, use(w)), device="reference")
    tracemalloc.start()
    for n in (1, 2, 3):
        session.prepare([(n, 1024)])
    gc.collect()
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert round(kept / w.nbytes) == copies


def test_a_call_of_vision_outside_a_trace_reads_its_kernel_anew():
    image, kernel = np.ones((4, 4), np.float32), np.ones((3, 3))
    for total in (9, 18):
        assert (vision.convolve(image, kernel, device="reference") == total).all()
        kernel += 1
