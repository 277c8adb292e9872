"""One executable serves many shapes and counts."""

import numpy as np
import pytest
from support.arrays import Random, assert_close
from support.harness import hardware
from support.onnx_models import parse, run_onnxruntime

import clarinet
from clarinet import InputError, ModelError, Session, nn
from clarinet.ir.tensor import iota
from clarinet.ir.types import FLOAT32
from clarinet.runtime.planner import Planner
from clarinet.session.tracing import Tracer

random = Random()
WEIGHTS = random(16, 16)
ENCODER = """g (float[batch, n, 16] x, float[batch, n] mask) => (float[batch, n, 16] y) {
    keys = Transpose<perm = [0, 2, 1]>(x)
    scores = MatMul(x, keys)
    one = Constant<value = int64[1] {1}>()
    spread = Unsqueeze(mask, one)
    masked = Add(scores, spread)
    probabilities = Softmax(masked)
    attended = MatMul(probabilities, x)
    shape = Shape(x)
    y = Reshape(attended, shape)
}"""
POSITIVES = """g (float[n] x) => (float[m] y) {
    zero = Constant<value = float {0}>()
    is_positive = Greater(x, zero)
    kept = Compress(x, is_positive)
    y = Sqrt(kept)
}"""


@pytest.fixture
def traces(monkeypatch):
    made, trace = [], Tracer.trace
    monkeypatch.setattr(Tracer, "trace", lambda *x: made.append(x) or trace(*x))
    return made


@pytest.fixture
def on_a_cpu():
    if not hardware().profile.runs_items_in_turn:
        pytest.skip("a GPU has an executable for each class of sizes")


def feed(batch, length):
    return {"x": random(batch, length, 16), "mask": random(batch, length)}


def check_encoder(session, batch, length):
    given = feed(batch, length)
    assert_close(session.run(None, given)[0], run_onnxruntime(parse(ENCODER), given)[0])


def test_a_new_shape_is_not_traced(traces, on_a_cpu):
    session = Session(parse(ENCODER))
    for shape in [(1, 16), (2, 1), (3, 3), (1, 70), (5, 17), (1, 16)]:
        check_encoder(session, *shape)
    assert len(traces) == 1


SCALED = """g (float[h, w] x) => (float[a, b] y) <float side = {20}, float half = {0.5}> {
    shape = Shape(x)
    extents = Cast<to = 1>(shape)
    shorter = ReduceMin(extents)
    scale = %s
    scaled = Mul(extents, scale)
    sizes = Cast<to = 7>(scaled)
    y = Resize(x, , , sizes)
}"""


@pytest.mark.parametrize(
    ("scale", "is_exact"), [("Div(side, shorter)", True), ("Pow(shorter, half)", False)]
)
def test_a_shape_from_floats_is_read_if_the_device_rounds_it_exactly(
    scale, is_exact, traces, on_a_cpu
):
    model = parse(SCALED % scale)
    session, shapes = Session(model), [(4, 9), (11, 7)]
    for shape in shapes:
        x = random(*shape)
        assert_close(session(x), run_onnxruntime(model, {"x": x})[0])
    assert len(traces) == (1 if is_exact and hardware().profile.has_exact_division else len(shapes))


def test_prepare_goes_on_where_ones_give_a_count_that_the_model_refuses(traces):
    session = Session(
        parse("""g (float[n] x) => (int64 y) <float two = {2}> {
            is_large = Greater(x, two)
            kept = Compress(x, is_large)
            y = ArgMax<keepdims = 0>(kept)
        }""")
    )
    session.prepare({"x": (range(4, 9),)})
    traces.clear()
    assert session(np.array([3, 0, 5, 1, 4], np.float32)) == 1
    assert not traces


def test_a_result_does_not_depend_on_earlier_shapes():
    given, results = feed(2, 33), []
    for earlier in ([], [(1, 1)], [(16, 16), (2, 200)]):
        session = Session(parse(ENCODER))
        for shape in earlier:
            session.run(None, feed(*shape))
        results.append(session.run(None, given)[0].tobytes())
    assert len(set(results)) == 1


@pytest.mark.parametrize("first", [0, 1, 40])
def test_no_count_is_traced_again(first, traces):
    session = Session(parse(POSITIVES))
    for count in (first, 0, 1, 2, 39, 40, 7):
        x = np.where(np.arange(40) < count, 4, -4).astype(np.float32)
        assert session(x).tolist() == [2] * count
    assert len(traces) == 1


def test_after_prepare_nothing_is_traced_or_laid_out(traces, monkeypatch):
    session, shape = Session(parse(ENCODER)), (range(1, 4), range(1, 20))
    session.prepare({"x": (*shape, 16), "mask": shape})
    traces.clear()
    monkeypatch.setattr(Planner, "plan", None)
    for shape in [(1, 1), (3, 19), (2, 4), (1, 16)]:
        check_encoder(session, *shape)
    assert not traces


