"""Branches, loops, functions and data-dependent shapes, against ONNX Runtime."""

import numpy as np
import pytest
from support.arrays import Random, assert_close
from support.onnx_models import parse, run_onnxruntime

from clarinet import ModelError, Session, UnsupportedError
from clarinet.runtime.executors import OpenCLExecutor

random = Random()
X = random(3, 4)


def check(text, *feeds, opset=17):
    model = parse(text, opset)
    sessions = [Session(model, device=device, fallback=False) for device in ("auto", "reference")]
    for inputs in feeds:
        feed = {x.name: np.asarray(y) for x, y in zip(model.graph.input, inputs, strict=True)}
        expected = run_onnxruntime(model, feed)
        for session in sessions:
            for found, wanted in zip(session.run(None, feed), expected, strict=True):
                assert_close(found, wanted)
    return sessions[0]


@pytest.fixture
def compiled(monkeypatch):
    """The graphs that are compiled for the device."""
    graphs, compile = [], OpenCLExecutor.compile

    def record(executor, traced):
        graphs.append(traced.graph)
        return compile(executor, traced)

    monkeypatch.setattr(OpenCLExecutor, "compile", record)
    return graphs


def test_a_branch_on_the_data_may_give_either_shape(compiled):
    text = """g (float[3, 4] x) => (float[] y, float[3, 4] z) <float zero = {0}> {
        e = Softmax(x)
        total = ReduceSum<keepdims = 0>(x)
        positive = Greater(total, zero)
        y = If(positive) <
            then_branch = a () => (float[] t) { t = Transpose(e) },
            else_branch = b () => (float[] u) { u = Concat<axis = 0>(x, x) }>
        z = Neg(x)
    }"""
    session = check(text, [abs(X)], [-abs(X)])
    compiled.clear()
    assert [session(x)[0].shape for x in (abs(X) + 1, -abs(X) - 1)] == [(4, 3), (6, 4)]
    assert not compiled


DOUBLING = """g (float[3, 4] x, int64 most, float limit) => (float[3, 4] y%s) {
    go = Constant<value = bool {1}>()
    step = Abs(x)
    y%s = Loop(most, go, x) <
        body = b (int64 i, bool c, float[3, 4] v) => (bool d, float[3, 4] w%s) {
        w = Add(v, step)
        peak = ReduceMax<keepdims = 0>(w)
        d = Less(peak, limit)
        row = Cast<to = 1>(i)
    }>
}"""


def test_a_loop_that_the_data_ends_is_compiled_once(compiled):
    limits = [(2**62, 900), (0, 900), (7, 900), (8, 900), (2**62, -5)]
    check(DOUBLING % ("", "", ""), *([X, most, np.float32(limit)] for most, limit in limits))
    assert len(compiled) == 1


def test_a_loop_gives_as_many_rows_as_it_ran():
    text = DOUBLING % (", float[n] rows", ", rows", ", float row")
    check(text, *([X, most, np.float32(400)] for most in (2**62, 32, 5, 0)))


def test_a_loop_whose_state_grows_is_unrolled():
    text = """g (float[1, 4] x) => (float[n, 4] y) <int64 most = {9}, float limit = {9}> {
        y = Loop(most, "", x) <
            body = b (int64 i, bool c, float[n, 4] v) => (bool d, float[m, 4] w) {
            total = ReduceSum(v)
            next = Mul(x, total)
            w = Concat<axis = 0>(v, next)
            d = Less(total, limit)
        }>
    }"""
    check(text, [abs(X[:1])], [abs(X[1:2]) * 9])


def test_a_branch_and_a_loop_inside_a_loop(compiled):
    text = """g (float[3, 4] x) => (float[3, 4] y) <int64 most = {50}, int64 two = {2}> {
        y = Loop(most, "", x) <
            body = b (int64 i, bool c, float[3, 4] v) => (bool d, float[3, 4] w) {
            d = Identity(c)
            rest = Mod(i, two)
            odd = Cast<to = 9>(rest)
            u = If(odd) <then_branch = p () => (float[3, 4] s) { s = Sin(v) },
                         else_branch = q () => (float[3, 4] t) { t = Add(v, x) }>
            w = Loop(rest, "", u) <
                body = e (int64 j, bool f, float[3, 4] m) => (bool h, float[3, 4] n) {
                h = Identity(f)
                n = Neg(m)
            }>
        }>
    }"""
    check(text, [X])
    assert [len(graph.nodes) for graph in compiled] == [1]


def test_scan_in_every_direction():
    text = """g (float[3] s, float[3, 4] x, float[4, 3] w) => (float[3] last, float[3, 4] y) {
        last, y = Scan(s, x, w) <num_scan_inputs = 2, scan_input_axes = [1, 0],
            scan_input_directions = [1, 0], scan_output_axes = [-1], scan_output_directions = [1],
            body = b (float[3] a, float[3] p, float[3] q) => (float[3] c, float[3] r) {
                m = Mul(p, q)
                c = Add(a, m)
                r = Tanh(c)
            }>
    }"""
    check(text, [X[:, 0], X, random(4, 3)])


