import onnx
import onnxruntime
import pytest
from support.arrays import Random, assert_close
from support.onnx_models import small_cnn

import clarinet.compat.onnxruntime
from clarinet import InputError

X = Random()(1, 3, 8, 8)


def users_code(ort, path):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    assert "CPUExecutionProvider" in ort.get_available_providers()
    session = ort.InferenceSession(path, sess_options=options, providers=["CPUExecutionProvider"])
    session.set_providers(["CPUExecutionProvider"], [{}])
    (x,), (y,), meta = session.get_inputs(), session.get_outputs(), session.get_modelmeta()
    facts = x.name, x.shape, x.type, y.name, session.get_overridable_initializers()
    facts += meta.custom_metadata_map, meta.producer_name, meta.graph_name, meta.version
    return facts, session.run([y.name], {x.name: X}, ort.RunOptions())[0]


def test_code_moves_by_its_import(tmp_path):
    model = small_cnn(("batch", 3, 8, 8))
    model.producer_name, model.model_version = "somebody", 7
    onnx.helper.set_model_props(model, {"names": "{0: 'cat'}"})
    onnx.save(model, path := tmp_path / "cnn.onnx")
    ours, theirs = (users_code(ort, path) for ort in (clarinet.compat.onnxruntime, onnxruntime))
    assert ours[0] == theirs[0]
    assert_close(ours[1], theirs[1])


def test_our_providers_options_are_a_sessions():
    content, ort = small_cnn().SerializeToString(), clarinet.compat.onnxruntime
    providers = ["CUDAExecutionProvider", ("ClarinetExecutionProvider", {"device": "reference"})]
    session = ort.InferenceSession(content, None, providers)
    assert session.session.device.kind == "reference"
    session.set_providers(["ClarinetExecutionProvider"], [{"fallback": False}])
    assert session.session.device.kind != "reference"
    with pytest.raises(InputError, match="one dict for each"):
        ort.InferenceSession(content, providers=["CPUExecutionProvider"], provider_options=[{}, {}])
