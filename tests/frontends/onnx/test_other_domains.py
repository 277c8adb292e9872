"""Class labels that are strings, and what only ONNX Runtime writes."""

import numpy as np
import pytest
from support.arrays import Random
from support.onnx_cases.case import op
from support.onnx_cases.ml import COUNTS, linear_classifier, ml, svm_classifier, tree_classifier
from support.onnx_models import make_model, node, parse, run_onnxruntime
from support.onnx_values import assert_same

from clarinet import ModelError, Session, UnsupportedError

random = Random()
NAMES = ["gull", "émeu", "tern"]
SERIES, HEADS = random(2, 3, 5), random(2, 3, 8)
CASES = [
    linear_classifier(3, 3, classlabels_ints=None, classlabels_strings=NAMES),
    tree_classifier([0], 2, classlabels_int64s=None, classlabels_strings=NAMES[:2]),
    ml("LabelEncoder", COUNTS, classes_strings=NAMES),
    ml("LabelEncoder", COUNTS, opset=2, keys_int64s=[4, 0, 2], values_strings=NAMES),
    ml("CategoryMapper", COUNTS, cats_int64s=[4, 0, 2], cats_strings=NAMES, default_string="?"),
    ml("OneHotEncoder", ["tern", "auk"], fed=(), cats_strings=NAMES),
    op("com.microsoft.CausalConvWithState", SERIES, random(3, 1, 4), outputs=2, ndim=1),
    op(
        "com.microsoft.LinearAttention",
        *(HEADS, random(2, 3, 8), random(2, 3, 8)),
        outputs=2,
        q_num_heads=2,
        kv_num_heads=2,
        update_rule="linear",
    ),
    *(
        op(
            "com.microsoft.FusedGemm",
            *(random(2, 3), random(3, 4)),
            activation=name,
            activation_alpha=2.0,
            activation_beta=0.5,
        )
        for name in ("ParametricSoftplus", "ScaledTanh")
    ),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_operator_matches_onnxruntime(case):
    session = Session(case.model, device="reference", fallback=False)
    assert_same(session.run(None, case.feed), case.expected())


def test_a_network_from_scikit_learn_runs_on_the_device():
    model = parse("""g (float[n, 2] x) => (string[n] label, seq(map(string, float[])) chances)
        <float[2, 3] w = {1, -2, 0.5, -1, 0.3, 2}, string[3] classes = {"c", "a", "b"},
        int64[1] flat = {-1}> {
        scaled = ai.onnx.ml.Scaler <offset = [0.1, 0.2], scale = [2.0, 3.0]> (x)
        scores = MatMul(scaled, w)
        probabilities = Softmax(scores)
        best = ArgMax <axis = 1> (probabilities)
        found = ai.onnx.ml.ArrayFeatureExtractor(classes, best)
        label = Reshape(found, flat)
        chances = ai.onnx.ml.ZipMap <classlabels_strings = ["c", "a", "b"]> (probabilities) }""")
    session, feed = Session(model, fallback=False), {"x": random(6, 2)}
    assert_same(session.run(None, feed), run_onnxruntime(model, feed))


@pytest.mark.sweep
def test_the_probabilities_of_an_svm_on_the_device():
    case = svm_classifier([3, 2, 4], has_probabilities=True)
    assert_same(Session(case.model, fallback=False).run(None, case.feed), case.expected())


def test_a_tree_with_a_cycle():
    case = tree_classifier([0], 2)
    case.attributes["nodes_truenodeids"][2] = 0
    with pytest.raises(ModelError, match="cycle"):
        Session(case.model, device="reference")


def test_an_option_that_onnx_did_not_adopt_is_refused():
    case = op("com.microsoft.CausalConvWithState", SERIES, random(3, 1, 4), channels_last=1)
    with pytest.raises(UnsupportedError, match="CausalConvWithState"):
        Session(case.model, device="reference")


def test_a_model_that_was_optimized_for_one_cpu():
    blocked = node("ReorderInput", ["x"], ["y"], domain="com.microsoft.nchwc")
    with pytest.raises(UnsupportedError, match=r"for one CPU.*original model.*ENABLE_EXTENDED"):
        Session(make_model([blocked], {"x": np.zeros((1, 8, 2, 2), "f4")}), device="reference")


def test_a_fused_activation_without_its_parameters():
    case = op("com.microsoft.FusedGemm", random(2, 3), random(3, 4), activation="ScaledTanh")
    with pytest.raises(ModelError, match="needs alpha and beta"):
        Session(case.model, device="reference").run(None, case.feed)
