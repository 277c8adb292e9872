"""Weights of few bits reach their products and gathers packed, and give ONNX Runtime's results."""

import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto
from support.arrays import Random, assert_close
from support.onnx_models import make_model, node, run_onnxruntime

import clarinet
from clarinet import tools

random = Random()
SIDE = 512
X, TOKENS = random(2, 3, SIDE), np.int64([[5, -1, 300]])


def any_bytes(*shape):
    return random.generator.integers(256, size=shape, dtype="uint8")


def model_of(nodes, feed, **constants):
    return make_model(nodes, feed, constants=constants, opset=21)


def check(model, feed, bits, expected=None):
    """The weights on a GPU take little more than so many bits each."""
    expected = run_onnxruntime(model, feed)[0] if expected is None else expected
    assert_close(clarinet.Session(model, device="reference").run(None, feed)[0], expected)
    stored = tools.inspect(model, feed, target="mali-g610").memory.weights
    assert bits <= 8 * stored / SIDE**2 <= bits + 1.3


def n_bits(bits, zero_points=False, **options):
    constants = {"w": any_bytes(SIDE, SIDE // 32, 4 * bits), "s": random(SIDE * SIDE // 32)}
    constants |= {"z": any_bytes(SIDE, SIDE // 32 * bits // 8)} if zero_points else {}
    options |= {"K": SIDE, "N": SIDE, "bits": bits, "block_size": 32, "domain": "com.microsoft"}
    return model_of(
        [node("MatMulNBits", ["x", *constants], ["y"], **options)], {"x": X}, **constants
    )


@pytest.mark.parametrize("zero_points", [False, True])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_matmul_n_bits(bits, zero_points):
    check(n_bits(bits, zero_points), {"x": X}, bits)


def test_accuracy_level_4_rounds_the_input_as_onnx_runtime_does():
    model = n_bits(4, accuracy_level=4)
    check(model, {"x": X}, 4)


@pytest.mark.parametrize(
    ("dtype", "bits", "scales", "options"),
    [
        (ml_dtypes.int4, 4, (SIDE // 32, SIDE), {"axis": 0, "block_size": 32}),
        (ml_dtypes.uint4, 4, (SIDE,), {"axis": 1}),
        (np.int8, 8, (SIDE,), {"axis": 1}),
        (np.uint8, 8, (), {}),
    ],
)
def test_dequantize_linear_before_a_product(dtype, bits, scales, options):
    levels, zeros = ((any_bytes(*x) % 8).astype(dtype) for x in ((SIDE, SIDE), scales))
    nodes = [
        node("DequantizeLinear", ["w", "s", "z"], ["real"], **options),
        node("MatMul", ["x", "real"], ["y"]),
    ]
    constants = {"w": levels, "s": random(*scales), "z": np.asarray(zeros)}
    # ONNX Runtime would round the input for this product, unasked.
    (real,) = run_onnxruntime(make_model(nodes[:1], {}, ["real"], constants, 21), {})
    check(model_of(nodes, {"x": X}, **constants), {"x": X}, bits, X @ real)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_halves_that_are_cast_to_float(dtype):
    weights = random(SIDE, SIDE).astype(dtype)
    nodes = [
        node("Cast", ["w"], ["real"], to=TensorProto.FLOAT),
        node("MatMul", ["x", "real"], ["y"]),
    ]
    check(model_of(nodes, {"x": X}, w=weights), {"x": X}, 16, X @ weights.astype("float32"))


@pytest.mark.parametrize("in_bytes", [False, True])
def test_gather_block_quantized(in_bytes):
    signed = (any_bytes(SIDE, SIDE) % 16).astype("int8") - 8
    table = any_bytes(SIDE, SIDE // 2) if in_bytes else signed.astype(ml_dtypes.int4)
    lookup = node("GatherBlockQuantized", ["w", "x", "s"], ["y"], domain="com.microsoft")
    feed = {"x": TOKENS}
    check(model_of([lookup], feed, w=table, s=random(SIDE, SIDE // 128)), feed, 4)


def test_loading_makes_no_floats_of_a_matrix():
    side = 2048
    constants = {"w": any_bytes(side, side // 32, 16), "s": random(side * side // 32)}
    sizes = {"K": side, "N": side, "block_size": 32, "domain": "com.microsoft"}
    feed = {"x": random(1, side)}
    model = model_of([node("MatMulNBits", ["x", "w", "s"], ["y"], **sizes)], feed, **constants)
    clarinet.Session(model).run(None, feed)  # For the imports and the templates.
    session = clarinet.Session(model)
    tracemalloc.start()
    session.run(None, feed)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 3 * side**2
