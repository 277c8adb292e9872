"""Models past the limits are refused before anything is allocated, and data cannot stray."""

import tracemalloc

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from support import tflite_models
from support.arrays import Random
from support.onnx_models import make_model, node, parse
from support.tflite_models import Maker, Op, const

from clarinet import ModelError, Session, nn
from clarinet.ir import limits

HUGE = 2**40
BOX = np.float32([[0, 0, 0, 1, 1]])


def one_node(operator, *constants, shape=(1, 1, 2, 2), **attributes):
    """With `shape` None it has constant inputs alone."""
    names = {f"c{i}": x for i, x in enumerate(constants)}
    inputs = {} if shape is None else {"x": shape}
    reads = [*inputs, *("" if x is None else name for name, x in names.items())]
    stored = {name: x for name, x in names.items() if x is not None}
    return make_model([node(operator, reads, ["y"], **attributes)], inputs, constants=stored)


def functions(depth, calls):
    """Each calls the next so many times."""
    header = '<domain: "my", opset_import: ["": 17, "my": 1]>'
    text = "g (float[1] x) => (float[] y) { y = my.f0(x) }"
    for i in range(depth):
        body = " ".join(f"v{n + 1} = my.f{i + 1}(v{n})" for n in range(calls))
        text += f"{header} f{i}(v0) => (v{calls}) {{ {body} }}"
    return parse(f"{text}{header} f{depth}(a) => (b) {{ b = Neg(a) }}")


def loop(rounds, step, declared="float[1]"):
    return parse(
        f"""g (float[1] x) => (float[] y) <int64 most = {{{rounds}}}, bool go = {{1}}> {{
            y = Loop(most, go, x) <
                body = b (int64 i, bool c, {declared} v) => (bool d, {declared} w) {{ {step} }}>
        }}"""
    )


def lying_tensor():
    model = one_node("Add", np.float32([1]), shape=[1])
    model.graph.initializer[0].dims[:] = [2**26]
    return model


def sparse_tensor():
    values = helper.make_tensor("w", TensorProto.FLOAT, [1], [1])
    indices = helper.make_tensor("i", TensorProto.INT64, [1], [0])
    model = make_model([node("Add", ["x", "w"], ["y"])], {"x": [1]})
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [HUGE]))
    return model


def tflite(name, *inputs):
    operator = Op(name, list(inputs), [inputs[-1].like() if name != "TILE" else inputs[0].like()])
    return tflite_models.serialize(tflite_models.make_model([operator])[0])


TOO_MUCH = {
    "an input": lambda: one_node("Relu", shape=[2**16, 2**15]),
    "axes": lambda: one_node("Reshape", [1] * 32 + [4]),
    "a fill": lambda: one_node("ConstantOfShape", [HUGE], shape=None),
    "an empty fill": lambda: one_node("ConstantOfShape", [0, HUGE, HUGE], shape=None),
    "a range": lambda: one_node("Range", 0, 2**30, 1, shape=None),
    "a tiling": lambda: one_node("Tile", [1, 1, 2**20, 2**20]),
    "padding": lambda: one_node("Pad", [0, 0, 0, 0, 0, 0, 0, HUGE]),
    "a size": lambda: one_node("Resize", None, None, [1, 1, 2**29, 1]),
    "a window": lambda: one_node("MaxPool", kernel_shape=[1, 1], pads=[2**30] * 4),
    "a stride": lambda: one_node("MaxPool", kernel_shape=[1, 1], strides=[HUGE, 1]),
    "classes": lambda: one_node("OneHot", [0], HUGE, [0, 1], shape=None),
    "a table that fits": lambda: one_node("OneHot", [0] * 64, 2**27, [0, 1], shape=None),
    "parts": lambda: one_node("SplitToSequence", shape=[2**26]),
    "bins": lambda: one_node("RoiAlign", BOX[:, 1:], [0], output_height=2**26, output_width=99),
    "samples": lambda: one_node("RoiAlign", BOX[:, 1:], [0], sampling_ratio=2**26),
    "pooled regions": lambda: one_node("MaxRoiPool", BOX, pooled_shape=[2**26, 2**26]),
    "a transform": lambda: one_node("DFT", 2**30, shape=[1, 4, 1]),
    "a sparse tensor": sparse_tensor,
    "nesting": lambda: functions(limits.MOST_NESTING + 1, 1),
    "calls": lambda: functions(30, 2),
    "rounds": lambda: loop(HUGE, "d = Identity(c) w = Neg(v)"),
    "a TFLite fill": lambda: tflite("FILL", const([2**20, 2**20]), Maker("float32", 0)()),
    "a TFLite tiling": lambda: tflite("TILE", Maker("float32", 0)(4), const([2**30])),
    "a TFLite range": lambda: tflite("RANGE", const(0), const(2**30), const(1)),
}


def peak_of_refusing(model, message, device="reference"):
    Session(one_node("Relu"), device=device)  # Imports are not the model's doing.
    tracemalloc.start()
    try:
        with pytest.raises(ModelError, match=message):
            Session(model, device=device)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("what", TOO_MUCH)
def test_too_much_is_refused_before_it_is_allocated(what):
    assert peak_of_refusing(TOO_MUCH[what](), "the limit is|nested more than") < 32 << 20


def test_a_tensor_that_claims_more_than_it_holds():
    assert peak_of_refusing(lying_tensor(), "'c0' does not fill", "auto") < 32 << 20


def test_what_is_within_the_limits_runs():
    x = np.ones(1, np.float32)
    assert Session(functions(limits.MOST_NESTING - 2, 1), device="reference")(x) == -1
    assert Session(one_node("Reshape", [1] * 32, shape=[1]))(x).ndim == 32
    Session(one_node("Relu", shape=[limits.MOST_ELEMENTS]), device="reference")


@pytest.mark.parametrize("device", ["reference", "auto"])
def test_a_loop_that_never_ends(device, monkeypatch):
    monkeypatch.setattr(limits, "MOST_ROUNDS", 1500)
    model = loop(0, "w = Abs(v) d = Equal(w, w)")
    model.graph.node[0].input[0] = ""
    with pytest.raises(ModelError, match="not ended after 1,500 rounds"):
        Session(model, device=device)(np.ones(1, np.float32))


def test_a_loop_that_never_stops_growing(monkeypatch):
    monkeypatch.setattr(limits, "MOST_UNROLLED", 50)
    with pytest.raises(ModelError, match=r"51 rounds.*the limit is 50"):
        Session(loop(999, "d = Identity(c) w = Concat<axis = 0>(v, x)", "float[]"))


def test_an_input_beyond_32_bit_indices_is_refused_without_a_copy():
    with pytest.raises(ModelError, match="the limit is 2,143,289,344 elements"):
        Session(nn.relu)(np.broadcast_to(np.int8(0), 2**31))


def test_external_data_may_not_lead_outside_through_a_link(tmp_path):
    (folder := tmp_path / "model").mkdir()
    model, weights = one_node("Add", Random()(4), shape=[4]), folder / "weights"
    onnx.save(
        model, folder / "m.onnx", save_as_external_data=True, location="weights", size_threshold=0
    )
    weights.symlink_to(weights.rename(tmp_path / "secret"))
    with pytest.raises(ModelError, match="leads outside the model's folder"):
        Session(folder / "m.onnx")
    # As in Hugging Face's cache, where both are links into one folder.
    (folder / "m.onnx").symlink_to((folder / "m.onnx").rename(tmp_path / "blob"))
    assert Session(folder / "m.onnx", device="reference")(np.ones(4, np.float32)).shape == (4,)
