"""Each operator against LiteRT's reference kernels: bit for bit, unless its recipe has a bound."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType
from flatbuffers import flexbuffers
from scipy import linalg
from support import tflite_cases, tflite_mediapipe_cases, tflite_recurrent_cases
from support.arrays import assert_close
from support.harness import Case, check_cases, hardware
from support.tflite_models import Maker, Op, const, litert, make_model, run_litert, serialize

import clarinet
from clarinet.frontends.tflite.registry import OPERATORS

STATELESS, RECURRENT = tflite_cases.RECIPES, tflite_recurrent_cases.RECIPES
GROUPS = 24


def label(recipe):
    return f"{recipe.label}-{recipe.dtype}"


def compare(recipe, seed, device, runs):
    model, feed = make_model(recipe.operators(seed))
    content = serialize(model)
    # Its reference kernel leaves out each window's last channel; its usual kernel does not.
    is_faulty = recipe.label == "LOCAL_RESPONSE_NORMALIZATION"
    oracle = litert(content, OpResolverType.BUILTIN) if is_faulty else litert(content)
    session = clarinet.Session(content, device=device, fallback=False)
    for run in range(runs):
        if run == 3:
            oracle.reset_all_variables()
            session.reset()
        feed = {name: np.roll(x, run).reshape(x.shape) for name, x in feed.items()}
        for found, wanted in zip(session.run(None, feed), run_litert(oracle, feed), strict=True):
            if recipe.bound:
                assert found.shape == wanted.shape
                np.testing.assert_allclose(found.astype(int), wanted.astype(int), atol=recipe.bound)
            else:
                assert_close(found, wanted)


@pytest.mark.parametrize("recipe", STATELESS, ids=label)
def test_operator_matches_litert(recipe):
    for seed in range(5 if recipe.dtype in tflite_cases.QUANTIZED else 1):
        compare(recipe, seed, "reference", runs=1)


@pytest.mark.parametrize("recipe", RECURRENT, ids=label)
def test_state_matches_litert_over_several_runs_and_a_reset(recipe):
    for seed in range(3):
        compare(recipe, seed, "reference", runs=5)


@pytest.mark.parametrize(
    "recipe",
    [pytest.param(x, marks=[] if "all" in x.label else [pytest.mark.sweep]) for x in RECURRENT],
    ids=label,
)
def test_state_on_the_device(recipe):
    compare(recipe, 0, "auto", runs=5)


@pytest.mark.parametrize(
    "group", [0, *(pytest.param(n, marks=pytest.mark.sweep) for n in range(1, GROUPS))]
)
def test_operators_on_the_device(group):
    cases = []
    for recipe in STATELESS[group::GROUPS]:
        model, feed = make_model(recipe.operators())
        is_static = feed and recipe.label not in ("UNIQUE", "WHERE")  # Their data decides shapes.
        if not hardware().profile.supports(np.dtype(recipe.dtype)):
            continue
        if is_static:
            session = clarinet.Session(serialize(model), device="reference")
            cases.append(Case(label(recipe), session, list(feed.values())))
        else:
            compare(recipe, 0, "auto", runs=1)
    check_cases(cases)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize(
    ("name", "planar"), [("MaxPool3D", "MAX_POOL_2D"), ("AveragePool3D", "AVERAGE_POOL_2D")]
)
def test_3d_pooling(name, planar, dtype):
    """LiteRT lacks these, but a window over two whole rows is a 2-D one over both side by side."""
    x = Maker(dtype, 0)(1, 7, 2, 6, 3)
    options = {"ksize": [1, 3, 2, 6, 1], "strides": [1, 2, 2, 6, 1], "padding": "SAME"}
    model, feed = make_model([Op(name, [x], [x.like()], custom=flexbuffers.Dumps(options))])
    flat = replace(x, value=x.value.reshape(1, 7, 12, 3))
    window = {"filterHeight": 3, "filterWidth": 12, "strideH": 2, "strideW": 12}
    oracle, flat_feed = make_model([Op(planar, [flat], [x.like()], "Pool2D", window)])
    (expected,) = run_litert(litert(serialize(oracle)), flat_feed)
    assert_close(clarinet.Session(serialize(model))(*feed.values()), expected[:, :, None])


@pytest.mark.parametrize("size", [8, 256])
def test_hadamard_rotation(size):
    model, feed = make_model([tflite_cases.hadamard_rotation(Maker("float32", 0), size)])
    (x,) = feed.values()
    expected = x.reshape(-1, size) @ linalg.hadamard(size, np.float32) / size**0.5
    assert_close(
        clarinet.Session(serialize(model), device="reference")(x), expected.reshape(x.shape)
    )


def test_every_operator_has_a_recipe():
    recipes = STATELESS + RECURRENT + tflite_mediapipe_cases.RECIPES
    tested = {op.name for recipe in recipes for op in recipe.operators()}
    tested_apart = {"AveragePool3D", "DENSIFY", "MaxPool3D", "aeq.hadamard_rotation"}
    assert set(OPERATORS) - tested == tested_apart


@pytest.mark.parametrize(
    ("name", "table", "corners", "centers"),
    [
        (name, table, corners, centers)
        for name, table in [
            ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor"),
            ("RESIZE_BILINEAR", "ResizeBilinear"),
        ]
        for corners, centers in itertools.product([False, True], repeat=2)
        if not (corners and centers and "BILINEAR" in name)  # LiteRT refuses that.
    ],
)
def test_resizing_where_the_last_bit_of_a_position_counts(name, table, corners, centers):
    options = {"alignCorners": corners, "halfPixelCenters": centers}
    sizes = [((1, 26), (5, 22)), ((14, 2), (46, 41)), ((7, 3), (1, 4))]
    if corners:  # Without, LiteRT's rounded step takes it past the end of the input.
        sizes.append(((2, 7), (83, 1)))
    for old, new in sizes:
        x = Maker("int8", 0)(1, *old, 2)
        model, feed = make_model([Op(name, [x, const(new)], [x.like()], table, options)])
        (expected,) = run_litert(litert(content := serialize(model)), feed)
        assert_close(clarinet.Session(content, device="reference")(x.value), expected)
