"""Options that no row of the tables uses, and arguments that a layer has to refuse."""

import itertools

import numpy as np
import pytest
from support import tflite_models
from support.arrays import Random, assert_close
from support.onnx_models import make_model, node, run_onnxruntime

import clarinet
from clarinet import ModelError, Quantization, nn

random = Random()
X = random(2, 4, 6, 6)
Q = Quantization(0.5)


def run(function, *inputs, device="reference"):
    return clarinet.Session(function, device=device, fallback=False)(*inputs)


@pytest.mark.parametrize("device", ["reference", pytest.param("auto", marks=pytest.mark.sweep)])
@pytest.mark.parametrize("scale", [1.0, 0.25])
def test_roi_pooling_matches_onnx_runtime(scale, device):
    x, generator = random(2, 3, 37, 64), np.random.default_rng(0)
    corners = generator.integers(-8, 72, (300, 2, 2)) / scale + generator.choice([0, 0.5, 2], 1)
    corners[20:].sort(1)  # The first ones may be inside out.
    boxes = np.float32(np.c_[generator.integers(0, 2, 300), corners.reshape(-1, 4)])
    pooling = node("MaxRoiPool", ["x", "boxes"], ["y"], pooled_shape=[7, 3], spatial_scale=scale)
    feed = {"x": x, "boxes": boxes}
    (expected,) = run_onnxruntime(make_model([pooling], feed), feed)
    found = run(
        lambda x, boxes: nn.roi_pool(x, boxes, (7, 3), scale=scale), x, boxes, device=device
    )
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ({}, {"coordinates": "asymmetric", "rounding": "floor"}),
        ({"halfPixelCenters": True}, {"coordinates": "tf_half_pixel_for_nn", "rounding": "floor"}),
        ({"alignCorners": True}, {"coordinates": "align_corners"}),
    ],
)
def test_ties_between_pixels_go_as_in_litert(flags, options):
    options |= {"mode": "nearest", "arithmetic": "tensorflow", "layout": "channels_last"}
    for shape, size in itertools.product([(14, 2), (20, 21), (4, 8)], [(4, 41), (12, 3), (47, 23)]):
        x = tflite_models.Maker("float32", 0)(1, *shape, 1)
        inputs = [x, tflite_models.const(size)]
        resize = tflite_models.Op(
            "RESIZE_NEAREST_NEIGHBOR", inputs, [x.like()], "ResizeNearestNeighbor", flags
        )
        model, feed = tflite_models.make_model([resize])
        oracle = tflite_models.litert(tflite_models.serialize(model))
        (expected,) = tflite_models.run_litert(oracle, feed)
        np.testing.assert_array_equal(nn.resize(x.value, size, **options).fold(), expected)


def test_the_axes_to_flip_may_be_an_input():
    session = clarinet.Session(lambda x, axes: nn.flip(x, axes), device="reference")
    for axes in [0, 2], [1, -1]:
        assert_close(session(X, np.int32(axes)), np.flip(X, axes))


def test_an_lstm_takes_stacked_gates_as_onnx_runtime_does():
    x, w, r, state = random(3, 2, 5), random(4, 6, 5), random(4, 6, 6), random(2, 2, 6)
    order = [0, 3, 1, 2]  # ONNX has the output gate second.
    feed = {"x": x, "w": w[order].reshape(1, 24, 5), "r": r[order].reshape(1, 24, 6)}
    feed |= {"hidden": state[:1], "cell": state[1:]}
    layer = node("LSTM", ["x", "w", "r", "", "", "hidden", "cell"], ["y", "h", "c"], hidden_size=6)
    outputs, *last = run_onnxruntime(make_model([layer], feed, ["y", "h", "c"]), feed)
    found = run(lambda x, w: nn.lstm(x, *state, w, r), x, w)
    for pair in zip(found, [outputs[:, 0], *(y[0] for y in last)], strict=True):
        assert_close(*pair)


def integers(dtype, *shape, quantization=Q):
    return nn.quantized(random(*shape, dtype=dtype), quantization)


def quantized_lstm(dtype="int8", **changes):
    activations = Quantization(1 / 128, 128 if dtype == "uint8" else 3)
    arguments = {
        "x": integers(dtype, 2, 5, quantization=activations),
        "hidden": integers(dtype, 2, 6, quantization=activations),
        "cell": integers("int16", 2, 6, quantization=Quantization(2**-11)),
        "weight": integers(dtype, 4, 6, 5),
        "recurrent": integers(dtype, 4, 6, 6),
    }
    return nn.quantized_lstm(**arguments | changes)


def test_stacked_gates_may_have_a_scale_each():
    stored, scales = random(4, 6, 5, dtype="int8"), [0.01, 0.02, 0.03, 0.04]
    weights = (
        nn.quantized(stored, Quantization(scales, axis=0)),
        [nn.quantized(w, Quantization(scale)) for w, scale in zip(stored, scales, strict=True)],
    )
    x, hidden, recurrent = integers("int8", 2, 5), integers("int8", 2, 6), integers("int8", 4, 6, 6)
    cell = integers("int16", 2, 6, quantization=Quantization(2**-11))
    stacked, listed = (nn.quantized_lstm(x, hidden, cell, w, recurrent)[2] for w in weights)
    assert_close(stacked.fold(), listed.fold())