def test_prepare_goes_past_a_count(traces):
    session = Session(parse(POSITIVES))
    session.prepare([(range(20, 50),)])
    traces.clear()
    x = random(33)
    assert_close(session(x), np.sqrt(x[x > 0]))
    assert not traces


def test_prepare_keeps_a_trace_for_each_shape_that_a_function_reads():
    lengths = []
    session = Session(lambda x: lengths.append(len(x)) or x, device="reference")
    session.prepare({"x": (range(50),)})
    for n in range(50):
        session(np.zeros(n))
    assert sorted(lengths) == list(range(50))


def test_prepare_passes_over_shapes_that_do_not_fit_each_other(traces):
    session = Session(lambda a, b: nn.concatenate([a, b], 1))
    session.prepare({"a": (range(4, 16), 3), "b": (range(4, 16), 3)})
    traces.clear()
    assert session(random(9, 3), random(9, 3)).shape == (9, 6)
    assert not traces
    with pytest.raises(ModelError, match="cannot be concatenated"):
        session.prepare({"a": (range(2, 9), 3), "b": (range(9, 90), 3)})


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((1, range(5, 5), 16), "needs a shape such as"),
        ((1, range(-1, 5), 16), "needs a shape such as"),
        (range(3), "needs a shape such as"),
        ((1, 5, range(16, 18)), "has to have the shape"),
        ((range(1, 9999), range(1, 9999), 16), "give them steps"),
    ],
)
def test_prepare_refuses_impossible_ranges(shape, message):
    with pytest.raises(InputError, match=message):
        Session(parse(ENCODER)).prepare({"x": shape, "mask": (1, 5)})


def test_a_wrong_extent_is_named_after_a_right_one():
    session = Session(parse(ENCODER))
    session.run(None, feed(2, 5))
    with pytest.raises(InputError, match=r"has to have the shape .*, not \[2, 5, 15\]"):
        session(random(2, 5, 15), random(2, 5))


def test_a_function_sees_plain_integers_and_keeps_its_kernels(on_a_cpu):
    seen = []

    def heads(x):
        seen.extend([*x.shape, x.size, len(x)])
        return nn.softmax(nn.matmul(x, WEIGHTS).reshape(x.shape[0], 2, 8))

    session, kernels = Session(heads), set()
    for rows in (5, 11):
        x = random(rows, 16)
        assert_close(session(x), Session(heads, device="reference")(x))
        kernels.add(frozenset(session._dispatcher.latest.compiled.runnable.executable.sources))
    assert {type(n) for n in seen} == {int}
    assert len(kernels) == 1


def test_a_function_that_uses_extents_is_traced_once(traces, on_a_cpu):
    session = Session(lambda x: nn.sum(x[x.extents[0] // 2 :], 0) / x.extents[0])
    for rows in (5, 2, 100):
        x = random(rows, 16)
        assert_close(session(x), x[rows // 2 :].sum(0) / rows)
    assert len(traces) == 1


def test_queued_runs_keep_their_own_shapes():
    session = Session(lambda x: nn.matmul(x, WEIGHTS) * x.extents[0])
    inputs = [random(rows, 16) for rows in (900, 20, 300, 1000, 17) * 3]
    results = [session(clarinet.to_device(x)) for x in inputs]
    futures = [session.run_async(None, {"x": x}) for x in inputs]
    for x, result, future in zip(inputs, results, futures, strict=True):
        assert_close(result.numpy(), x @ WEIGHTS * len(x))
        assert_close(future.result()[0], x @ WEIGHTS * len(x))


def test_what_needs_only_extents_runs_once_for_a_shape():
    def ramp(x):
        return x + nn.softmax(iota(x.extents[0], FLOAT32) / x.extents[0])[::-1]

    session = Session(ramp)
    for length in (20, 20, 33, 20):
        x = random(length)
        assert_close(session(x), Session(ramp, device="reference")(x))
    assert [x.kernel for x in clarinet.tools.profile(ramp, {"x": x}).kernels] == ["map"]


def test_an_extent_of_an_outer_trace_is_pinned_in_an_inner_one():
    rows = random(12)

    def outer(x):
        return x + Session(lambda y: y * x.extents[0])(rows)[0]

    session = Session(outer)
    for x in (random(7), random(9)):
        assert_close(session(x), x + rows[0] * len(x))


def test_an_extent_that_is_kept_from_an_earlier_trace_keeps_its_value():
    kept = {}
    session = Session(lambda x: x * kept.setdefault("width", x.extents[-1]))
    for x in (random(7, 9), random(5, 6, 11)):
        assert_close(session(x), x * 9)
