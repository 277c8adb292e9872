import onnx
import pytest
from support.onnx_models import HOSTILE, small_cnn


@pytest.fixture
def cnn(tmp_path, monkeypatch):
    """The path of a model whose ReLU has a hostile name, in the working folder."""
    monkeypatch.chdir(tmp_path)
    model = small_cnn()
    model.graph.node[2].name = HOSTILE
    onnx.save(model, "cnn.onnx")
    return "cnn.onnx"
