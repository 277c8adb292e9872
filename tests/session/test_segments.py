"""Functions whose tracing needs values of the run."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.arrays import Random, assert_close
from support.onnx_models import parse

import clarinet
from clarinet import Session, UnsupportedError, nn, tools
from clarinet.frontends.tracing import numbers
from clarinet.ir.graph import Graph
from clarinet.ir.primitives import MatMul
from clarinet.nn.sequential import argsort, cumsum
from clarinet.opencl import Context
from clarinet.session import dispatch
from clarinet.session.hints import Hints

X = Random()(6, 9)


def first_rows(x, count):
    y = nn.softmax(x)
    (n,) = numbers(nn.sum(y > 2) + count)
    return y[:n] if nn.max(x) > 0 else x[:n] + y[0]


def expected(x, count):
    y = np.exp(x) / np.exp(x).sum(-1, keepdims=True)
    return y[:count] if x.max() > 0 else x[:count] + y[0]


def test_each_path_is_traced_once():
    traces = []
    session = Session(lambda x, count: traces.append(1) or first_rows(x, count))
    for x, count in [(X, 2), (-abs(X), 2), (X, 3)] * 2:
        assert_close(session(x, count), expected(x, count))
    assert len(traces) == 3


def test_a_segment_is_not_computed_again_by_the_next():
    steps = tools.inspect(first_rows, {"x": X, "count": np.int64(2)}).steps
    assert [step.kernel for step in steps].count("normalize_rows") == 1
    assert {step.stage for step in steps} == {0, 1, 2}


def test_a_condition_counts_and_not_what_it_is_made_from():
    traces = []
    session = Session(lambda x, n: traces.append(1) or (x if n > 0 else -x))
    for n in (0, 1, 2, 3):
        assert_close(session(X, n), X if n else -X)
    assert len(traces) == 2


def test_what_has_been_read_stands_when_a_run_changes_its_executable(monkeypatch):
    session = Session(lambda x: x + 1 if nn.max(x) > 0 else x - 1)
    for x in (X, -abs(X)):
        session(x)
    reads, read = [], Context.read
    monkeypatch.setattr(Context, "read", lambda *x: reads.append(x) or read(*x))
    assert_close(session(X), X + 1)
    assert len(reads) == 1


def test_a_wrong_hint_costs_a_trace_and_nothing_more(monkeypatch):
    monkeypatch.setattr(Hints, "of", lambda _, tensor: np.zeros(tensor.shape, tensor.dtype))
    assert_close(Session(lambda x: x + 1 if nn.max(x) > 0 else x - 1)(X), X + 1)


def test_device_arrays_stay_on_the_device():
    result = Session(first_rows)(clarinet.to_device(X), clarinet.to_device(np.int64(2)))
    assert_close(result.numpy(), expected(X, 2))


def test_threads_take_different_paths(monkeypatch):
    monkeypatch.setattr(dispatch, "MOST_EXECUTABLES", 3)
    session = Session(first_rows, device="reference")

    def work(seed):
        for count, sign in np.random.default_rng(seed).integers(0, [6, 2], (60, 2)):
            x = X if sign else -abs(X)
            assert_close(session(x, count), expected(x, count))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def test_a_large_tensor_cannot_decide_a_shape():
    with pytest.raises(UnsupportedError, match="known only at run time"):
        Session(lambda x: numbers(x))(np.zeros(1000))


def test_a_product_that_decides_a_branch_runs_on_the_device(monkeypatch):
    model = parse("""g (int32[20, 20] a, float[6, 9] x) => (float[6, 9] y) {
        product = MatMul(a, a)
        peak = ReduceMax<keepdims = 0>(product)
        zero = Constant<value = int32 {0}>()
        positive = Greater(peak, zero)
        y = If(positive) <then_branch = p () => (float[6, 9] t) { t = Neg(x) },
                          else_branch = q () => (float[6, 9] e) { e = Abs(x) }>
    }""")
    session = Session(model, fallback=False)
    monkeypatch.setattr(Hints, "of", lambda _, tensor: np.ones(tensor.shape, tensor.dtype))
    if session.device.kind != "reference":
        monkeypatch.setattr(MatMul, "evaluate", None)
    for diagonal, wanted in ((1, -X), (0, abs(X))):
        inputs = np.eye(20, dtype=np.int32) * diagonal, X
        result = session(*(clarinet.to_device(x, session.device) for x in inputs))
        assert_close(result.numpy(), wanted)
        places = {x.operator: x.where for x in session.placement}
        assert places["MatMul"] == places["ReduceMax"] == places["Greater"] == "device"


def device_work_before_the_read(condition, shape):
    session = Session(lambda n: n if condition(n) > 0 else -n, device="reference")
    assert (session(np.ones(shape, np.int32)) == 1).all()
    graph = session._dispatcher.latest.compiled.runnable._graph
    return {type(x.primitive).__name__ for x in Graph(graph.inputs, graph.outputs[:1]).nodes}


@pytest.mark.parametrize(
    ("primitive", "shape", "condition"),
    [
        ("MatMul", 2, lambda n: nn.matmul(n, n)),
        ("Reduce", 3, nn.sum),
        ("Reduce", 3, lambda n: nn.argmax(n, 0) + 1),
        ("Sort", 3, lambda n: argsort(n)[1]),
        ("Accumulate", 3, lambda n: cumsum(n, 0)[2]),
        ("Pool", 4, lambda n: nn.max_pool(n.reshape(1, 1, 2, 2), 2)),
        ("Scatter", 3, lambda n: nn.scatter_nd(n, n[:1, None], n[:1])[0]),
        ("Map", 17, lambda n: (n * 3)[0]),
        ("Map", (3, 3), lambda n: (n * 3)[0, 0]),
        ("Map", 5, lambda n: (n * n[:, None])[0, 0]),
        ("Gather", (), lambda n: nn.take(np.arange(100), n)),
    ],
)
def test_work_on_data_is_never_folded(primitive, shape, condition):
    assert primitive in device_work_before_the_read(condition, shape)


@pytest.mark.parametrize(
    ("shape", "condition"),
    [
        ((), lambda n: nn.equal(n * 16000, 16000)),
        ((1, 1), lambda n: n + 1),
        (4, lambda n: nn.take(nn.concatenate([n, n * 2]), n[0])),
        (8, lambda n: nn.pad(n.reshape(4, 2).transpose(), (0, (0, 1)))[1, 0]),
    ],
)
def test_arithmetic_on_a_shape_is_folded(shape, condition):
    assert not device_work_before_the_read(condition, shape)
