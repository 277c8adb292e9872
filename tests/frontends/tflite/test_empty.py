"""Each operator with an axis of no elements, against LiteRT's shapes."""

import re

import numpy as np
import pytest
from support import tflite_cases, tflite_mediapipe_cases, tflite_recurrent_cases
from support.guesses import forbid_guesses
from support.tflite_models import Maker, Op, litert, make_model, serialize

import clarinet

RECIPES = tflite_cases.RECIPES + tflite_recurrent_cases.RECIPES + tflite_mediapipe_cases.RECIPES
# With an empty axis these mean nothing, or other inputs no longer fit, which LiteRT does not notice
# before it runs.
REFUSED = "GATHER|SCATTER|POOL_2D|RESIZE|detection|SET_DIAG|STRIDED_SLICE|REVERSE_SEQUENCE|SEGMENT"
# LiteRT knows these shapes only after a run, or takes them from an input that is not emptied.
NO_ORACLE = "SEGMENT|UNIQUE|WHERE|TRANSPOSE_CONV|STABLEHLO_PAD"


def emptied(recipe):
    """The model without each axis of its first input in turn, in all inputs that share it."""
    first = next(iter(make_model(recipe.operators())[1].values()), None)
    for axis, extent in enumerate(np.shape(first)):
        operators = recipe.operators()
        for x in (x for op in operators for x in op.inputs if x is not None):
            if x.role == "input" and np.shape(x.value)[axis : axis + 1] == (extent,):
                x.value = np.take(x.value, np.arange(0), axis)
        model, feed = make_model(operators)
        yield serialize(model), feed


def oracles_shapes(content):
    try:
        return [tuple(x["shape"]) for x in litert(content).get_output_details()]
    except (RuntimeError, ValueError):
        return None


def run(content, feed):
    return clarinet.Session(content, device="reference", fallback=False).run(None, feed)


@pytest.mark.parametrize(
    "recipe", {x.label: x for x in reversed(RECIPES)}.values(), ids=lambda x: x.label
)
def test_one_recipe_of_each_kind(recipe, monkeypatch):
    if "RESHAPE" not in recipe.label:  # There the model asks for a guess.
        forbid_guesses(monkeypatch)
    for content, feed in emptied(recipe):
        expected = None if re.search(NO_ORACLE, recipe.label) else oracles_shapes(content)
        try:
            found = [x.shape for x in run(content, feed)]
        except clarinet.Error:
            assert expected is None or re.search(REFUSED, recipe.label), feed
        else:
            assert expected in (None, found), feed


@pytest.mark.parametrize(
    "label",
    ["NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", "fast detections", "regular detections"],
)
def test_nothing_is_found_among_no_boxes(label):
    (op,) = next(x for x in RECIPES if x.label == label).operators()
    count = max(op.inputs[0].value.shape)
    for x in op.inputs:
        x.value = x.value[*(slice(0 if n == count else n) for n in x.value.shape), ...]
    model, feed = make_model([op])
    assert all(x.size and not x.any() for x in run(serialize(model), feed))


def test_a_fully_connected_layer_without_features_gives_its_bias():
    make = Maker("float32", 0)
    x, bias = make(3, 0), make(5).stored()
    model, feed = make_model([Op("FULLY_CONNECTED", [x, make(5, 0), bias], [x.like()])])
    np.testing.assert_array_equal(run(serialize(model), feed)[0], np.tile(bias.value, (3, 1)))
