"""No library computes ACL's HOG, so the oracle is its definition, written as plain loops."""

import cv2
import numpy as np
import pytest
from support.images import noise, photo

from clarinet import InputError, vision

IMAGE = photo()[70:171, 180:293]


def gradient(image, signed):
    dx, dy = (
        cv2.Sobel(image, cv2.CV_64F, *x, ksize=1, borderType=cv2.BORDER_REPLICATE)
        for x in ((1, 0), (0, 1))
    )
    degrees = np.degrees(np.arctan2(dy, dx))
    phase = (
        np.rint(degrees * 256 / 360) % 256 if signed else np.floor(degrees + 180 * (dy < 0) + 1e-9)
    )
    return np.rint(np.hypot(dx, dy)), phase


def descriptor(image, cell=8, block=16, block_stride=8, bins=9, norm="l2hys", signed=False):
    lengths, phases = gradient(image, signed)
    cells = np.zeros((len(image) // cell + 1, image.shape[1] // cell + 1, bins))
    for (y, x), length in np.ndenumerate(lengths):
        first, fraction = divmod(phases[y, x] * bins / (255 if signed else 180) + 0.5, 1)
        cells[y // cell, x // cell, int(first) % bins] += length * (1 - fraction)
        cells[y // cell, x // cell, int(first + 1) % bins] += length * fraction

    def normalized(y, x):
        v = cells[y // cell : (y + block) // cell, x // cell : (x + block) // cell].ravel()
        v = v / (np.sqrt(v.sum() if norm == "l1" else v @ v) + 0.1 * v.size)
        return v.clip(0, 0.2) / (np.linalg.norm(v.clip(0, 0.2)) + 1e-3) if norm == "l2hys" else v

    rows, columns = (range(0, n - block + 1, block_stride) for n in image.shape)
    return np.array([[normalized(y, x) for x in columns] for y in rows])


def windows(blocks, coefficients, size, step, number, block=16, block_stride=8):
    high, wide = ((n - block) // block_stride + 1 for n in size)
    return [
        (
            x,
            y,
            size[1],
            size[0],
            blocks[y // block_stride :, x // block_stride :][:high, :wide].ravel()
            @ coefficients[:-1]
            + coefficients[-1],
            number,
        )
        for y in range(0, len(IMAGE) - size[0] + 1, step)
        for x in range(0, IMAGE.shape[1] - size[1] + 1, step)
    ]


@pytest.mark.parametrize("signed", [False, True])
def test_gradient(signed, device):
    for image in (IMAGE, noise(1, 1)):
        assert np.array_equal(
            vision.hog_gradient(image, signed=signed, device=device), gradient(image, signed)
        )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cell": 4, "block": 12, "bins": 12, "norm": "l1", "signed": True},
        {"block": 8, "norm": "l2"},
    ],
    ids=str,
)
@pytest.mark.quick
def test_descriptor(options, device):
    found = vision.hog_descriptor(IMAGE, **options, device=device)
    np.testing.assert_allclose(found, descriptor(IMAGE, **options), 1e-4, 1e-5)


def test_several_models_with_suppression(device):
    random = np.random.default_rng(0)
    tall, small = random.normal(size=5 * 3 * 36 + 1), random.normal(size=3 * 3 * 24 + 1)
    fine = {"cell": 4, "block": 8, "bins": 6}
    models = [
        vision.HogModel(tall, (48, 32)),
        vision.HogModel(np.ones(15 * 7 * 36 + 1)),  # Its window does not fit.
        vision.HogModel(small, 24, **fine),
    ]
    every = windows(descriptor(IMAGE), tall, (48, 32), 8, 0)
    every += windows(descriptor(IMAGE, **fine), small, (24, 24), 8, 2, block=8)
    above = [x for x in every if x[4] > 0.5]
    kept = []
    for x in sorted(above, key=lambda x: -x[4]):
        if all(x[5] != y[5] or np.hypot(x[0] - y[0], x[1] - y[1]) >= 20 for y in kept):
            kept.append(x)
    assert 4 < len(kept) < len(above) < len(every)
    for distance, expected in ((0, above), (20, [x for x in above if x in kept])):
        found = vision.hog_detect(IMAGE, models, 0.5, min_distance=distance, device=device)
        np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_wider_stride_and_a_small_image(device):
    coefficients = np.random.default_rng(0).normal(size=3 * 3 * 36 + 1)
    model = vision.HogModel(coefficients, 32)
    found = vision.hog_detect(IMAGE, model, -99, stride=24, device=device)
    np.testing.assert_allclose(
        found, windows(descriptor(IMAGE), coefficients, (32, 32), 24, 0), atol=1e-3
    )
    assert vision.hog_detect(noise(5, 5), model, device=device).shape == (0, 6)


def test_what_does_not_fit_is_named():
    with pytest.raises(InputError, match="needs 3780 weights and a bias, not 3780"):
        vision.HogModel(np.zeros(3780))
    with pytest.raises(InputError, match="whole cells of 8"):
        vision.hog_descriptor(IMAGE, block=12)
    with pytest.raises(InputError, match="smaller than a block"):
        vision.hog_descriptor(noise(5, 5))
