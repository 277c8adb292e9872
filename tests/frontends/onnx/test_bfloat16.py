"""bfloat16 weights, casts, inputs and outputs."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from support.arrays import Random, assert_close
from support.onnx_models import make_model, node, parse, run_onnxruntime

from clarinet import ModelError, Session

random = Random()
BFLOAT16 = ml_dtypes.bfloat16
# Ties each way, their neighbours, zeros, the largest floats, infinities, and NaNs that could carry.
EDGES = np.array(
    [
        *(0x3F808000, 0x3F818000, 0x3F807FFF, 0x3F808001, 0xBF818000, 0, 0x80000000),
        *(0x7F7FFFFF, 0xFF7F7FFF, 0x7F800000, 0xFF800000, 0x7FC00000, 0x7FFFFFFF, 0xFFFFFFFF),
    ],
    np.uint32,
).view(np.float32)


@pytest.mark.parametrize("storage", ["raw", "integers", "external"])
def test_weights(storage, tmp_path):
    feed, weights = {"x": random(2, 16)}, random(16, 8).astype(BFLOAT16)
    nodes = [node("Cast", ["w"], ["wide"], to=1), node("MatMul", ["x", "wide"], ["y"])]
    model = make_model(nodes, feed, constants={"w": weights})
    if storage == "integers":
        stored = helper.make_tensor("w", TensorProto.BFLOAT16, weights.shape, weights.ravel())
        model.graph.initializer[0].CopyFrom(stored)
    (expected,) = run_onnxruntime(model, feed)
    onnx.save(model, tmp_path / "m", save_as_external_data=storage == "external", size_threshold=0)
    assert_close(Session(tmp_path / "m", device="reference")(feed["x"]), expected)


@pytest.mark.parametrize("device", ["reference", "auto"])
def test_a_cast_rounds_to_even(device):
    model = parse("g (float[n] x) => (float[n] y) { a = Cast <to = 16> (x) y = Cast <to = 1> (a) }")
    x = np.concatenate([EDGES, random(100)])
    with np.errstate(invalid="ignore"):
        expected = x.astype(BFLOAT16).astype(np.float32)
    found = Session(model, device=device, fallback=False)(x)
    np.testing.assert_array_equal(found, expected)
    assert np.signbit(found[5:7]).tolist() == [False, True]


def test_cast_like_knows_what_is_bfloat16():
    model = parse("""g (float[n] x) => (float[n] narrow, float[n] wide) {
        a = Cast <to = 16> (x)  b = Neg(a)  c = CastLike(x, b)  narrow = Cast <to = 1> (c)
        wide = CastLike(x, narrow) }""")
    x = random(50)
    narrow, wide = Session(model, device="reference")(x)
    np.testing.assert_array_equal(narrow, x.astype(BFLOAT16).astype(np.float32))
    np.testing.assert_array_equal(wide, x)


def test_a_result_is_rounded_before_it_is_widened():
    model = parse("""g (float[n] x) => (float[n] y) {
        a = Cast <to = 16> (x)  b = Mul(a, a)  y = Cast <to = 1> (b) }""")
    x = random(50)
    expected = (x.astype(BFLOAT16) * x.astype(BFLOAT16)).astype(np.float32)
    np.testing.assert_array_equal(Session(model, device="reference")(x), expected)


def test_inputs_and_outputs():
    model = parse("g (bfloat16[n] x) => (bfloat16[n] y) { y = Mul(x, x) }")
    session, x = Session(model, device="reference"), random(50)
    assert [x.type for x in session.get_inputs() + session.get_outputs()] == [
        "tensor(bfloat16)"
    ] * 2
    narrow = x.astype(BFLOAT16)
    for given in (x, narrow):
        found = session(given)
        assert found.dtype == BFLOAT16
        np.testing.assert_array_equal(found, narrow * narrow)


def bit_cast(x, to):
    feed, code = {"x": x}, helper.np_dtype_to_tensor_dtype(np.dtype(to))
    model = make_model([node("BitCast", ["x"], ["y"], to=code)], feed, opset=26)
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", code, x.shape))
    return Session(model, fallback=False)(x)


@pytest.mark.parametrize("other", [np.int16, np.float16, BFLOAT16])
def test_a_bit_cast_keeps_the_sixteen_bits(other):
    x = random(50).astype(BFLOAT16)
    for given, to in ((x, other), (x.view(other), BFLOAT16)):
        found = bit_cast(given, to)
        assert (found.dtype, found.tobytes()) == (to, x.tobytes())


@pytest.mark.parametrize(
    ("source", "to", "message"),
    [(BFLOAT16, np.int32, "16 bits .* as int32"), (np.float32, BFLOAT16, "32 bits .* as bfloat16")],
)
def test_a_bit_cast_to_another_width(source, to, message):
    with pytest.raises(ModelError, match=message):
        bit_cast(np.ones(3, source), to)
