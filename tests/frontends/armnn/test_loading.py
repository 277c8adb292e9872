"""`.armnn` files: their schemes, open shapes, damage, and the commands."""

import pickle
import struct

import numpy as np
import pytest
from flatbuffers.table import Table
from support.armnn import layers
from support.armnn.checking import from_23_08, run_file
from support.armnn.making import Maker
from support.arrays import assert_close
from typer.testing import CliRunner

import clarinet
import clarinet.compat.pyarmnn as ann
from clarinet.cli import app
from clarinet.compat.pyarmnn.serializing import serialized
from clarinet.frontends.armnn import schema
from clarinet.frontends.armnn.records import Record, decode, encode


def built(name):
    """A case's inputs, its results, and its file as records: input layers first."""
    maker = next(x for x in layers.CASES if x.name == name).build(ann)
    return maker.inputs, maker.run(), decode(serialized(maker.network), schema.GRAPH)


def written(graph):
    return encode(graph, schema.GRAPH, schema.IDENTIFIER)


def common(layer):
    return getattr(layer.value, "bound", layer.value).common


def sample():
    return from_23_08()["convolution-padded-NHWC-uint8"]["file"].tobytes()


@pytest.mark.parametrize(
    ("name", "retired"),
    [
        ("unary-Abs-float32", "Abs"),
        ("unary-Rsqrt-float32", "Rsqrt"),
        ("comparison-Equal-float32", "Equal"),
        ("comparison-Greater-float32", "Greater"),
        ("concat-2-uint8", "Merger"),
        ("resize-Bilinear_plain-NHWC-float32", "ResizeBilinear"),
        ("gather-uint8", "Gather"),
    ],
)
def test_a_file_of_2019(name, retired):
    """It numbers layers as it likes, counts its ends by those numbers, and has older names."""
    inputs, (expected,), graph = built(name)
    layer = graph.layers[-2]
    layer.kind, graph.schemes = retired, None
    if retired == "Gather":
        layer.value.options = None
    for x in map(common, graph.layers):
        x.number = 100 - x.number
        for slot in x.inputs:
            slot.source[0] = 100 - slot.source[0]
        for slot in x.outputs:
            slot.info.type = {"QAsymmU8": "OldQAsymmU8"}.get(slot.info.type.name, slot.info.type)
    graph.input_ids, graph.output_ids = [100, 99][: len(inputs)], [101 - len(graph.layers)]
    graph.layers.reverse()
    assert_close(run_file(written(graph), inputs)[0].view(expected.dtype), expected)


def test_old_depthwise_weights_keep_a_scale_for_each_output():
    inputs, _, graph = built("depthwise-2-NHWC-int8")
    weights = graph.layers[1].value.weights
    weights.info.scales, weights.info.scale_axis = np.arange(1, 7) / 200, 3
    (expected,) = run_file(written(graph), inputs)
    weights.value.data = weights.value.data.reshape(3, 3, 3, 2).transpose(3, 2, 0, 1).ravel()
    weights.info.shape, weights.info.scale_axis = [2, 3, 3, 3], 0
    graph.schemes.weights_layout = 0
    assert_close(run_file(written(graph), inputs)[0], expected)


def test_an_open_batch_may_vary():
    (x,), (expected,), graph = built("convolution-padded-NCHW-float32")
    common(graph.layers[0]).outputs[0].info.known_extents = [False, True, True, True]
    common(graph.layers[1]).outputs[0].info.dimensionality = schema.UNKNOWN_RANK
    session = clarinet.Session(written(graph), device="reference")
    assert [y.shape for y in session.get_inputs() + session.get_outputs()] == [
        [None, 3, 7, 8],
        None,
    ]
    for items in [1], [0, 1, 0]:
        assert_close(session(x[items]), expected[items])


def test_an_input_slot_may_see_another_shape():
    (x,), _, graph = built("floor-float32")
    layer = common(graph.layers[1])
    layer.outputs[0].info.shape = [6, 4]
    layer.inputs[0].is_overridden, layer.inputs[0].info = True, layer.outputs[0].info
    assert_close(run_file(written(graph), [x])[0], np.floor(x).reshape(6, 4))


