"""A run computes only the outputs that it asks for."""

import numpy as np
import pytest
from support.onnx_models import parse

from clarinet import Session
from clarinet.session.tracing import Tracer

X = np.float32([-1, 4])
MODEL = parse(
    "g (float[n] x) => (float[n] a, float[n] b, float[n] c) {a = Neg(x) b = Abs(x) c = Relu(x)}"
)
EXPECTED = {"a": [1, -4], "b": [1, 4], "c": [0, 4]}


@pytest.fixture
def traces(monkeypatch):
    calls, trace = [], Tracer.trace
    monkeypatch.setattr(Tracer, "trace", lambda *x: calls.append(None) or trace(*x))
    return calls


def check(session, names):
    found = session.run(names, {"x": X})
    assert [x.tolist() for x in found] == [EXPECTED[name] for name in names or EXPECTED]


def test_the_others_are_not_computed_until_they_are_asked_for(traces):
    session = Session(MODEL, device="reference")
    check(session, ["b"])
    assert [x.operator for x in session.placement if x.where == "device"] == ["Abs"]
    for names in (["a"], ["c"], ["c", "a"], None, ["b"]):
        check(session, names)
    assert len(traces) == 2


def test_what_is_prepared_serves_any_outputs(traces):
    session = Session(MODEL, device="reference")
    session.prepare({"x": X})
    check(session, ["b"])
    assert len(traces) == 1


def test_a_stored_executable_serves_only_the_outputs_that_it_has(
    with_store, traces, tmp_path, monkeypatch
):
    monkeypatch.setenv("CLARINET_CACHE_DIR", str(tmp_path))
    for names, count in (["b"], 1), (["b"], 1), (None, 2), (["c"], 2):
        check(Session(MODEL.SerializeToString()), names)
        assert len(traces) == count
