"""Operators between DequantizeLinear and QuantizeLinear run on the integers."""

import numpy as np
import pytest
from support.arrays import Random
from support.harness import PROFILES, Case, check_cases, trace
from support.onnx_models import make_model, node, run_onnxruntime

import clarinet
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.passes import optimize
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


def test_a_scale_along_the_sum_stays_in_floats():
    x = random(3, 9, dtype="int8")
    model = qdq_model(x, random(9, 5, dtype="int8"), 0, [("MatMul", {})])
    found = clarinet.Session(model, device="reference")(x)
    np.testing.assert_array_equal(found, run_onnxruntime(model, {"q0": x})[0])