def test_a_session_describes_the_file_and_can_be_stored_and_pickled(tmp_path, with_store):
    (path := tmp_path / "réseau 1.bin").write_bytes(sample())
    x = np.arange(336).astype("uint8").reshape(2, 7, 8, 3)
    first = clarinet.Session(path)
    assert first.get_inputs()[0].quantization == clarinet.Quantization(1 / 31, 120)
    assert [(y.name, y.shape) for y in first.get_outputs()] == [("y0", [2, 3, 4, 4])]
    assert_close(first(x), pickle.loads(pickle.dumps(first))(x))


def test_the_commands_open_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.armnn").write_bytes(sample())
    np.save("x.npy", np.zeros((2, 7, 8, 3), "uint8"))
    for command in "run --input x.npy", "inspect", "profile", "compare", "bench --runs 2":
        result = CliRunner().invoke(app, [*command.split(), "m.armnn"])
        assert result.exit_code == 0, result.output


def test_layers_get_names_that_differ():
    m = Maker(ann)
    x = m.input([2])
    for name in "x0", "x0", None:
        layer = m.network.AddFloorLayer(name)
        x.Connect(layer.GetInputSlot(0))
        x = layer.GetOutputSlot(0)
    x.Connect(m.network.AddOutputLayer(7).GetInputSlot(0))
    session, seen = clarinet.Session(serialized(m.network), device="reference"), []
    session.run(["output_7"], {"x0": m.inputs[0]}, debug=lambda layer: seen.append(layer.node))
    assert seen == ["x0#1", "x0#2", "floor_3"]


def test_a_file_that_is_cut_short_says_so():
    content = sample()
    for length in range(40, len(content) - 8, 37):
        with pytest.raises(clarinet.ModelError, match="Arm NN model, but it is cut short"):
            clarinet.Session(content[:length], device="reference")


def test_a_small_file_cannot_name_one_large_layer_again_and_again():
    _, _, graph = built("convolution-plain-NCHW-float32")
    graph.layers = [*[Record(kind="Floor")] * 9, graph.layers[1]]
    content = bytearray(written(graph))
    root = Table(content, Table(content, 0).Indirect(0))
    *places, last = range(first := root.Vector(root.Offset(4)), first + 40, 4)
    for place in places:
        struct.pack_into("<I", content, place, root.Indirect(last) - place)
    with pytest.raises(clarinet.ModelError):
        decode(bytes(content), schema.GRAPH)
    assert len(decode(bytes(content) + bytes(10_000), schema.GRAPH).layers[0].value.common.inputs)


@pytest.mark.parametrize(
    ("path", "value", "error", "message"),
    [
        ("kind", 200, clarinet.UnsupportedError, "does not know Arm NN's layer number 200"),
        ("kind", "Switch", clarinet.UnsupportedError, "does not implement Switch"),
        ("options.data_layout", 9, clarinet.UnsupportedError, "data_layout number 9"),
        (
            "options.stride_x",
            0,
            clarinet.ModelError,
            r"'convolution2d_1' \(Convolution2d\): stride",
        ),
        ("options.pad_top", 5, clarinet.ModelError, r"but is declared \(2, 4, 3, 4\)"),
        ("input.source", [1, 0], clarinet.ModelError, "as in a cycle"),
        ("input.source", [0, 1], clarinet.ModelError, "damaged"),
        ("output.shape", [2**20] * 4, clarinet.UnsupportedError, "too large: the limit is"),
        ("output.shape", [1] * 33, clarinet.UnsupportedError, "33 axes are too many"),
        ("output.scale", np.nan, clarinet.ModelError, "not finite"),
        ("output.offset", 256, clarinet.ModelError, "cannot have the offset 256"),
        ("weights.shape", [4, 3, 3, 3], clarinet.ModelError, "72 bytes are not a uint8 tensor"),
        ("value.bias", None, clarinet.ModelError, "its bias is missing"),
    ],
)
def test_a_bad_field_is_named(path, value, error, message):
    inputs, _, graph = built("convolution-padded-NCHW-uint8")
    layer = graph.layers[1]
    owners = {
        "": layer,
        "value": layer.value,
        "options": layer.value.options,
        "weights": layer.value.weights.info,
        "input": common(layer).inputs[0],
        "output": common(layer).outputs[0].info,
    }
    owner, _, field = path.rpartition(".")
    setattr(owners[owner], field, value)
    with pytest.raises(error, match=message):
        run_file(written(graph), inputs)
