"""What exporters write, cut down to a few nodes each, against ONNX Runtime."""

import numpy as np
import pytest
from support.arrays import Random, assert_close
from support.harness import hardware
from support.onnx_models import make_model, node, parse, run_onnxruntime
from support.symbolic import Trace

from clarinet import FallbackWarning, Session, UnsupportedError, backend
from clarinet.frontends.onnx.registry import OPERATORS
from clarinet.ir import limits
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.passes import optimize
from clarinet.runtime.schedule import schedule
from clarinet.symbolic import simplified

random = Random()


def check(text, *feeds):
    model = parse(text)
    session = Session(model, device="reference", fallback=False)
    for inputs in feeds:
        feed = {x.name: np.asarray(y) for x, y in zip(model.graph.input, inputs, strict=True)}
        for found, wanted in zip(
            session.run(None, feed), run_onnxruntime(model, feed), strict=True
        ):
            assert_close(found, wanted)


def test_a_branch_passes_a_sequence_on_as_it_is():
    text = """g (float[n] x, int64 count) => (float[m] y) <float zero = {0}> {
        none = SequenceEmpty()
        kept = Loop(count, "", none) <
            body = b (int64 i, bool c, seq(float) v) => (bool d, seq(float) w) {
            d = Identity(c)
            item = Gather(x, i)
            positive = Greater(item, zero)
            w = If(positive) <then_branch = p () => (seq(float) s) { s = SequenceInsert(v, item) },
                              else_branch = q () => (seq(float) t) { t = Identity(v) }>
        }>
        y = ConcatFromSequence<axis = 0, new_axis = 1>(kept)
    }"""
    check(text, [np.float32([1, -2, 3]), 3])


def test_the_first_round_replaces_a_placeholder():
    text = """g (float[2, 3] x, int64 count) => (float[] y) <float[0] none = {}, int64 zero = {0}> {
        y = Loop(count, "", none) <body = b (int64 i, bool c, float[] v) => (bool d, float[] w) {
            d = Identity(c)
            first = Equal(i, zero)
            w = If(first) <then_branch = p () => (float[] s) { s = Identity(x) },
                           else_branch = q () => (float[] t) { t = Add(v, x) }>
        }>
    }"""
    check(text, [random(2, 3), 3])


def test_a_loop_over_no_detections_does_not_index_them():
    text = """g (float[n, 4] x, float[4] start, int64 count) => (float[4] y) {
        y = Loop(count, "", start) <body = b (int64 i, bool c, float[4] v) => (bool d, float[4] w) {
            d = Identity(c)
            box = Gather(x, i)
            w = Max(v, box)
        }>
    }"""
    check(text, [random(0, 4), random(4), 0], [random(2, 4), random(4), 2])


def test_a_loop_takes_its_number_and_its_condition_as_vectors():
    text = """g (float[3] x, int64[1] count, bool[1] go) => (float[n, 1] y, bool[n, 1] z) {
        y, z = Loop(count, go) <
            body = b (int64[1] i, bool[1] c) => (bool[1] d, float[1] item, bool[1] e) {
            d = Identity(c)
            item = Gather(x, i)
            e = Not(c)
        }>
    }"""
    check(text, [random(3), [2], [True]])


def test_a_loop_does_not_start_in_a_branch_that_is_not_taken(monkeypatch):
    monkeypatch.setattr(limits, "MOST_ROUNDS", 100)
    text = """g (float[n] steps, int64 count) => (float y) <float zero = {0}, float ten = {10}> {
        y = Loop(count, "", zero) <body = b (int64 i, bool c, float v) => (bool d, float w) {
            d = Identity(c)
            step = Gather(steps, i)
            advances = Greater(step, zero)
            w = If(advances) <
                then_branch = p () => (float s) {
                    s = Loop("", c, v) <body = e (int64 j, bool f, float m) => (bool h, float n) {
                        n = Add(m, step)
                        h = Less(n, ten)
                    }>
                },
                else_branch = q () => (float t) { t = Identity(v) }>
        }>
    }"""
    check(text, [np.float32([0, 3, 2]), 3])


def test_the_host_runs_operators_whose_outputs_onnx_cannot_infer(monkeypatch):
    for name in ("ai.onnx.ml.Scaler", "ai.onnx.ml.LinearRegressor"):
        monkeypatch.delitem(OPERATORS, name)
    model = parse("""g (float[n, 2] x) => (float[n, 1] y) {
        scaled = ai.onnx.ml.Scaler<offset = [1.0, 2.0], scale = [2.0, 3.0]>(x)
        y = ai.onnx.ml.LinearRegressor<coefficients = [1.0, -2.0], intercepts = [0.5]>(scaled)
    }""")
    session = Session(model, device="reference")
    with pytest.warns(FallbackWarning):
        for x in (random(3, 2), random(5, 2)):
            assert_close(session(x), run_onnxruntime(model, {"x": x})[0])
    with pytest.raises(UnsupportedError, match=r"(?s)Scaler.*LinearRegressor"):
        Session(model, device="reference", fallback=False)(x)


def test_a_node_takes_a_lone_array_whole():
    x = random(1, 3)
    (y,) = backend.run_node(node("Neg", ["x"], ["y"]), x, "reference")
    assert_close(y, -x)


def places(*shape):
    return np.zeros(shape, np.int64)


@pytest.mark.parametrize(
    ("operator", "attributes", "inputs"),
    [
        ("ArgMax", {"select_last_index": 1}, lambda n: [random(n, n)]),
        ("DeformConv", {}, lambda n: [random(2, 8, n, n), random(8, 8, 1, 1), random(2, 2, n, n)]),
        ("GridSample", {}, lambda n: [random(2, 8, n, n), random(2, n, n, 2)]),
        ("RoiAlign", {}, lambda n: [random(2, 8, n, n), random(n, 4), places(n)]),
        ("ScatterND", {}, lambda n: [random(n, n), places(n, 2), random(n)]),
        ("TensorScatter", {}, lambda n: [random(2, 99, 8), random(2, n, 8), places(2)]),
        ("Trilu", {}, lambda n: [random(n, n), places()]),
    ],
)
def test_another_size_needs_no_other_kernels(operator, attributes, inputs):
    def kernels(size):
        feed = {f"x{i}": x for i, x in enumerate(inputs(size))}
        model = make_model([node(operator, feed, ["y"], **attributes)], feed, opset=24)
        for dimension in (n for x in model.graph.input for n in x.type.tensor_type.shape.dim):
            dimension.Clear()
        arrays = list(feed.values())
        traced = Trace(
            Session(model, device="reference"),
            arrays,
            lambda i, axis: arrays[i].shape[axis] == size,
        )
        graph = optimize(traced.graph.mapped_extents(simplified))
        emitter = Emitter(hardware().profile)
        return {launch.name for launch in schedule(graph, emitter, {}).steps}

    assert kernels(37) == kernels(41)
