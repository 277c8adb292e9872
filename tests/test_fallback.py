from dataclasses import replace

import numpy as np
import pytest
from support.arrays import Random, assert_close
from support.harness import hardware
from support.onnx_models import make_model, node, run_onnxruntime

from clarinet import FallbackWarning, Session, UnsupportedError, nn

X = Random()(2, 3, 3)
NODES = [
    node("Transpose", ["x"], ["a"], perm=[0, 2, 1]),
    node("Relu", ["a"], ["b"]),
    node("Det", ["b"], ["c"], "determinant"),
    node("Neg", ["c"], ["d"]),
    node("Shrink", ["d"], ["y"], "shrink", bias=0.1),
]
MODEL = make_model(NODES, {"x": ("n", 3, 3)}, ["d", "y"])


@pytest.mark.parametrize("device", ["auto", "reference"])
def test_each_node_on_the_host_gets_one_warning(device):
    session = Session(MODEL, device=device)
    with pytest.warns(FallbackWarning) as caught:
        for x in (X, X, np.tile(X, (2, 1, 1))):
            for found, wanted in zip(session(x), run_onnxruntime(MODEL, {"x": x}), strict=True):
                assert_close(found, wanted)
    first, second = (str(warning.message) for warning in caught)
    assert "'determinant'" in first
    assert "does not implement the operator Det" in first
    assert "'shrink'" in second


def test_without_fallback_one_error_lists_them_all():
    with pytest.raises(UnsupportedError, match=r"(?s)'determinant'.*Det.*'shrink'.*Shrink"):
        Session(make_model(NODES, {"x": X}), fallback=False)


def test_folding_a_constant_is_no_fallback():
    nodes = [node("Det", ["c"], ["d"]), node("Add", ["x", "d"], ["y"])]
    model = make_model(nodes, {"x": (2,)}, constants={"c": X})
    assert_close(Session(model, fallback=False)([0, 0]), np.linalg.det(X))


@pytest.mark.parametrize(
    ("operator", "message"), [("Unheard", "nor does ONNX's reference"), ("NonZero", "in advance")]
)
def test_a_node_that_the_host_cannot_take_either(operator, message):
    with pytest.raises(UnsupportedError, match=f"node 'odd'.*{message}"):
        Session(make_model([node(operator, ["x"], ["y"], "odd")], {"x": X}))


def test_a_type_that_the_device_lacks(monkeypatch):
    monkeypatch.setattr(hardware(), "profile", replace(hardware().profile, has_float64=False))

    def function(x):
        wide = nn.sum(nn.relu(x).astype("float64"), 0)
        return [wide, wide.transpose(), nn.softmax(wide.astype("float32"))]

    with pytest.warns(FallbackWarning, match="the device has no float64"):
        results = Session(function)(X)
    for found, wanted in zip(results, Session(function, device="reference")(X), strict=True):
        assert_close(found, wanted)
    with pytest.raises(UnsupportedError, match="no float64"):
        Session(function, fallback=False)(X)


def test_an_old_opset_keeps_its_meaning_on_the_host():
    image, nodes = X[None], [node("RoiAlign", ["x", "boxes", "items"], ["y"], output_height=2)]
    constants = {"boxes": np.float32([[0, 0, 2, 2]]), "items": np.array([0])}
    model = make_model(nodes, {"x": image}, constants=constants, opset=11)
    with pytest.warns(FallbackWarning):
        assert_close(Session(model)(image), run_onnxruntime(model, {"x": image})[0])


def test_random_numbers_are_not_frozen_into_a_constant():
    nodes = [node("RandomNormal", [], ["noise"], shape=[3]), node("Add", ["x", "noise"], ["y"])]
    with pytest.raises(UnsupportedError, match="RandomNormal"):
        Session(make_model(nodes, {"x": X}))
