"""Every integer tensor of the trained TFLite models equals that of LiteRT's reference kernels.

A classifier's output is mostly zeros, and would hide a difference in the layers before it.
"""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from support.harness import hardware, on_this_device
from support.real_models import models
from support.tflite_models import litert, run_litert, serialize

import clarinet
from clarinet.kernels.targets.named import TARGETS


def with_every_integer_tensor_as_output(content):
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    graph, types = model.subgraphs[0], schema.TensorType
    graph.outputs = [
        int(index)
        for operator in graph.operators
        for index in operator.outputs
        if graph.tensors[index].type in (types.UINT8, types.INT8, types.INT16)
    ]
    return serialize(model)


@pytest.mark.parametrize("path", models("*int*/model.tflite"))
@pytest.mark.parametrize("device", ["reference", "auto"])
@pytest.mark.sweep  # `make models` runs it.
def test_every_tensor_is_exact(path, device):
    check_every_tensor(path, device)


@pytest.mark.parametrize("path", models("*int*/model.tflite"))
@pytest.mark.sweep
def test_without_int64_or_exact_division(path, monkeypatch):
    monkeypatch.setattr(hardware(), "profile", on_this_device(TARGETS["v3d"]))
    check_every_tensor(path, "auto")


def check_every_tensor(path, device):
    content = with_every_integer_tensor_as_output(path.read_bytes())
    feed = dict(np.load(path.with_name("inputs.npz")))
    session, oracle = clarinet.Session(content, device=device, fallback=False), litert(content)
    for _ in range(2):  # A recurrent model's second run starts from the state of its first.
        results = zip(
            session.get_outputs(), session.run(None, feed), run_litert(oracle, feed), strict=True
        )
        for info, found, wanted in results:
            np.testing.assert_array_equal(found, wanted, info.name, strict=True)
