import cv2
import numpy as np
import pytest
from scipy import ndimage
from support.images import BORDERS, color_images, gray_images, noise, photo

from clarinet import vision


def overlap(a, b):
    return ((a & b) != 0).sum() / ((a | b) != 0).sum() if (a | b).any() else 1


def in_rows(points):
    points = np.reshape(points, (len(points), -1)) if len(points) else np.zeros((0, 3))
    return points[np.lexsort(points.T[:2])]


@pytest.mark.quick
def test_canny_is_opencvs(device):
    for image in [photo(), *gray_images(), *color_images()]:
        for low, high in ((60, 140), (300, 10), (0, 900)):
            assert np.array_equal(
                vision.canny(image, low, high, device=device), cv2.Canny(image, low, high)
            )


@pytest.mark.parametrize(
    ("size", "norm", "low"), [(3, "l2", 50.5), (5, "l1", 700), (5, "l2", 500), (7, "l1", 9000)]
)
def test_cannys_options(size, norm, low, device):
    expected = cv2.Canny(photo(), low, 3 * low, apertureSize=size, L2gradient=norm == "l2")
    assert expected.any()
    assert np.array_equal(
        vision.canny(photo(), low, 3 * low, size=size, norm=norm, device=device), expected
    )


@pytest.mark.parametrize("border", BORDERS)
def test_canny_of_floats_in_each_border(border, device):
    dx, dy = (
        cv2.Sobel(photo(), cv2.CV_16S, *x, borderType=BORDERS[border]) for x in ((1, 0), (0, 1))
    )
    found = vision.canny(
        photo() / np.float32(256), 60 / 256, 140 / 256, border=border, device=device
    )
    assert overlap(found, cv2.Canny(dx, dy, 60, 140)) >= 0.99


def test_canny_follows_a_faint_edge_however_long(device):
    snake = np.zeros((301, 300), np.uint8)
    for turn, top in enumerate(range(5, 290, 10)):
        snake[top : top + 5, 5:-5] = 20
        snake[top : top + 11, slice(5, 10) if turn % 2 else slice(-10, -5)] = 20
    assert not vision.canny(snake, 30, 200, device=device).any()
    snake[287, 100] = 255
    edges = vision.canny(snake, 30, 200, device=device)
    assert edges[:6].any()
    assert np.array_equal(edges, cv2.Canny(snake, 30, 200))


@pytest.mark.parametrize("suppress", [True, False])
@pytest.mark.quick
def test_fast_is_opencvs(suppress, device):
    for image in [photo(), noise(200, 300), *gray_images()]:
        for threshold in (1, 20, 255):
            points = cv2.FastFeatureDetector_create(threshold, suppress).detect(
                np.ascontiguousarray(image)
            )
            expected = in_rows([(*x.pt, x.response) for x in points])
            found = vision.fast_corners(image, threshold, suppress, device=device)
            assert found.dtype == np.float32
            assert np.array_equal(found[:, : 2 + suppress], expected[:, : 2 + suppress])


@pytest.mark.parametrize(("dtype", "gain"), [("int16", 100), ("float32", 1 / 256)])
def test_fast_of_other_types(dtype, gain, device):
    found = vision.fast_corners((photo().astype(dtype) - 128) * gain, 20 * gain, device=device)
    assert np.array_equal(found[:, :2], vision.fast_corners(photo(), 20, device="reference")[:, :2])


@pytest.mark.parametrize(
    ("border", "size", "window"), [("reflect", 3, 3), ("replicate", 5, 7), ("constant", 7, 5)]
)
def test_harris_strengths_are_opencvs(border, size, window, device):
    for image in [photo(), *gray_images()[1:]][: 5 if size == 3 else 1]:
        response = cv2.cornerHarris(image, window, size, 0.05, borderType=BORDERS[border])
        options = {"k": 0.05, "size": size, "window": window, "border": border, "min_distance": 0}
        x, y, strength = vision.harris_corners(image, 1e-3, **options, device=device).T
        peaks = (response == ndimage.maximum_filter(response, 3)) & (response > 1e-3)
        assert np.array_equal(np.stack([y, x], 1), np.argwhere(peaks))
        np.testing.assert_allclose(strength, response[peaks], rtol=2e-3)


@pytest.mark.parametrize("distance", [3.5, 10, 60])
@pytest.mark.quick
def test_harris_keeps_its_distance_as_opencv_does(distance, device):
    image = np.pad(photo()[60:300, 150:450], 8, "edge")  # OpenCV leaves out the rim.
    image = cv2.GaussianBlur(image, (3, 3), 0)
    bound = 0.002 * cv2.cornerHarris(image, 3, 3, 0.04).max()
    expected = cv2.goodFeaturesToTrack(image, 0, 0.002, distance, useHarrisDetector=True)
    found = vision.harris_corners(
        image, bound, min_distance=distance, border="reflect", device=device
    )
    assert np.array_equal(found[:, :2], in_rows(expected))


def test_equal_corners_are_kept_in_order():
    board = (np.indices((120, 200)) // 6).sum(0).astype(np.uint8) % 2 * 255
    expected = vision.harris_corners(board, min_distance=10, device="reference")
    assert expected[:2, 0].tolist() == [6, 18]
    assert np.array_equal(vision.harris_corners(board, min_distance=10), expected)


def moved(image, dx, dy):
    return ndimage.shift(image / 1, (dy, dx), mode="nearest").round().clip(0, 255).astype(np.uint8)


@pytest.mark.quick
def test_flow_finds_a_known_shift(device):
    previous = cv2.GaussianBlur(photo()[40:300, 100:420], (5, 5), 0)
    points = cv2.goodFeaturesToTrack(previous[30:-30, 30:-30], 60, 0.05, 7)[:, 0] + np.float32(
        30.25
    )
    for shift in ((0.3, -0.6), (13.4, 7.7)):
        current = moved(previous, *shift)
        found, is_found = vision.optical_flow(previous, current, points, device=device)
        assert is_found.all()
        assert np.abs(found - points - shift).max() < 0.1
        assert (
            np.abs(found - cv2.calcOpticalFlowPyrLK(previous, current, points, None)[0]).max()
            < 0.05
        )


def test_flow_loses_points_and_takes_guesses(device):
    previous = cv2.GaussianBlur(noise(60, 200), (7, 7), 0)
    previous[:, 60:100] = 128
    current = moved(previous, 40, 0)
    points = np.float32([[30, 30], [80, 30], [170, 30], [-50, 30], [np.nan, 1]])
    options = {"levels": 1, "window": 15, "device": device}
    found, is_found = vision.optical_flow(
        previous, current, points, guesses=points + np.float32([39, 1]), **options
    )
    assert is_found.tolist() == [True, False, False, False, False]
    assert np.abs(found[0] - [70, 30]).max() < 0.1


def test_flow_of_no_points_and_of_one_pixel(device):
    found, is_found = vision.optical_flow(noise(30, 30), noise(30, 30), [], device=device)
    assert (found.shape, is_found.shape) == ((0, 2), (0,))
    assert not vision.optical_flow(noise(1, 1), noise(1, 1), [[0, 0]], device=device)[1].any()
