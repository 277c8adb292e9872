"""What only looks like an operator on quantized integers keeps the value of its floats."""

import numpy as np
import pytest
from support.arrays import Random, assert_close
from support.harness import trace
from support.onnx_models import make_model, node, run_onnxruntime

from clarinet import Session
from clarinet.ir.primitives import Map, View
from clarinet.passes import lower_qdq

random = Random()
X = random(4, 4, 4, 4, dtype="int8")
ONE = np.float32(0.5), np.int8(3)
EACH = np.float32([0.5, 1, 2, 4]), np.int8([3, 0, -2, 1])


def runs_on_integers(last, x, parameters, axis=1, weights=None, **constants):
    """`last` reads "a", which is `x` dequantized, and "b", which is `weights` dequantized."""
    nodes = [node("DequantizeLinear", ["x", "scale", "zero"], ["a"], axis=axis)]
    constants |= dict(zip(("scale", "zero"), parameters, strict=True))
    if weights:
        integers, (scale, zero), options = weights
        constants |= {"w": integers, "w_scale": scale, "w_zero": zero}
        nodes.append(node("DequantizeLinear", ["w", "w_scale", "w_zero"], ["b"], **options))
    last.name = "last"
    model = make_model([*nodes, last], {"x": x}, constants=constants, opset=21)
    session = Session(model, device="reference", fallback=False)
    assert_close(session(x), run_onnxruntime(model, {"x": x})[0])
    work = [n for n in lower_qdq(trace(session, x)).nodes if "last" in n.names]
    incidental = Map if last.op_type == "Transpose" else Map | View
    return any(
        n.inputs[0].dtype.kind != "f" for n in work if not isinstance(n.primitive, incidental)
    )


@pytest.mark.parametrize(
    ("fires", "parameters"),
    [(True, ONE), (False, EACH), (False, (np.float32(-0.5), np.int8(3)))],
    ids=["one scale", "a scale for each channel", "a negative scale"],
)
@pytest.mark.parametrize(
    "last",
    [
        node("MaxPool", ["a"], ["y"], kernel_shape=[3, 3], pads=[1] * 4),
        node("Transpose", ["a"], ["y"]),
        node("Concat", ["a", "a"], ["y"], axis=1),
    ],
    ids=lambda x: x.op_type,
)
def test_moving_elements(last, fires, parameters):
    assert runs_on_integers(last, X, parameters) == fires


@pytest.mark.parametrize(
    ("fires", "attributes"),
    [
        (True, {}),
        (False, {"mode": "linear"}),
        (True, {"coordinate_transformation_mode": "tf_crop_and_resize"}),  # It fills in floats.
    ],
)
def test_resizing(fires, attributes):
    last = node("Resize", ["a", "box", "", "sizes"], ["y"], **attributes)
    box = np.float32([0, 0, -0.6, 0, 1, 1, 1, 1.7])
    assert runs_on_integers(last, X, ONE, box=box, sizes=[4, 4, 8, 8]) == fires


@pytest.mark.parametrize(
    ("fires", "integers", "parameters"),
    [
        (True, X, ONE),
        (False, X, (np.float32(0.25), np.int8(3))),
        (False, X, (np.float32(0.5), np.int8(4))),
        (False, X.view("u1"), (np.float32(0.5), np.uint8(3))),
    ],
)
def test_joining(fires, integers, parameters):
    last = node("Concat", ["a", "b"], ["y"], axis=1)
    assert runs_on_integers(last, X, ONE, weights=(integers, parameters, {})) == fires


BLOCKS = np.float32([[1, 2, 4, 8], [2, 1, 1, 4]]), random(2, 4, dtype="int8")


@pytest.mark.parametrize(
    ("fires", "operator", "x", "weights"),
    [
        (True, ("Conv", {"pads": [1] * 4}), X, (X, EACH, {"axis": 0})),
        (False, ("Conv", {}), X, (X, EACH, {"axis": 1})),
        (False, ("Conv", {}), X, (X, EACH, {"axis": 3})),
        (False, ("ConvTranspose", {}), X, (X, EACH, {"axis": 0})),
        (True, ("MatMul", {}), X, (X, EACH, {"axis": -1})),
        (True, ("MatMul", {}), X[0, 0, 0], (X, EACH, {"axis": -1})),
        (False, ("MatMul", {}), X, (X, EACH, {"axis": 2})),
        (False, ("MatMul", {}), X, (X, EACH, {"axis": 0})),
        (False, ("MatMul", {}), X, (X[0, 0, 0], EACH, {"axis": 0})),
        (False, ("MatMul", {}), X, (X[0, 0], BLOCKS, {"axis": 0, "block_size": 2})),
        (True, ("Gemm", {"transA": 1}), X[0, 0], (X[0, 1], EACH, {"axis": 1})),
        (True, ("Gemm", {"transB": 1}), X[0, 0], (X[0, 1], EACH, {"axis": 0})),
        (False, ("Gemm", {"transB": 1}), X[0, 0], (X[0, 1], EACH, {"axis": 1})),
        (False, ("Gemm", {}), X[0, 0], (X[0, 1], EACH, {"axis": 0})),
    ],
)
def test_the_weights_of_a_product(fires, operator, x, weights):
    last = node(operator[0], ["a", "b"], ["y"], **operator[1])
    assert runs_on_integers(last, x, ONE, weights=weights) == fires


@pytest.mark.parametrize("axis", range(4))
def test_a_product_of_an_input_with_several_scales(axis):
    assert not runs_on_integers(node("MatMul", ["a", "b"], ["y"]), X, EACH, axis, (X, ONE, {}))


@pytest.mark.parametrize("operator", ["MatMul", "Conv"])
@pytest.mark.parametrize(("fires", "depth"), [(True, 2**15), (False, 2**16)])
def test_a_sum_that_might_overflow(operator, fires, depth):
    shapes = [(1, depth), (depth, 1)] if operator == "MatMul" else [(1, depth, 1, 1)] * 2
    x, weights = (np.full(shape, 192, np.uint8) for shape in shapes)
    parameters, last = (np.float32(1), np.uint8(0)), node(operator, ["a", "b"], ["y"])
    assert runs_on_integers(last, x, parameters, weights=(weights, parameters, {})) == fires
