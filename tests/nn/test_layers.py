"""What the layers offer beyond ONNX's operators, against NumPy."""

import numpy as np
import pytest
from support.arrays import Random, assert_close

import clarinet
from clarinet import ModelError, Quantization, nn

random = Random()
X = random(2, 4, 6, 6)
INTEGERS = random(4, 5, dtype="int32")


def run(function, x=X):
    return clarinet.Session(lambda x: function(x), device="reference")(x)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (1 - x) * 2 / (x**2 + 1) - (3 / (abs(x) + 1)) ** 0.5,
        lambda x: np.float32(2) * -x + X[0, 0],
        lambda x: ((x < 0) | (x >= 1)) & ~(x <= -1) ^ (x > 2),
        lambda x: x[1, ..., None, ::-2, -1],
        lambda x: x[:, 5:],
        lambda x: x.transpose().reshape(-1, 4).transpose((1, 0)),
        lambda x: (x * 9).astype("int8"),
        lambda x: sum(x),
    ],
)
def test_tensors_behave_like_arrays(function):
    assert_close(run(function), function(X))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("floor_divide", (-7,)),
        ("remainder", (-7,)),
        ("clip", (-3, 9)),
        ("moveaxis", (0, -1)),
        ("expand_dims", ((0, -1),)),
        ("broadcast_to", ((2, 4, 5),)),
        ("tile", ((2, 3),)),
        ("take", ([[3, -1]], 1)),
        ("take_along_axis", (np.array([[1, 0, 4]]), 1)),
        ("argmax", (1,)),
        ("max", ()),
        ("logical_and", (INTEGERS > 0,)),
    ],
)
def test_layers_match_their_numpy_namesakes(name, arguments):
    found = run(lambda x: getattr(nn, name)(x, *arguments), INTEGERS)
    assert_close(found, np.asarray(getattr(np, name)(INTEGERS, *arguments)))


@pytest.mark.parametrize(
    ("layer", "expected"),
    [
        (nn.relu6, X.clip(0, 6)),
        (nn.silu, X / (1 + np.exp(-X))),
        (nn.l2_normalize, X / np.linalg.norm(X, axis=-1, keepdims=True)),
        (lambda x: nn.stack(nn.split(x, 2, 1), -1), np.stack(np.split(X, 2, 1), -1)),
        (lambda x: nn.channel_shuffle(x, 2), X[:, [0, 2, 1, 3]]),
        (lambda x: nn.linear(x, X[0, 0, :2], [1, 2]), X @ X[0, 0, :2].T + np.float32([1, 2])),
        (lambda x: nn.pad(x, 7, mode="symmetric"), np.pad(X, 7, "symmetric")),
    ],
)
def test_layers_match_their_definitions(layer, expected):
    assert_close(run(layer), expected)


@pytest.mark.parametrize(
    ("layer", "arguments"),
    [
        (nn.conv, [random(3, 4, 3, 2)]),
        (nn.conv_transpose, [random(4, 3, 3, 2)]),
        (nn.max_pool, [2]),
        (nn.avg_pool, [(3, 2)]),
        (nn.batch_norm, np.abs(random(4, 4))),
        (nn.group_norm, [2, random(4)]),
        (nn.instance_norm, []),
        (nn.local_response_norm, [3]),
        (nn.resize, [(9, 4)]),
        (nn.depth_to_space, [2]),
        (nn.space_to_depth, [(3, 2)]),
    ],
)
def test_both_layouts_agree(layer, arguments):
    def last(x):
        return np.moveaxis(x, 1, -1) if np.ndim(x) == 4 else x

    found = run(lambda x: layer(x, *map(last, arguments), layout="channels_last"), last(X))
    assert_close(found, last(run(lambda x: layer(x, *arguments))))


def test_float64_appears_only_when_a_tensor_has_it():
    pixels = np.arange(6, dtype=np.uint8).reshape(2, 3)
    assert run(lambda x: (x / 255 - np.array([0.4, 0.5, 0.6])) / 0.2, pixels).dtype == np.float32
    assert run(lambda x: x + 1, pixels).dtype == np.uint8
    assert run(lambda x: x.astype("float64") * 0.1, pixels)[0, 1] == 0.1


def test_an_array_may_change_after_a_layer_has_taken_it():
    def function(x):
        step = np.zeros(6, np.float32)
        for _ in range(3):
            step += 1
            x = x + step
        return x

    assert_close(run(function), X + 6)


def test_quantization_rides_along_with_moved_elements():
    def function(x):
        quantized = nn.quantize(x, Quantization(0.01, 3))
        return nn.dequantize(nn.pad(nn.max_pool(quantized, 2)[0], 1))

    levels = (np.rint(X / np.float32(0.01)) + 3).clip(-128, 127)
    pooled = levels.reshape(2, 4, 3, 2, 3, 2).max((3, 5))
    assert_close(run(function), np.pad((pooled[0] - 3) * np.float32(0.01), 1))


def test_quantization_for_each_channel():
    quantization = Quantization([0.5, 0.25], [10, 20], axis=0)
    x = np.float32([[1, -9], [1, 99]])
    assert run(lambda x: nn.quantize(x, quantization, "uint8"), x).tolist() == [[12, 0], [24, 255]]


def test_arithmetic_does_not_mistake_quantized_data_for_integers():
    found = run(lambda x: nn.quantize(x, Quantization(0.25, 3)) + 1)
    assert_close(found, np.rint(X * 4) / 4 + 1)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x + np.ones(5), "cannot be broadcast"),
        (lambda x: x.reshape(7, -1), "cannot be reshaped"),
        (lambda x: x.transpose(0, 0, 1, 2), "not an order"),
        (lambda x: x[2], "out of range"),
        (lambda x: x.astype("uint8") + 300, "does not fit in uint8"),
        (lambda x: np.median(x), "use clarinet.nn"),
        (lambda x: np.mean(x, dtype=int), "use clarinet.nn"),
        (lambda x: nn.softmax(x, 4), "axis 4 is out of range"),
        (lambda x: nn.matmul(x, np.ones((5, 5))), "cannot be multiplied"),
        (lambda x: nn.max_pool(x, 7), "does not fit"),
        (lambda x: nn.max_pool(x, 2, stride=0), "stride needs 2 numbers"),
        (lambda x: nn.max_pool(x, 2, layout="NHWC"), "layout must be one of"),
        (lambda x: nn.concatenate([x, x[0]]), "cannot be concatenated"),
        (lambda x: nn.split(x, 4), "cannot be split"),
        (lambda x: nn.where(x != 0, x, 1), "use nn.equal"),
        (lambda x: nn.max_pool(x, 2.5), "whole numbers"),
        (lambda x: nn.conv(x, np.ones((3, 4, 1, 1)), np.ones(6)), "does not go with 3 outputs"),
        (lambda x: None, "returned None"),
    ],
)
def test_a_misused_layer_says_why(function, message):
    with pytest.raises(ModelError, match=message):
        run(function)
