"""A large model's weights stay in its file."""

import sys

import onnx
import pytest
from support.arrays import Random, assert_close
from support.onnx_models import make_model, node

from clarinet import ModelError, Session
from clarinet.frontends import loading
from clarinet.frontends.onnx.outline import outline

random = Random()
X, WEIGHTS = random(2, 64), {"a": random(64, 4096), "bias": random(1), "b": random(4096, 8)}
EXPECTED = (X @ WEIGHTS["a"] + WEIGHTS["bias"]) @ WEIGHTS["b"]


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "LARGEST_KEPT_FILE", 1000)
    nodes = [
        node("MatMul", ["x", "a"], ["h"]),
        node("Add", ["h", "bias"], ["i"]),
        node("MatMul", ["i", "b"], ["y"]),
    ]
    onnx.save(make_model(nodes, {"x": ["n", 64]}, ["y"], WEIGHTS), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def test_the_outline_is_the_model_without_its_large_weights(path):
    whole = path.read_bytes()
    content, places = outline(whole)
    model = onnx.ModelProto.FromString(content)
    assert len(content) < 500
    for position, place in places.items():
        model.graph.initializer[position].raw_data = whole[place.start : place.stop]
    assert model == onnx.load(path)


@pytest.mark.skipif(sys.platform == "win32", reason="it locks open files")
def test_the_file_may_be_deleted(path):
    session = Session(path, device="reference")
    path.unlink()
    assert_close(session(X), EXPECTED)


def test_writing_over_the_file_is_noticed(path):
    session = Session(path, device="reference")
    path.write_bytes(path.read_bytes() + b"\x08\x09")
    with pytest.raises(ModelError, match="has changed since it was opened"):
        session(X)


@pytest.mark.parametrize("length", [1001, 500_000, -1])
def test_a_file_that_is_cut_short(path, length):
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(ModelError, match="cut short"):
        Session(path, device="reference")
