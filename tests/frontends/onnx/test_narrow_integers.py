"""Integers of 4 and 2 bits, which are widened as they are read but keep their ranges."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator
from support.arrays import Random, assert_close
from support.onnx_models import make_model, node

import clarinet

X = Random()(3, 7) * 4
RANGES = {"INT4": (-8, 8), "UINT4": (0, 16), "INT2": (-2, 2), "UINT2": (0, 4)}


def narrow(values, name="INT4"):
    return np.asarray(values).astype(helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name)))


def check(model, source=None):
    found = clarinet.Session(source or model, device="reference", fallback=False)(X)
    assert_close(found, ReferenceEvaluator(model).run(None, {"x": X})[0])


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("name", RANGES)
def test_weights_in_blocks(name, external, tmp_path):
    levels = np.random.default_rng(0).integers(*RANGES[name], (9, 5))
    constants = {"w": narrow(levels[:7], name), "s": Random()(2, 5), "z": narrow(levels[7:], name)}
    nodes = [
        node("DequantizeLinear", ["w", "s", "z"], ["real"], axis=0, block_size=4),
        node("MatMul", ["x", "real"], ["y"]),
    ]
    model, path = make_model(nodes, {"x": X}, constants=constants, opset=25), tmp_path / "m.onnx"
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    onnx.save(copy, path, save_as_external_data=external, size_threshold=0)
    check(model, path)


@pytest.mark.parametrize("name", RANGES)
def test_quantizing_saturates_to_the_narrow_range(name):
    nodes = [
        node("Reshape", ["listed", "no_axes"], ["z"]),
        node("QuantizeLinear", ["x", "s", "z"], ["q"]),
        node("DequantizeLinear", ["q", "s", "z"], ["y"]),
    ]
    constants = {"s": np.float32(0.25), "listed": narrow([1], name), "no_axes": np.zeros(0, "i8")}
    check(make_model(nodes, {"x": X}, constants=constants, opset=25))


def test_a_zero_point_that_is_cast_to_a_byte_has_a_bytes_range():
    nodes = [
        node("Cast", ["narrow"], ["z"], to=TensorProto.INT8),
        node("QuantizeLinear", ["x", "s", "z"], ["y"]),
    ]
    constants = {"s": np.float32(0.25), "narrow": narrow(-3)}
    check(make_model(nodes, {"x": X}, constants=constants, opset=25))


@pytest.mark.parametrize(
    "only",
    [node("Cast", ["x"], ["y"], to=TensorProto.INT4), node("CastLike", ["x", "like"], ["y"])],
    ids=["Cast", "CastLike"],
)
def test_casting_to_a_narrow_type_is_refused(only):
    model = make_model([only], {"x": X}, constants={"like": narrow(1)}, opset=25)
    with pytest.raises(clarinet.UnsupportedError):
        clarinet.Session(model, device="reference", fallback=False)(X)
