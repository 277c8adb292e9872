"""The standard back-end interface. `make conformance` takes ONNX's own cases through it."""

import numpy as np
import pytest
from support.arrays import Random, assert_close
from support.onnx_models import make_model, node

from clarinet import backend

X = Random()(2, 3)
MODEL = make_model([node("Relu", ["x"], ["y"])], {"x": X})


@pytest.mark.parametrize("inputs", [X, [X], {"x": X}], ids=["bare", "list", "dict"])
def test_outputs_go_by_position_and_by_name(inputs):
    outputs = backend.run_model(MODEL, inputs)
    assert_close(outputs[0], X.clip(0))
    assert outputs["y"] is outputs[0]


def test_a_node_runs_in_the_opset_that_is_asked_for():
    clip = node("Clip", ["x"], ["y"], min=0.0)
    assert_close(backend.run_node(clip, [X], "reference", opset_version=9)[0], X.clip(0))
    (rows,) = backend.run_node(node("Softmax", ["x"], ["y"], axis=0), [X], "reference")
    assert_close(rows.sum(0), np.ones(3, np.float32))


def test_what_is_supported():
    assert backend.supports_device("CPU")
    assert not backend.supports_device("CUDA")
    assert backend.is_compatible(MODEL)
    assert not backend.is_compatible(make_model([node("Unheard", ["x"], ["y"])], {"x": X}))
