"""Small cases in which other engines have failed their users, each from a public bug report.

Those that need a process, or many runs, are with the tests of processes, the cache and load.
"""

import numpy as np
import pytest
from support import kernel_cases as cases
from support.arrays import Random, assert_close
from support.harness import Case, check_cases
from support.onnx_models import make_model, node, parse, run_onnxruntime
from support.tflite_models import Maker, Op, T, const, litert, run_litert, serialize
from support.tflite_models import make_model as make_tflite

from clarinet import Session, nn

X = Random()(2, 3, 4)


def fed(value):
    return T(value.dtype.name, value, role="input")


def run_tflite(*operators):
    """The only output, which is also LiteRT's."""
    model, feed = make_tflite(operators)
    (found,) = Session(serialize(model), fallback=False).run(None, feed)
    assert_close(found, *run_litert(litert(serialize(model)), feed))
    return found


def test_a_pointwise_convolution_with_a_bias():
    weights, bias = np.full((5, 3, 1, 1), 2.0), np.full(5, 3.0)
    y = Session(lambda x: nn.conv(x, weights, bias))(np.ones((1, 3, 2, 2)))
    assert_close(y, np.full((1, 5, 2, 2), 9, np.float32))


def test_prime_sizes_are_launched_in_whole_groups():
    """OpenCL 1.2 has no other kind."""
    primes = [cases.conv((1, 13, 11, 7), 5, (3, 3)), cases.layer(nn.softmax, (67, 131))]
    steps = check_cases(primes, "mali").steps
    assert all(step.work_items % step.group_size == 0 for step in steps)


def test_a_slice_to_the_end():
    x = fed(np.float32([0, 1, 2, 3]))
    assert run_tflite(Op("SLICE", [x, const([1]), const([-1])], [x.like()])).tolist() == [1, 2, 3]


def test_a_transposed_convolution_larger_than_its_windows_reach():
    m, options = Maker("float32", 0), {"padding": 1, "strideH": 2, "strideW": 2}
    inputs = [const([1, 10, 10, 2]), m.weights(2, 3, 3, 3), m(1, 4, 4, 3)]
    y = run_tflite(Op("TRANSPOSE_CONV", inputs, [m.out()], "TransposeConv", options))
    assert y.shape == (1, 10, 10, 2)


def test_a_strided_slice_with_an_ellipsis_and_a_new_axis():
    inputs = [fed(X), const([1, 0, 0, 3]), const([2, 0, 0, 0]), const([1, 1, 1, -2])]
    masks = {"ellipsisMask": 0b10, "newAxisMask": 0b100}
    y = run_tflite(Op("STRIDED_SLICE", inputs, [T("float32")], "StridedSlice", masks))
    assert_close(y, X[1:2, ..., None, 3:0:-2])


def test_float_activations_with_int8_weights():
    m = Maker("float32", 0)
    weights = m.weights(5, 4, dtype="int8")
    operator = Op("FULLY_CONNECTED", [fed(X[0]), weights, None], [m.out()], "FullyConnected")
    session = Session(serialize(make_tflite([operator])[0]), fallback=False)
    exact = X[0] @ (weights.value * weights.scale).T
    # LiteRT rounds the activations to 8 bits for this.
    np.testing.assert_allclose(session(X[0]), exact, atol=0.02)
    assert [x.where for x in session.placement] == ["device"]


def test_half_on_a_device_without_half_arithmetic():
    x = np.float16([1, 2, 3, 4])
    check_cases([Case("doubled", lambda x: x + x, [x])], has_half_arithmetic=False)
    assert_close(Session(lambda x: x + x)(x), np.float16([2, 4, 6, 8]))


@pytest.mark.parametrize(
    "body",
    [
        "sizes = Constant<value = float[2] {4, -1}>() s = Cast<to = 7>(sizes) y = Reshape(x, s)",
        """batch = Shape<end = 1>(x) rest = Constant<value = int64[1] {-1}>()
        s = Concat<axis = 0>(batch, rest) y = Reshape(x, s)""",
        "t = Transpose(x) s = Shape(t) c = ConstantOfShape<value = float[1] {2}>(s) y = Mul(t, c)",
    ],
    ids=["cast", "unknown batch", "fill"],
)
def test_shapes_that_other_nodes_compute(body):
    model = parse(f"g (float[N, 3, 4] x) => (float[] y) {{ {body} }}")
    session = Session(model, fallback=False)
    for x in (X, X[:1]):
        assert_close(session(x), *run_onnxruntime(model, {"x": x}))


def test_a_convolutional_model_at_two_sizes_in_turn():
    nodes = [node("Conv", ["x", "w"], ["y"], pads=[1] * 4, strides=[2, 2])]
    model = make_model(nodes, {"x": [1, 3, "h", "w"]}, constants={"w": Random()(4, 3, 3, 3)})
    session = Session(model, fallback=False)
    for seed, size in enumerate([(9, 14), (23, 6)] * 2):
        x = Random(seed)(1, 3, *size)
        assert_close(session(x), *run_onnxruntime(model, {"x": x}))
