from dataclasses import replace

import numpy as np
import pytest
from support.arrays import Random, assert_close
from support.harness import hardware
from support.onnx_models import make_model, node, run_onnxruntime

from clarinet import FallbackWarning, Session, UnsupportedError, nn
from clarinet.frontends.onnx.registry import OPERATORS

X = Random()(2, 3, 3)
NODES = [
    node("Transpose", ["x"], ["a"], perm=[0, 2, 1]),
    node("Relu", ["a"], ["b"]),
    node("Binarizer", ["b"], ["c"], "binarizer", domain="ai.onnx.ml", threshold=0.5),
    node("Neg", ["c"], ["d"]),
    node("Scaler", ["d"], ["y"], "scaler", domain="ai.onnx.ml", offset=[1.0], scale=[3.0]),
]


def with_ml(*arguments, **options):
    model = make_model(*arguments, **options)
    model.opset_import.add(domain="ai.onnx.ml", version=1)
    return model


MODEL = with_ml(NODES, {"x": ("n", 3, 3)}, ["d", "y"])


@pytest.fixture(autouse=True)
def _without_two_operators(monkeypatch):
    for name in ("ai.onnx.ml.Binarizer", "ai.onnx.ml.Scaler"):
        monkeypatch.delitem(OPERATORS, name)


@pytest.mark.parametrize("device", ["auto", "reference"])
def test_each_node_on_the_host_gets_one_warning(device):
    session = Session(MODEL, device=device)
    with pytest.warns(FallbackWarning) as caught:
        for x in (X, X, np.tile(X, (2, 1, 1))):
            for found, wanted in zip(session(x), run_onnxruntime(MODEL, {"x": x}), strict=True):
                assert_close(found, wanted)
    first, second = (str(warning.message) for warning in caught)
    assert "'binarizer'" in first
    assert "does not implement the operator ai.onnx.ml.Binarizer" in first
    assert "'scaler'" in second


def test_without_fallback_one_error_lists_them_all():
    with pytest.raises(UnsupportedError, match=r"(?s)'binarizer'.*Binarizer.*'scaler'.*Scaler"):
        Session(with_ml(NODES, {"x": X}), fallback=False)


def test_folding_a_constant_is_no_fallback():
    nodes = [node("Binarizer", ["c"], ["d"], domain="ai.onnx.ml"), node("Add", ["x", "d"], ["y"])]
    session = Session(with_ml(nodes, {"x": (3,)}, constants={"c": X}), fallback=False)
    assert_close(session([0, 0, 0]), (X > 0).astype(np.float32))
    assert [x.where for x in session.placement] == ["folded", "device"]


def test_a_node_that_the_host_cannot_take_either_is_listed_with_the_others():
    nodes = [*NODES, node("Unheard", ["y"], ["z"], "odd")]
    with pytest.raises(
        UnsupportedError, match=r"(?s)'binarizer'.*'odd'.*nor does ONNX's reference"
    ):
        Session(with_ml(nodes, {"x": ("n", 3, 3)}, ["z"]))


def test_the_error_also_lists_what_lies_beyond_a_read():
    nodes = [*NODES[:3], node("NonZero", ["c"], ["e"]), node("Cast", ["e"], ["d"], to=1), NODES[-1]]
    with pytest.raises(UnsupportedError, match=r"(?s)'binarizer'.*'scaler'"):
        Session(with_ml(nodes, {"x": X}), fallback=False)


@pytest.mark.parametrize("device", ["auto", "reference"])
def test_placement_says_where_each_node_runs_and_why(device):
    nodes = [*NODES, node("Shape", ["x"], ["shape"]), node("Abs", ["x"], ["unread"])]
    session = Session(with_ml(nodes, {"x": ("n", 3, 3)}, ["y", "shape"]), device=device)
    assert [x.node for x in session.placement if x.where == "host"] == ["binarizer", "scaler"]
    with pytest.warns(FallbackWarning):
        session(X)
    assert [(x.operator, x.where) for x in session.placement] == [
        ("Transpose", "device"),
        ("Relu", "device"),
        ("ai.onnx.ml.Binarizer", "host"),
        ("Neg", "device"),
        ("ai.onnx.ml.Scaler", "host"),
        ("Shape", "folded"),
        ("Abs", "folded"),
    ]
    assert "does not implement" in session.placement[2].reason
    assert all((x.reason is None) == (x.where == "device") for x in session.placement)


def test_the_data_may_decide_a_shape_on_the_host(monkeypatch):
    monkeypatch.delitem(OPERATORS, "NonZero")
    with pytest.warns(FallbackWarning):
        session = Session(make_model([node("NonZero", ["x"], ["y"])], {"x": X}))
        results = [session(x) for x in (X, X.clip(0))]
    assert [y.tolist() for y in results] == [np.argwhere(x).T.tolist() for x in (X, X > 0)]


def test_a_count_is_no_way_round_the_refusal(monkeypatch):
    monkeypatch.delitem(OPERATORS, "NonZero")
    with pytest.raises(UnsupportedError, match="fallback to the host is off"):
        Session(make_model([node("NonZero", ["x"], ["y"])], {"x": X > 0}), fallback=False)


def test_a_type_that_the_device_lacks(monkeypatch):
    monkeypatch.setattr(hardware(), "profile", replace(hardware().profile, has_float64=False))

    def function(x):
        wide = nn.sum(nn.relu(x).astype("float64"), 0)
        return [wide, wide.transpose(), nn.softmax(wide.astype("float32"))]

    with pytest.warns(FallbackWarning, match="the device has no float64"):
        results = (session := Session(function))(X)
    assert "the device has no float64" in [x.reason for x in session.placement]
    for found, wanted in zip(results, Session(function, device="reference")(X), strict=True):
        assert_close(found, wanted)
    with pytest.raises(UnsupportedError, match="no float64"):
        Session(function, fallback=False)(X)


def test_an_old_opset_keeps_its_meaning_on_the_host(monkeypatch):
    monkeypatch.delitem(OPERATORS, "RoiAlign")
    image, nodes = X[None], [node("RoiAlign", ["x", "boxes", "items"], ["y"], output_height=2)]
    constants = {"boxes": np.float32([[0, 0, 2, 2]]), "items": np.array([0])}
    model = make_model(nodes, {"x": image}, constants=constants, opset=11)
    with pytest.warns(FallbackWarning):
        assert_close(Session(model)(image), run_onnxruntime(model, {"x": image})[0])


def test_a_step_on_the_host_has_its_own_sizes_within_another_trace(monkeypatch):
    monkeypatch.setattr(hardware(), "profile", replace(hardware().profile, has_float64=False))
    inner = Session(lambda x: nn.sum(x.astype("float64"), 0).astype("float32"))
    rows = Random()(9, 5)
    with pytest.warns(FallbackWarning):
        inner(rows[:6])
    outer = Session(lambda x: x + inner(rows), device="reference")
    assert_close(outer(rows[0]), rows[0] + rows.sum(0))
