import numpy as np
import onnx
import pytest
from support.arrays import Random, assert_close
from support.onnx_models import make_model, node, run_onnxruntime, small_cnn

import clarinet
from clarinet import ModelError, hub

X = Random()(1, 3, 8, 8)
(EXPECTED,) = run_onnxruntime(small_cnn(), {"x": X})


def load(model):
    return clarinet.Session(model, device="reference")


@pytest.fixture
def external(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(
        small_cnn(), path, save_as_external_data=True, location="weights.bin", size_threshold=0
    )
    return path


def test_a_model_is_told_from_its_content(tmp_path):
    path = tmp_path / "modèle sans extension"
    path.write_bytes(small_cnn().SerializeToString())
    for source in (path, str(path), path.read_bytes(), small_cnn()):
        assert_close(load(source)(X), EXPECTED)


def test_external_data(external):
    assert_close(clarinet.Session(external, fallback=False)(X), EXPECTED)


def test_a_hub_address_brings_its_external_data(external, monkeypatch):
    files = {("owner/name", f"onnx/{path.name}"): path for path in external.parent.iterdir()}
    monkeypatch.setattr(hub, "download", lambda *key: files[key])
    assert_close(load("hf://owner/name/onnx/model.onnx")(X), EXPECTED)


def test_faults_of_external_data(external):
    weights = external.with_name("weights.bin")
    with pytest.raises(ModelError, match="opened by its path"):
        load(external.read_bytes())
    weights.write_bytes(weights.read_bytes()[:-1])
    with pytest.raises(ModelError, match="too short to hold tensor 'fc'"):
        load(external)
    weights.unlink()
    with pytest.raises(ModelError, match=r"weights\.bin is missing"):
        load(external)


@pytest.mark.parametrize("location", ["../weights.bin", "/weights.bin", r"..\weights.bin"])
def test_external_data_stays_in_the_models_folder(external, location):
    model = onnx.load(external, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location
    external.write_bytes(model.SerializeToString())
    with pytest.raises(ModelError, match="outside the model's folder"):
        load(external)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("no such file.onnx", "cannot read no such file.onnx"),
        ("hf://owner/model.onnx", "does not have the form"),
        (b"", "is empty"),
        (small_cnn().SerializeToString()[:500], "cut short"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html><html>", "web page"),
        (b"<!-- Moved. --><html>", "web page"),
        (42, "not int"),
        (make_model([node(x, ["x"], ["y"]) for x in ("Abs", "Neg")], {"x": [1]}), "two nodes"),
        (make_model([node("Relu", ["z"], ["y"])], {"x": [1]}), "nothing in it has that name"),
        (
            make_model([node("Add", ["x", "y"], ["y"], "loop")], {"x": [1]}),
            "'loop' depends on its own",
        ),
        (make_model([node("Conv", ["x"], ["y"], "c")], {"x": [1]}), r"node 'c' \(Conv\).*weight"),
        (small_cnn((1, 4, 8, 8)), r"node 'conv' \(Conv\).*4 channels.*expect 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_model_is_a_model_error(source, message):
    with pytest.raises(ModelError, match=message):
        load(source)


def test_an_output_may_be_listed_twice():
    assert len(load(make_model([node("Relu", ["x"], ["y"])], {"x": X}, ["y", "y"]))(X)) == 2


def test_nodes_may_come_in_any_order():
    model = small_cnn()
    model.graph.node.reverse()
    assert_close(load(model)(X), EXPECTED)


def test_an_initializer_that_is_an_input_is_a_default():
    one = np.ones(2, np.float32)
    session = load(
        make_model([node("Add", ["x", "b"], ["y"])], {"x": one, "b": one}, constants={"b": one})
    )
    assert [info.name for info in session.get_inputs()] == ["x"]
    assert session(one).tolist() == [2, 2]
    assert session.run(None, {"x": one, "b": 4 * one})[0].tolist() == [5, 5]


def test_a_scatters_updates_take_the_type_of_its_data():
    feed = {"x": np.zeros((3, 4), np.float32), "rows": np.arange(4, dtype=np.uint8)[None]}
    scatter = node("ScatterND", ["x", "places", "rows"], ["y"])
    model = make_model([scatter], feed, constants={"places": np.int64([[1]])})
    (y,) = clarinet.Session(model, fallback=False).run(None, feed)
    assert_close(y, np.float32([[0, 0, 0, 0], [0, 1, 2, 3], [0, 0, 0, 0]]))
