"""MediaPipe's custom operators, against LiteRT's builtins, SciPy and their definitions in NumPy."""

import numpy as np
import pytest
from scipy import ndimage
from support import tflite_mediapipe_cases as cases
from support.arrays import assert_close
from support.harness import Case, check_cases
from support.tflite_cases import SAME, VALID
from support.tflite_models import Maker, Op, const, litert, make_model, run_litert, serialize

from clarinet import Session


def run(*operators):
    model, feed = make_model(operators)
    return Session(serialize(model), device="reference").run(None, feed)


def in_litert(op):
    model, feed = make_model([op])
    return run_litert(litert(serialize(model)), feed)[0]


@pytest.fixture
def m():
    return Maker("float32", 0)


@pytest.mark.parametrize(("padding", "shape"), [(SAME, (1, 5, 10, 5)), (VALID, (1, 8, 12, 5))])
def test_transposed_convolution(m, padding, shape):
    op = cases.transpose_conv(m, padding)
    x, weights, bias = op.inputs
    options = {"strideH": 2, "strideW": 3, "padding": padding}
    inputs = [const(shape), weights, x, bias]
    assert_close(
        *run(op), in_litert(Op("TRANSPOSE_CONV", inputs, [m.out()], "TransposeConv", options))
    )


@pytest.mark.parametrize("padding", [SAME, VALID])
@pytest.mark.parametrize(("size", "stride"), [((2, 3), (2, 3)), ((3, 3), (2, 1)), ((2, 1), (3, 2))])
def test_pooling_with_places_and_unpooling(m, size, stride, padding):
    pool, unpool = cases.pool_and_unpool(m, size, stride, padding)
    (x,) = pool.inputs
    peaks, places, spread = run(pool, unpool)
    window = {"filterHeight": size[0], "filterWidth": size[1], "padding": padding}
    window |= {"strideH": stride[0], "strideW": stride[1]}
    assert_close(peaks, in_litert(Op("MAX_POOL_2D", [x], [m.out()], "Pool2D", window)))

    def margin(image):
        covered = (np.array(peaks.shape[1:3]) - 1) * stride + size
        return np.maximum(covered - image.shape[1:3], 0) // 2

    wanted = np.zeros(np.multiply(peaks.shape, (1, *size, 1)), np.float32)
    padded = np.pad(
        x.value, [(0, 0), *((n, 9) for n in margin(x.value)), (0, 0)], constant_values=-9
    )
    for n, i, j, c in np.ndindex(peaks.shape):
        corner = np.multiply((i, j), stride)
        place = padded[n, corner[0] :, corner[1] :, c][: size[0], : size[1]].argmax()
        assert places[n, i, j, c] == np.float32(place + 0.1)
        point = corner - margin(wanted) + divmod(place, size[1])
        if ((point >= 0) & (point < wanted.shape[1:3])).all():
            wanted[n, *point, c] = peaks[n, i, j, c]
    assert_close(spread, wanted)


def test_resampler(m):
    op = cases.resampler(m)
    images, points = (x.value for x in op.inputs)
    wanted = [
        [
            ndimage.map_coordinates(x, at.T[::-1], order=1, mode="grid-constant")
            for x in image.T.swapaxes(1, 2)
        ]
        for image, at in zip(images, points, strict=True)
    ]
    assert_close(*run(op), np.transpose(wanted, (0, 3, 2, 1)))


def test_transformed_image(m):
    op = cases.transform_image(m)
    (image,), (matrix,) = (x.value for x in op.inputs)
    linear = matrix[1::-1, 1::-1]  # SciPy has y first.
    offset = matrix[1::-1, 3] + linear.sum(1) / 2 - 0.5
    planes = np.moveaxis(image, -1, 0)
    wanted = [ndimage.affine_transform(x, linear, offset, (6, 8), order=1) for x in planes]
    assert_close(*run(op), np.stack(wanted, -1)[None])


@pytest.mark.parametrize("coordinates", [2, 3])
def test_transformed_landmarks(m, coordinates):
    op = cases.transform_landmarks(m, coordinates)
    landmarks, (matrix,) = (x.value for x in op.inputs)
    linear, shift = matrix[:coordinates, :coordinates], matrix[:coordinates, 3]
    assert_close(*run(op), landmarks @ linear.T + shift)


def test_transform_from_landmarks(m):
    op, crop = cases.landmarks_to_transform(m), cases.CROP
    points = op.inputs[0].value[0] @ [1, 1j, 0]
    axis = points[crop["right_rotation_idx"]] - points[crop["left_rotation_idx"]]
    turn = np.exp(1j * (np.angle(axis) - crop["target_rotation_radians"]))
    upright = points[crop["subset_idxs"]] / turn
    x, y = upright.real, upright.imag
    center = complex(x.min() + x.max(), y.min() + y.max()) / 2 * turn
    right = turn * np.ptp(x) * crop["scale_x"] / crop["output_width"]
    down = 1j * turn * np.ptp(y) * crop["scale_y"] / crop["output_height"]
    origin = center - (right * crop["output_width"] + down * crop["output_height"]) / 2
    columns = np.array([right, down, 0, origin])
    assert_close(*run(op), np.float32([[columns.real, columns.imag, *np.eye(4)[2:]]]))


@pytest.mark.parametrize(
    "recipes", [cases.RECIPES[:2], pytest.param(cases.RECIPES[2:], marks=pytest.mark.sweep)]
)
def test_on_the_device(recipes):
    models = {recipe.label: make_model(recipe.operators()) for recipe in recipes}
    check_cases(
        [
            Case(label, Session(serialize(model), device="reference"), list(feed.values()))
            for label, (model, feed) in models.items()
        ]
    )
