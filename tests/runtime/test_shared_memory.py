"""Where the device shares the host's memory, arrays are not copied, and nobody can tell."""

import gc

import numpy as np
import pytest
from support.arrays import Random
from support.harness import hardware

from clarinet import Session
from clarinet.opencl import Queue

X = Random()(300, 400)


@pytest.fixture
def doubling():
    session = Session(lambda x: x * 2)
    session(X)
    return session


def test_neither_the_input_nor_the_output_is_copied(doubling, monkeypatch):
    if not hardware().profile.reads_in_place:
        pytest.skip("the device cannot read the host's arrays")
    monkeypatch.delattr(Queue, "write")
    monkeypatch.delattr(Queue, "start_read")
    np.testing.assert_array_equal(doubling(X), X * 2)


@pytest.mark.parametrize("offset", [0, 4, 8, 24])
def test_an_input_may_start_anywhere_and_be_read_only(doubling, offset):
    x = np.frombuffer(bytes(offset) + X.tobytes(), X.dtype, offset=offset).reshape(X.shape)
    np.testing.assert_array_equal(doubling(x), X * 2)
    np.testing.assert_array_equal(doubling(X[::-1]), X[::-1] * 2)


def test_a_view_of_a_result_outlives_later_runs_and_the_session(doubling):
    rows = [doubling(X + i)[5] for i in range(6)]
    rows[0][:] = 7
    doubling.close()
    gc.collect()
    np.testing.assert_array_equal(rows, [np.full(400, 7), *((X[5] + i) * 2 for i in range(1, 6))])


def test_an_output_that_is_asked_for_twice_comes_twice(doubling):
    name = doubling.get_outputs()[0].name
    for _ in range(2):
        assert not np.shares_memory(*doubling.run([name, name], {"x": X}))
