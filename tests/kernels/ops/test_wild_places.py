"""Operators that take places from their data, given the wildest ones.

Under Oclgrind any stray access fails. Elsewhere a far one crashes, and a near one gives another
result than the reference does.
"""

from dataclasses import replace

import numpy as np
import pytest
from support import onnx_cases, tflite_cases, tflite_models
from support.arrays import assert_close

from clarinet import Session, nn, vision

# Each with the inputs that hold places.
ONNX = {
    "DeformConv": [2],
    "Gather": [1],
    "GatherElements": [1],
    "GatherND": [1],
    "GridSample": [1],
    "MaxRoiPool": [1],
    "MaxUnpool": [1],
    "OneHot": [0],
    "ReverseSequence": [1],
    "RoiAlign": [1, 2],
    "ScatterElements": [1],
    "ScatterND": [1],
    "TensorScatter": [2],
    "com.microsoft.EmbedLayerNormalization": [0, 1],
    "com.microsoft.GatherBlockQuantized": [1],
    "com.microsoft.RotaryEmbedding": [1],
}
TFLITE = {
    "DYNAMIC_UPDATE_SLICE": [2],
    "EMBEDDING_LOOKUP": [0],
    "GATHER": [1],
    "GATHER_ND": [1],
    "REVERSE_SEQUENCE": [1],
    "SCATTER_ND": [0],
    "SPARSE_TO_DENSE": [0],
}
QUICK = ["GatherND", "GridSample", "ScatterND"]


def by_name(operators):
    return [x if x in QUICK else pytest.param(x, marks=pytest.mark.sweep) for x in operators]


def wild(like, random):
    if like.dtype.kind == "f":
        values = [np.nan, np.inf, -np.inf, 1e30, -1e30, 2**31, -(2**31), 64, -64, 0]
    else:
        ends = np.iinfo(like.dtype)
        values = [ends.min, ends.max, ends.max // 2 + 1, 2**31 - 1, -(2**31), 2**16, 64, -64, 0]
    return np.asarray(random.choice(np.array(values, like.dtype), like.shape))


def check(model, feed, places):
    sessions = [Session(model, device=x, fallback=False) for x in ("auto", "reference")]
    random = np.random.default_rng(0)
    for name in list(places) * 8:
        given = feed | {name: wild(feed[name], random)}
        for found, wanted in zip(*(x.run(None, given) for x in sessions), strict=True):
            assert_close(found, wanted)


@pytest.mark.parametrize("name", by_name(ONNX))
def test_onnx(name):
    case = next(x for x in onnx_cases.CASES if x.name == name and len(x.inputs) > max(ONNX[name]))
    case = replace(case, fed=(*case.fed, *ONNX[name]))
    check(case.model, case.feed, [f"x{i}" for i in ONNX[name]])


@pytest.mark.parametrize("name", by_name(TFLITE))
def test_tflite(name):
    (operator,) = next(x for x in tflite_cases.RECIPES if x.label == name).operators()
    for i in TFLITE[name]:
        operator.inputs[i].role = "input"
    model, feed = tflite_models.make_model([operator])
    check(tflite_models.serialize(model), feed, [f"t{i}" for i in TFLITE[name]])


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (lambda x, places: vision.warp_affine(x, places, inverse=True), (2, 3)),
        (lambda x, places: vision.warp_perspective(x, places, inverse=True), (3, 3)),
        (lambda x, places: vision.remap(x, places[0], places[1]), (2, 5, 9)),
        (lambda x, places: nn.roi_pool(x[None, None], places, 2), (4, 5)),
    ],
    ids=["warp_affine", "warp_perspective", "remap", "roi_pool"],
)
def test_functions(function, shape):
    feed = {"x": np.arange(99, dtype="f4").reshape(9, 11), "places": np.zeros(shape, "f4")}
    check(function, feed, ["places"])