def test_a_sequence_collects_a_loops_results():
    text = """g (float[3, 4] x) => (float[4, 3] y) {
        columns = SplitToSequence<axis = 1, keepdims = 0>(x)
        count = SequenceLength(columns)
        none = SequenceEmpty()
        all = Loop(count, "", none) <
            body = b (int64 i, bool c, seq(float[3]) v) => (bool d, seq(float[3]) w) {
            d = Identity(c)
            column = SequenceAt(columns, i)
            zero = Constant<value = int64 {0}>()
            w = SequenceInsert(v, column, zero)
        }>
        y = ConcatFromSequence<axis = 0, new_axis = 1>(all)
    }"""
    check(text, [X])


def test_functions_take_attributes_defaults_and_missing_inputs():
    text = """g (float[3, 4] x) => (float[3, 4] y, float[3, 4] z) <float top = {0.5}> {
        y = my.Outer<slope = 0.25>(x, top)
        z = my.Outer(x)
    }
    <domain: "my", opset_import: ["": 17, "my": 1]>
    Outer <slope: float = 3.0> (a, high) => (b) {
        c = my.Inner<alpha: float = @slope>(a)
        b = Clip(c, "", high)
    }
    <domain: "my", opset_import: ["": 17]>
    Inner <alpha> (a) => (b) { b = LeakyRelu<alpha: float = @alpha>(a) }"""
    session = check(text, [X])
    assert [(x.node, x.operator) for x in session.placement] == [
        ("y", "my.Outer"),
        ("z", "my.Outer"),
    ]


def test_a_function_that_calls_itself_is_refused():
    text = """g (float[1] x) => (float[1] y) { y = my.F(x) }
    <domain: "my", opset_import: ["my": 1]> F (a) => (b) { b = my.F(a) }"""
    with pytest.raises(ModelError, match="calls itself"):
        Session(parse(text))


def test_one_error_lists_what_is_lacking_in_branches_and_functions():
    text = """g (float[n] x, bool c) => (float[n] y) {
        y = If(c) <then_branch = a () => (float[n] t) { t = my.First(x) },
                   else_branch = b () => (float[n] u) { u = my.F(x) }>
    }
    <domain: "my", opset_import: ["my": 1]> F (a) => (b) { b = my.Second(a) }"""
    with pytest.raises(UnsupportedError, match=r"(?s)'t'.*my\.First.*'u'.*my\.Second"):
        Session(parse(text))


def test_detections_go_on_through_later_layers():
    text = """g (float[2, 300, 4] boxes, float[2, 3, 300] logits, float[1] least)
        => (int64[n, 3] picks, float[n] y)
        <int64[1] most = {9223372036854775807}, float[1] overlap = {0.3}> {
        scores = Sigmoid(logits)
        picks = NonMaxSuppression(boxes, scores, most, overlap, least)
        y = GatherND(scores, picks)
    }"""
    boxes, logits = random(2, 300, 4), random(2, 3, 300)
    check(text, *([boxes, logits, np.float32([least])] for least in (0.9, 0.2, 2, 0.9)))


def test_a_count_decides_how_many_are_taken():
    text = """g (float[n] x) => (int64[1, k] places, float[k] top, int64[k] order)
        <float one = {1}> {
        large = Greater(x, one)
        places = NonZero(large)
        k = Shape<start = 1>(places)
        top, order = TopK(x, k)
    }"""
    check(text, [random(1500)], [random(1500)], [np.zeros(1500, np.float32)])


@pytest.mark.parametrize("options", ["sorted = 0", "sorted = 1, axis = 1"])
def test_unique(options):
    text = "g (int64[2, 40] x) => (int64[] a, int64[] b, int64[] c, int64[] d) { %s }"
    check(text % f"a, b, c, d = Unique<{options}>(x)", [random(2, 40, dtype="int64") // 25])


RANDOM = """g (float[2, 3] logits) => (float[] u, float[] n, float[] b, int32[] m) {
    u = RandomUniform<shape = [200, 500], low = 2.0, high = 4.0 SEED>()
    n = RandomNormalLike<mean = 1.0, scale = 3.0 SEED>(u)
    quarter = Constant<value = float {0.125}>()
    chance = Mul(u, quarter)
    b = Bernoulli(chance)
    m = Multinomial<sample_size = 50000 SEED>(logits)
}"""


def test_random_numbers_have_their_distributions_and_change_with_each_run():
    chances = np.float32([[0.1, 0.2, 0.7], [0.5, 0.5, 1e-9]])
    session = Session(parse(RANDOM.replace(" SEED", "")), fallback=False)
    (u, n, b, m), (later, *_) = session(np.log(chances)), session(np.log(chances))
    # Each bound is more than six standard errors.
    assert u.min() >= 2 and u.max() <= 4
    np.testing.assert_allclose(np.histogram(u, 4, (2, 4))[0] / u.size, 0.25, atol=0.01)
    np.testing.assert_allclose([n.mean(), n.std(), b.mean() * 8], [1, 3, 3], atol=0.08)
    np.testing.assert_allclose(
        [np.bincount(x, minlength=3) / x.size for x in m], chances, atol=0.015
    )
    for a, b in ((u, later), (u, n), (u[:, 1:], u[:, :-1])):
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.02


def test_a_seed_repeats_the_numbers():
    model = parse(RANDOM.replace(" SEED", ", seed = 5.0"))
    first, second = (Session(model, device="reference")(X[:2, :3]) for _ in range(2))
    assert_close(first[1], second[1])
    assert abs(np.corrcoef(first[0].ravel(), first[1].ravel())[0, 1]) < 0.02