def lstm(**changes):
    shapes = {
        "x": (2, 5),
        "hidden": (2, 6),
        "cell": (2, 6),
        "weight": (4, 6, 5),
        "recurrent": (4, 6, 6),
    }
    return nn.lstm(**{name: np.ones(shape, "f4") for name, shape in shapes.items()} | changes)


BY_COLUMN = Quantization([1, 2, 3], axis=1)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda: nn.quantized(X, Q), "holds integers, not float32"),
        (lambda: nn.quantized(np.int8([1]), 0.5), "expected a clarinet.Quantization"),
        (lambda: nn.quantized(np.int8([1]), Quantization(0)), "must be positive"),
        (lambda: nn.quantized(np.int8([1]), Quantization(1, 128)), "must fit in int8"),
        (lambda: nn.quantize(X, BY_COLUMN), "3 scales do not go with axis 1"),
        (lambda: nn.quantize(X, Q, rounding="up"), "rounding must be one of"),
        (lambda: nn.fixed_point_multiply(X, 1), "needs plain integers"),
        (lambda: nn.fixed_point_multiply(1, 2**31), "does not fit in int32"),
        (lambda: nn.fixed_point_multiply(1, 1, 32), "from -31 to 31"),
        (lambda: nn.matmul_integer(X, X), "8 or 16-bit integers"),
        (lambda: nn.matmul(integers("int8"), integers("int8", 2)), "vectors or matrices"),
        (
            lambda: nn.linear(
                integers("int8", 3), integers("int8", 2, 3, quantization=BY_COLUMN), 1
            ),
            "an integer bias has no unit",
        ),
        (lambda: nn.gemm(X[0, 0], X[0, 0], X), "cannot be broadcast"),
        (lambda: nn.locally_connected(X, X), "need 6 axes"),
        (lambda: nn.locally_connected(X, np.ones((4, 4, 1, 4, 2, 2))), r"are \(5, 5\) positions"),
        (lambda: nn.space_to_batch(X, 4), "cannot be cut into blocks"),
        (lambda: nn.batch_to_space(X, 2), "a batch of 2"),
        (lambda: nn.batch_to_space(X, 1, crop=4), "more than the extents"),
        (lambda: nn.depth_to_space(X, 3), "4 channels cannot be spread"),
        (lambda: nn.channel_shuffle(X, 3), "into 3 groups"),
        (lambda: nn.strided_slice(X, [0, 0], [1]), "differ in length"),
        (lambda: nn.strided_slice(X, [0], [1], [0]), "cannot be zero"),
        (lambda: nn.gather_nd(X, 1), "do not fit data"),
        (lambda: nn.scatter_nd(X, [[0.5]], 1), "must be integers"),
        (lambda: nn.scatter_nd(X, [[0] * 5], 1), "do not fit data"),
        (lambda: nn.scatter_nd(X, [[0]], X), "cannot be broadcast"),
        (lambda: nn.scatter_nd(X, [[0]], 1, reduction="sum"), "reduction must be one of"),
        (lambda: nn.roi_pool(X, [[0, 0, 2, 2]], 2), r"shape \(count, 5\)"),
        (lambda: nn.roi_pool(X[0], [[0, 0, 0, 2, 2]], 2), "2-D images"),
        (
            lambda: nn.rnn(X[0, 0], X[0, 0, :2], X[0, 0], X[0, 0]),
            r"hidden needs the shape \(6, 6\)",
        ),
        (lambda: lstm(x=X), "one step of 2 axes or a sequence of 3"),
        (lambda: lstm(x=np.ones((0, 2, 5))), "has no steps"),
        (lambda: lstm(weight=np.ones((24, 5))), "3 or 4 gates, not 24"),
        (lambda: lstm(recurrent=np.ones((4, 6, 5))), r"recurrent needs the shape \(6, 6\)"),
        (lambda: lstm(peephole=np.ones((4, 6))), "peephole needs an item for each gate"),
        (lambda: lstm(projection_bias=np.ones(6)), "needs a projection"),
        (lambda: lstm(activation="tanh"), "must be a function"),
        (lambda: quantized_lstm(x=X[0, 0]), "x must be int8"),
        (lambda: quantized_lstm(bias=np.ones((4, 6))), "bias must hold integers"),
        (lambda: quantized_lstm(norm=integers("int16", 4, 6)), "4 positive gate_scales"),
        (lambda: quantized_lstm(projection=integers("int8", 6, 6)), "go together"),
        (
            lambda: quantized_lstm(
                weight=integers("int8", 4, 6, 5, quantization=Quantization(1, 1))
            ),
            "zero point of weight must be 0",
        ),
        (
            lambda: quantized_lstm(cell=integers("int16", 2, 6, quantization=Quantization(0.001))),
            "power of two",
        ),
        (lambda: quantized_lstm("uint8", cell_clip=1), "no options"),
        (lambda: quantized_lstm("uint8", x=integers("uint8", 2, 5)), "scale 1/128"),
        (
            lambda: quantized_lstm(
                "uint8", weight=integers("uint8", 4, 6, 5, quantization=Quantization(1))
            ),
            "the same scale",
        ),
    ],
)
def test_a_misused_layer_says_why(function, message):
    with pytest.raises(ModelError, match=message):
        function()
