"""Outputs that are sequences, maps, optionals or strings come back as ONNX Runtime gives them."""

import pickle

import numpy as np
import onnxruntime
import pytest
from support.arrays import Random
from support.onnx_models import make_model, node, parse, run_onnxruntime
from support.onnx_values import assert_same

import clarinet
from clarinet import InputError, ModelError, Session, UnsupportedError
from clarinet.compat.onnxruntime import InferenceSession

random = Random()
MODELS = {
    "rows": """g (float[n, 3] x) => (seq(float[3]) y) {
        y = SplitToSequence <keepdims = 0> (x) }""",
    "ragged": """g (float[n, 3] x) => (float[n, 3] a, seq(float[]) y, float b) {
        a = Relu(x)  b = ReduceSum <keepdims = 0> (x)  y = SequenceConstruct(a, b, x) }""",
    "grown": """g (float[n, 3] x) => (seq(float[]) y) <bool go = {1}, int64 first = {0}> {
        shape = Shape(x)  n = Gather(shape, first)  none = SequenceEmpty()
        y = Loop(n, go, none) <
            body = b (int64 i, bool c, seq(float[]) s) => (bool d, seq(float[]) t) {
                d = Identity(c)  row = Gather(x, i)  t = SequenceInsert(s, row) }> }""",
    "empty": """g (float[n, 3] x) => (seq(float[]) y, float[n, 3] a) {
        y = SequenceEmpty()  a = Neg(x) }""",
    "maps": """g (float[n, 3] x) => (float[n, 3] a, seq(map(int64, float[])) y) {
        a = Softmax(x)  y = ai.onnx.ml.ZipMap <classlabels_int64s = [7, -1, 3]> (a) }""",
    "named maps": """g (float[n, 3] x) => (seq(map(string, float[])) y) {
        a = ai.onnx.ml.ZipMap <classlabels_strings = ["gull", "émeu", ""]> (x)
        y = Identity(a) }""",
    "strings": """g (float[n, 3] x) => (string[n] y) <string[3] names = {"gull", "émeu", ""}> {
        best = ArgMax <axis = 1, keepdims = 0> (x)  y = Gather(names, best) }""",
    "optional": "g (float[n, 3] x) => (optional(float[n, 3]) y) { a = Neg(x)  y = Optional(a) }",
    "no value": """g (float[n, 3] x) => (optional(float[]) y, float[n, 3] a) {
        y = Optional <type = float[1]> ()  a = Neg(x) }""",
}
# ONNX Runtime passes no maps through Identity.
ORACLES = {
    "named maps": MODELS["named maps"].replace("a = ai", "y = ai").replace("y = Identity(a)", "")
}


def case(name, rows=4):
    feed = {"x": random(rows, 3)}
    return parse(MODELS[name]), feed, run_onnxruntime(parse((MODELS | ORACLES)[name]), feed)


@pytest.mark.parametrize("name", MODELS)
def test_every_way_to_run(name):
    model, feed, expected = case(name)
    session = Session(model, device="reference", fallback=False)
    for _ in range(2):  # A second call may take the fast path.
        assert_same(session.run(None, feed), expected)
        assert_same(session(feed["x"]), expected[0] if len(expected) == 1 else expected)
        assert_same(session.run_async(None, feed).result(), expected)
    assert_same(session.run(None, feed, debug=lambda layer: None), expected)
    assert_same(pickle.loads(pickle.dumps(session)).run(None, feed), expected)
    assert_same(list(clarinet.backend.run_model(model, [feed["x"]], "reference")), expected)
    _, feed, expected = case(name, rows=1)
    assert_same(session.run(None, feed), expected)


@pytest.mark.parametrize("name", MODELS)
def test_types_are_spelled_as_in_onnxruntime(name):
    theirs = onnxruntime.InferenceSession(parse((MODELS | ORACLES)[name]).SerializeToString())
    options = [("ClarinetExecutionProvider", {"device": "reference"})]
    ours = InferenceSession(parse(MODELS[name]), providers=options)
    assert [(x.name, x.type) for x in ours.get_outputs()] == [
        (x.name, x.type) for x in theirs.get_outputs()
    ]


@pytest.mark.parametrize("name", ["ragged", "named maps", "strings", "no value"])
def test_they_come_to_the_host_from_inputs_on_the_device(name):
    model, feed, expected = case(name)
    session = Session(model, fallback=False)
    assert_same(session.run(None, feed), expected)
    there = {"x": clarinet.to_device(feed["x"], session.device)}
    index = [x.name for x in session.get_outputs()].index("y")
    assert_same(session.run(["y"], there), [expected[index]])
    assert_same(session.run_async(None, there).result()[index], expected[index])


def test_beside_inner_tensors_and_targets():
    model = parse(MODELS["ragged"].replace("float[n, 3] a, ", ""))
    session, x, total = Session(model, device="reference"), random(2, 3), np.zeros((), "f4")
    sequence, b = run_onnxruntime(model, {"x": x})
    assert_same(session.run(["y", "a", "y"], {"x": x}), [sequence, sequence[0], sequence])
    assert_same(session.run(None, {"x": x}, out={"b": total}), [sequence, b])
    with pytest.raises(InputError, match=r"'y' is a seq\(tensor\(float\)\), so it cannot be writ"):
        session.run(None, {"x": x}, out={"y": total})
    with pytest.raises(InputError, match="cannot join a trace"):
        Session(lambda x: session(x), device="reference")(x)
    assert_same(Session(lambda x: session.run(["b"], {"x": x})[0], device="reference")(x), b)


def test_a_type_that_is_not_declared_is_inferred():
    feed = {"x": random(2, 3)}
    model = make_model([node("SplitToSequence", ["x"], ["y"], axis=1)], feed)
    assert_same(Session(model, device="reference").run(None, feed), run_onnxruntime(model, feed))


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("g (float[2] x) => (seq(float[]) y) { y = Neg(x) }", ModelError, "is not the seq"),
        (
            "g (float[2] x) => (float[] y) { y = SequenceConstruct(x) }",
            ModelError,
            "not the tensor",
        ),
        ("g (seq(float[]) x) => (int64 y) { y = SequenceLength(x) }", UnsupportedError, "input"),
        ("g (string[2] x) => (string[2] y) { y = Identity(x) }", UnsupportedError, "input"),
        (
            'g () => (float y) <string s = {"1"}> { y = Cast <to = 1> (s) }',
            UnsupportedError,
            "STRING",
        ),
    ],
)
def test_what_is_refused(text, error, message):
    with pytest.raises(error, match=message):
        Session(parse(text), device="reference")
