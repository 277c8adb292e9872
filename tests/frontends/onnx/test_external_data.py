"""A model whose files change under a session gives its old results, or a ModelError."""

import os
import pickle
import sys

import numpy as np
import onnx
import pytest
from support.arrays import Random, assert_close
from support.onnx_models import make_model, node

from clarinet import ModelError, Session, tools
from clarinet.frontends import large_file

X = Random()(3, 128)
not_on_windows = pytest.mark.skipif(sys.platform == "win32", reason="it locks open files")


def export(folder, seed, last="Add", **options):
    """Gives the model's result for `X`."""
    random = Random(seed)
    weights = {"a": random(128, 128), "b": random(128)}
    nodes = [node("MatMul", ["x", "a"], ["h"]), node(last, ["h", "b"], ["y"])]
    folder.mkdir(exist_ok=True)
    model = make_model(nodes, {"x": ["n", 128]}, constants=weights)
    options |= {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
    onnx.save(model, folder / "model.onnx", **options)
    return X @ weights["a"] + weights["b"]


@pytest.fixture
def files(tmp_path):
    """A session that has run, its result, its weights file, and another one like it."""
    expected = export(tmp_path / "old", 0)
    export(tmp_path / "new", 1)
    session = Session(tmp_path / "old/model.onnx", device="reference")
    session(X[:1])
    return session, expected, tmp_path / "old/weights", tmp_path / "new/weights"


@pytest.mark.parametrize("how", ["same size", "same size and time", "appended", "cut"])
def test_writing_into_the_weights_file_is_noticed(files, how):
    session, _, old, new = files
    before = old.stat()
    contents = {"appended": old.read_bytes() + new.read_bytes(), "cut": b""}
    old.write_bytes(contents.get(how, new.read_bytes()))
    if how == "same size and time":
        os.utime(old, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(ModelError, match="weights has changed since it was opened"):
        session(X)


@not_on_windows
def test_the_weights_file_may_be_replaced_or_deleted(files):
    session, expected, old, new = files
    new.replace(old)
    assert_close(session(X), expected)
    old.unlink()
    assert_close(session(X[:2]), expected[:2])


@not_on_windows
@pytest.mark.parametrize("changed", ["weights", "model.onnx"])
def test_whatever_loads_the_model_again_notices(files, changed, tmp_path):
    session, expected, old, _ = files
    early = pickle.dumps(session)
    assert_close(pickle.loads(early)(X), expected)
    export(tmp_path / "other", 1, last="Mul")
    (tmp_path / "other" / changed).replace(old.with_name(changed))
    for pickled in (early, pickle.dumps(session)):
        with pytest.raises(ModelError, match="changed since the session was opened"):
            pickle.loads(pickled)
    with pytest.raises(ModelError, match="changed since the session was opened"):
        tools.compare(session, {"x": X})


def test_more_files_than_can_stay_open(tmp_path, monkeypatch):
    monkeypatch.setattr(large_file, "MOST_OPEN_FILES", 0)
    expected = export(tmp_path, 0, all_tensors_to_one_file=False)
    session = Session(tmp_path / "model.onnx", device="reference")
    assert_close(session(X), expected)
    np.zeros((128, 128), "f4").tofile(tmp_path / "zeros")
    (tmp_path / "zeros").replace(tmp_path / "a")
    with pytest.raises(ModelError, match="has changed since it was opened"):
        session(X[:1])
