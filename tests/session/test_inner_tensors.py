"""Asking a run for the tensors inside a model."""

import numpy as np
import pytest
from onnx import helper
from support.arrays import Random, assert_close
from support.onnx_models import run_onnxruntime, small_cnn
from support.tflite_models import Maker, Op, litert, make_model, run_litert, serialize

from clarinet import InputError, Session, nn, to_device

X = Random()(1, 3, 8, 8)


@pytest.fixture(scope="module")
def expected():
    model = small_cnn()
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, "abcde"))
    return dict(zip("yabcde", run_onnxruntime(model, {"x": X}), strict=True))


def test_any_tensor_by_name(expected):
    session = Session(small_cnn())
    for _ in range(2):
        for found, name in zip(session.run(["b", "y"], {"x": X}), "by", strict=True):
            assert_close(found, expected[name])
        assert_close(session(X), expected["y"])
    assert_close(session.run_async(["b", "y"], {"x": X}).result()[0], expected["b"])
    assert_close(session.run(["b", "y"], {"x": to_device(X)})[0].numpy(), expected["b"])
    assert [x.name for x in session.get_outputs()] == ["y"]
    session.close()
    with pytest.raises(InputError, match="closed"):
        session.run(["c"], {"x": X})


def test_inside_another_trace(expected):
    inner = Session(small_cnn(), device="reference")
    outer = Session(lambda x: inner.run(["d"], {"x": x}), device="reference")
    assert_close(outer(X), expected["d"])


def test_a_callback_sees_every_layer(expected):
    seen = []
    (y,) = Session(small_cnn()).run(None, {"x": X}, debug=seen.append)
    assert [x.node for x in seen] == ["conv", "norm", "relu", "pool", "flatten", "classifier"]
    assert (seen[0].operator, seen[0].name) == ("Conv", "a")
    for layer in seen:
        assert_close(layer.array, expected[layer.name])
    assert_close(y, expected["y"])


def test_a_tflite_models_layers_keep_their_quantization():
    m = Maker("int8", 0)
    x, inner = m(2, 8), m.out()
    model, feed = make_model([Op("ABS", [x], [inner]), Op("RELU", [inner], [m.out()])])
    wanted = run_litert(litert(serialize(model)), feed)
    model.subgraphs[0].outputs.pop(0)
    seen = []
    session = Session(serialize(model), device="reference")
    session.run(None, feed, debug=seen.append)
    assert [layer.array.tolist() for layer in seen] == [y.tolist() for y in wanted]
    assert seen[0].quantization.zero_point == (inner.zero_point,)
    assert np.array_equal(session.run(["t1"], feed)[0], wanted[0])


def test_a_functions_layers_are_its_primitives():
    seen = []
    session = Session(lambda x: nn.sum(nn.relu(x)), device="reference")
    assert session.run(None, {"x": [1.0, -2.0]}, debug=seen.append) == [1]
    assert (seen[0].operator, seen[0].array.tolist()) == ("Map", [1, 0])
    assert "Reduce" in [layer.operator for layer in seen]
