"""Outputs in the caller's arrays, arrays that the host can see, and pyopencl's own."""

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest
from support.arrays import Random
from support.harness import hardware

from clarinet import InputError, Session, SharedArray, from_pyopencl, to_device
from clarinet.opencl import Queue, host_visible

X = Random()(5, 7)


def two(x):
    return {"double": x * 2, "next": x + 1}


@pytest.fixture(params=["auto", "reference"])
def session(request):
    return Session(two, device=request.param)


def test_outputs_go_into_the_callers_arrays(session):
    plain, strided = np.empty_like(X), np.zeros((7, 10), "f4")
    results = session.run(None, {"x": X}, out={"double": plain, "next": strided[:, ::2].T})
    assert results[0] is plain
    assert np.array_equal(plain, X * 2)
    assert np.array_equal(strided[:, ::2].T, X + 1)
    assert not strided[:, 1::2].any()

    target = to_device(np.zeros_like(X), session.device)
    double, following = session.run(None, {"x": X}, out={"next": target})
    assert following is target
    assert np.array_equal(double, X * 2)
    session(to_device(X * 3, session.device))  # A later run has its own outputs again.
    assert np.array_equal(target.numpy(), X + 1)


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ([X], "as a dict"),
        ({"other": np.empty_like(X)}, "'other', which is not among"),
        ({"next": np.empty((5, 7))}, r"float32\[5, 7\], not float64"),
        ({"next": np.empty(35, "f4")}, r"not float32\[35\]"),
        ({"next": np.broadcast_to(X, X.shape)}, "writable"),
    ],
)
def test_an_unfit_target_is_named(session, out, message):
    with pytest.raises(InputError, match=message):
        session.run(None, {"x": X}, out=out)


def test_a_target_cannot_be_an_input(session):
    x = to_device(X, session.device)
    with pytest.raises(InputError, match="also an input"):
        session.run(None, {"x": x}, out={"next": x})


@pytest.mark.parametrize("may_be_virtual", [True, False])
def test_shared_arrays_need_no_transfer(session, may_be_virtual, monkeypatch):
    if not may_be_virtual:
        monkeypatch.setattr(host_visible, "has_fine_grained_memory", lambda _: False)
    x, y = (SharedArray(X.shape, "float32", session.device) for _ in range(2))
    assert not x.numpy().any()
    session(x)
    for transfer in ("write", "start_read_into", "copy"):
        monkeypatch.setattr(Queue, transfer, None)
    for frame in range(3):
        with x.mapped() as array:
            array[:] = X + frame
        session.run(["double"], {"x": x}, out={"double": y})
        with y.mapped() as array:
            assert np.array_equal(array, (X + frame) * 2)


def test_shared_arrays_may_be_dropped_while_in_use():
    session = Session(two)
    for value in range(500):
        x, y = (SharedArray(X.shape, "float32") for _ in range(2))
        with x.mapped() as array:
            array[:] = value
        _, following = session.run(None, {"x": x}, out={"double": y})
        del x, y, array
        assert (following.numpy() == value + 1).all()


def test_a_mapped_array_is_the_hosts_alone():
    session, x = Session(two), SharedArray(X.shape, "float32")
    session(x)
    with x.mapped() as array, pytest.raises(InputError, match="while it is mapped"):
        session(x)
    assert not array.flags.writeable
    assert (session(x)[1].numpy() == 1).all()
    assert SharedArray((0, 3), "int8").numpy().shape == (0, 3)
    for shape, dtype in ((-1, "f4"), (2, "complex64"), (2, "no type")):
        with pytest.raises(InputError, match="cannot"):
            SharedArray(shape, dtype)


@pytest.fixture(scope="module")
def queue():
    return cl.CommandQueue(cl.Context([hardware()._device]))


def test_pyopencls_arrays_on_the_callers_queue(queue):
    session, x = Session(two, device=queue), cl.array.to_device(queue, X)
    target = cl.array.empty_like(x)
    double, _ = session.run(None, {"x": from_pyopencl(x)}, out={"next": from_pyopencl(target)})
    assert np.array_equal(target.get(), X + 1)
    lent = double.to_pyopencl()
    assert lent.queue == queue
    assert np.array_equal(lent.get(), X * 2)

    adopted = from_pyopencl(x)
    x.set(X * 5)
    assert np.array_equal(adopted.numpy(), X * 5)
    with pytest.raises(InputError, match="to_device"):
        Session(two)(adopted)


def test_an_array_lent_to_pyopencl_comes_back_to_its_device():
    x = to_device(X)
    assert from_pyopencl(x.to_pyopencl()).device == x.device


def test_what_pyopencl_cannot_share_is_refused(queue):
    x = cl.array.to_device(queue, X)
    for array, message in (
        (x[1:], "from its start"),
        (x.T, "row-major"),
        (x.with_queue(None), "no queue"),
        (X, "not ndarray"),
    ):
        with pytest.raises(InputError, match=message):
            from_pyopencl(array)
