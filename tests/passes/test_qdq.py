"""Operators between DequantizeLinear and QuantizeLinear run on the integers."""

import numpy as np
import pytest
from onnx.parser import parse_graph
from support.arrays import Random
from support.harness import PROFILES, Case, check_cases, trace
from support.onnx_models import make_model, node, run_onnxruntime

import clarinet
from clarinet.ir.loop import all_nodes
from clarinet.ir.primitives import MatMul, QuantizedMatMul
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.passes import lower_qdq, optimize
from clarinet.runtime.schedule import schedule

random = Random()


def qdq_model(x, weights, axis, operators):
    """The first of `operators` reads weights that have a scale for each index of `axis`.

    Scales are powers of two, so that ONNX Runtime's float arithmetic is exact as well.
    """
    count = weights.shape[axis]
    constants = {"s": np.float32(2**-3), "z": x.dtype.type(9), "w": weights}
    constants |= {"ws": np.float32(2.0 ** -(6 + np.arange(count) % 2)), "wz": np.zeros(count, "i1")}
    nodes = [node("DequantizeLinear", ["w", "ws", "wz"], ["weights"], axis=axis)]
    for i, (name, attributes) in enumerate(operators):
        nodes += [
            node("DequantizeLinear", [f"q{i}", "s", "z"], [f"real{i}"]),
            node(name, [f"real{i}", "weights"][: 1 if i else 2], [f"result{i}"], **attributes),
            node("QuantizeLinear", [f"result{i}", "s", "z"], [f"q{i + 1}"]),
        ]
    return make_model(nodes, {"q0": x}, [f"q{len(operators)}"], constants)


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize(
    ("shape", "weights", "axis", "operators"),
    [
        (
            (1, 5, 6, 6),
            (7, 5, 3, 3),
            0,
            [("Conv", {"pads": [1] * 4}), ("MaxPool", {"kernel_shape": [2, 2]}), ("Flatten", {})],
        ),
        ((2, 3, 9), (9, 5), 1, [("MatMul", {}), ("Transpose", {})]),
        ((3, 9), (5, 9), 0, [("Gemm", {"transB": 1, "alpha": 0.5})]),
    ],
    ids=["Conv", "MatMul", "Gemm"],
)
def test_a_group_is_exact_and_stores_no_floats(dtype, shape, weights, axis, operators):
    x = random(*shape, dtype=dtype)
    model = qdq_model(x, random(*weights, dtype="int8"), axis, operators)
    session = clarinet.Session(model, device="reference", fallback=False)
    np.testing.assert_array_equal(session(x), run_onnxruntime(model, {"q0": x})[0], strict=True)
    check_cases([Case("qdq", session, [x])], "cpu")
    steps = schedule(optimize(trace(session, x)), Emitter(PROFILES["cpu"]), {}).steps
    assert all(s.dtype.itemsize <= 2 for step in steps for s in step.storages if s.content is None)


@pytest.mark.parametrize("weights", [(9, 5), (512, 512)], ids=["small", "packed"])
def test_any_matrix_is_multiplied_as_integers(weights):
    x = random(2, 3, weights[0], dtype="uint8")
    model = qdq_model(x, random(*weights, dtype="int8"), 1, [("MatMul", {})])
    session = clarinet.Session(model, device="reference")
    np.testing.assert_array_equal(session(x), run_onnxruntime(model, {"q0": x})[0], strict=True)
    (product,) = products_in(lower_qdq(trace(session, x)))
    assert product.primitive == MatMul(np.dtype("int32"))


def test_a_loops_body_is_lowered_too():
    body = parse_graph("""body (int8[3, 9] row) => (int8[3, 5] result) {
        real = DequantizeLinear(row, s, z)  weights = DequantizeLinear(w, s)
        product = MatMul(real, weights)  result = QuantizeLinear(product, t, z) }""")
    x, nodes = (
        random(40, 3, 9, dtype="int8"),
        [node("Scan", ["x"], ["y"], body=body, num_scan_inputs=1)],
    )
    constants = {"s": np.float32(2**-3), "t": np.float32(8), "z": np.int8(9)}
    model = make_model(nodes, {"x": x}, constants=constants | {"w": random(9, 5, dtype="int8")})
    session = clarinet.Session(model, device="reference")
    np.testing.assert_array_equal(session(x), run_onnxruntime(model, {"x": x})[0], strict=True)
    products = products_in(lower_qdq(trace(session, x)))
    assert {x.primitive for x in products} == {MatMul(np.dtype("int32"))}


def products_in(graph):
    return [x for x in all_nodes(graph) if isinstance(x.primitive, MatMul | QuantizedMatMul)]


def test_a_scale_along_the_sum_stays_in_floats():
    x = random(3, 9, dtype="int8")
    model = qdq_model(x, random(9, 5, dtype="int8"), 0, [("MatMul", {})])
    found = clarinet.Session(model, device="reference")(x)
    np.testing.assert_array_equal(found, run_onnxruntime(model, {"q0": x})[0])
