import cv2
import numpy as np
import pytest
from support.images import Pair, check_pairs, color_images, gray_images, noise, photo

from clarinet import vision


def by_channel(oracle):
    def run(image):
        return oracle(image) if image.ndim == 2 else np.stack([*map(oracle, cv2.split(image))], -1)

    return run


def counted(bins, low, high):
    def oracle(image):
        return cv2.calcHist([image], [0], None, [bins], [low, high]).ravel().astype("uint32")

    return Pair(
        f"{bins} bins", lambda x: vision.histogram(x, bins, (low, high)), by_channel(oracle)
    )


def moments(tolerance):
    def pair(i):
        oracle = by_channel(lambda x: np.float32(cv2.meanStdDev(x)[i].item()))
        return Pair(("mean", "deviation")[i], lambda x: vision.mean_stddev(x)[i], oracle, tolerance)

    return [pair(0), pair(1)]


@pytest.mark.parametrize("images", [gray_images, color_images])
def test_uint8(images, device):
    pairs = [
        counted(256, 0, 256),
        counted(7, 30, 200),
        Pair("equalize", vision.equalize_histogram, by_channel(cv2.equalizeHist)),
        Pair("integral", vision.integral, lambda x: cv2.integral(x)[1:, 1:].astype("uint32")),
        *moments(1e-4),
    ]
    check_pairs(pairs, [*images(), np.full_like(images()[1], 7)], device)


@pytest.mark.parametrize(
    ("dtype", "sum_type", "tolerance"), [("uint16", "int64", 0), ("float32", "float32", 0.1)]
)
def test_other_types(dtype, sum_type, tolerance, device):
    def integral(image):
        return cv2.integral(image, sdepth=cv2.CV_64F)[1:, 1:].astype(sum_type)

    pairs = [counted(16, 8, 136), counted(20000, 0, 40000), *moments(0.01)]
    pairs.append(Pair("integral", vision.integral, integral, tolerance))
    check_pairs(pairs, [noise(23, 37, dtype=dtype)], device)


def test_an_integral_never_wraps():
    white = np.broadcast_to(np.uint8(255), (4200, 4200))
    assert vision.integral(white, device="reference")[-1, -1] == 255 * 4200**2


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
@pytest.mark.quick
def test_all_places_of_the_extremes(dtype, device):
    images = [photo()[:200].clip(30, 200), np.zeros((40, 50)), noise(1, 1), noise(23, 37)]
    for image in (x.astype(dtype) for x in images[: 4 if dtype == "uint8" else 1]):
        lowest, highest, lows, highs = vision.min_max_locations(image, device=device)
        assert (lowest, highest) == cv2.minMaxLoc(image)[:2]
        assert np.array_equal(lows, np.argwhere(image == lowest)[:, ::-1])
        assert np.array_equal(highs, np.argwhere(image == highest)[:, ::-1])
