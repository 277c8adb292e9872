"""Precision "fp16" and "tf32" from the outside, and what the pass stores in half."""

import numpy as np
import pytest
from support import encoders
from support.arrays import Random
from support.harness import trace
from support.onnx_models import parse, run_onnxruntime, small_cnn

from clarinet import Session, nn
from clarinet.ir.primitives import MatMul, NormalizeRows, View, producer_of
from clarinet.passes import optimize

random = Random()
X, W = random(5, 16), random(16, 16) / 4


def relative_l2(found, expected):
    assert found.dtype == expected.dtype
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def in_half(model, *inputs):
    """The optimized graph, and its first output as NumPy computes it."""
    graph = optimize(trace(Session(model, device="reference", precision="fp16"), *inputs))
    return graph, graph.evaluate(inputs)[0]


def stored(graph):
    return [x.outputs[0].dtype.name for x in graph.nodes if not isinstance(x.primitive, View)]


@pytest.mark.parametrize("precision", ["fp16", "tf32"])
def test_a_model_keeps_its_types_and_stays_near(precision):
    x = random(1, 3, 8, 8)
    (expected,) = run_onnxruntime(small_cnn(), {"x": x})
    assert relative_l2(Session(small_cnn(), precision=precision)(x), expected) <= 2e-3


def test_a_transformer_with_a_mask_beyond_half():
    model, tokens = encoders.text_encoder(), np.random.default_rng(0).integers(0, 99, (2, 11))
    (expected,) = run_onnxruntime(model, {"tokens": tokens})
    graph, found = in_half(model, tokens)
    assert 1e-5 < relative_l2(found, expected) <= 2e-3
    assert relative_l2(Session(model, precision="fp16")(tokens), expected) <= 2e-3
    # In each layer, the queries, keys and values are one product.
    assert sum(producer_of(x.primitive) == MatMul() for x in graph.nodes) == 4 * encoders.LAYERS + 1


@pytest.mark.parametrize(
    "function",
    [
        lambda x: nn.layer_norm(nn.matmul(x, W) * 1e6),
        lambda x: nn.matmul(x, W * 1e-8),
        lambda x: nn.matmul(x * nn.rsqrt(nn.sum((x * 1e3) ** 2, -1, keepdims=True)) * 1e3, W),
        lambda x: nn.matmul(nn.softmax(nn.matmul(x, W) + np.float32([-1e30] * 8 + [0] * 8)), W),
        lambda x: nn.matmul(nn.softmax(nn.matmul(x, W) - 1e30), W),
    ],
    ids=["huge weights", "tiny weights", "variance", "mask", "all masked"],
)
def test_what_is_beyond_half_is_not_stored_in_it(function):
    assert relative_l2(in_half(function, X)[1], Session(function, device="reference")(X)) <= 2e-3


def test_a_maximum_stays_equal_to_its_element():
    def peaks(x):
        pooled = nn.max_pool(scores := nn.sigmoid(x), 3, stride=1, padding=1)
        return nn.equal(scores, pooled), nn.equal(pooled, 1)

    x = random(1, 4, 9, 9)
    expected, _ = Session(peaks, device="reference")(x)
    assert expected.any()
    np.testing.assert_array_equal(in_half(peaks, x)[1], expected)


def test_a_tiny_constant_is_added_in_float():
    found = Session(lambda x: x + 1e-5, precision="fp16")([0.84])
    assert found == np.float32(0.84) + np.float32(1e-5)


def test_an_inlined_session_keeps_its_precision():
    def twice(x):
        return nn.matmul(nn.matmul(x, W), W)

    exact = Session(twice, device="reference")
    graph, _ = in_half(lambda x: twice(exact(twice(x))), X)
    assert stored(graph) == ["float16", "float32", "float32", "float32", "float16", "float32"]


def test_the_approximate_functions_are_as_good_as_half():
    x = np.linspace(-9, 9, 1024, dtype=np.float32).reshape(-1, 16)

    def function(x):
        values = nn.concatenate([nn.erf(x), nn.tanh(x), nn.sigmoid(x), nn.exp(x / 9), x / (x + 10)])
        return nn.matmul(values, np.eye(16))

    found, exact = Session(function, precision="fp16")(x), Session(function, device="reference")(x)
    np.testing.assert_allclose(found, exact, rtol=2**-11 + 1e-5, atol=4e-5)


def test_a_float16_normalization_that_is_written_out_is_still_found():
    model = parse("""g (float16[5, 16] x) => (y) {
        peak = ReduceMax<axes=[1]>(x)  shifted = Sub(x, peak)  powers = Exp(shifted)
        axes = Constant<value=int64[1] {1}>()  total = ReduceSum(powers, axes)
        y = Div(powers, total)
    }""")
    graph = optimize(trace(Session(model, device="reference"), X.astype("float16")))
    assert [x.primitive for x in graph.nodes] == [NormalizeRows("softmax")]
