"""Photos and awkward images, and comparing vision functions with an oracle on them."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from skimage import data

from clarinet import Session

BORDERS = {
    "replicate": cv2.BORDER_REPLICATE,
    "constant": cv2.BORDER_CONSTANT,
    "reflect": cv2.BORDER_REFLECT_101,
}
FILL = 77


@functools.cache
def photo(name="camera"):
    """One of those that come with scikit-image."""
    return getattr(data, name)()


def noise(*shape, dtype="uint8", seed=0):
    """Integers span their type."""
    random = np.random.default_rng([seed, *shape])
    if np.dtype(dtype).kind == "f":
        return random.uniform(-100, 255, shape).astype(dtype)
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def gray_images():
    """The photo is a strided view."""
    return [photo()[60:261, 400:99:-1], noise(23, 37), noise(2, 3), noise(9, 1), noise(1, 1)]


def color_images():
    return [photo("astronaut")[20:221:2, 150:301], noise(7, 19, 3), noise(1, 1, 3)]


def with_border(oracle, border, reach=20):
    """`oracle` on an image with a rim, since OpenCV's filters mostly take no border value."""

    def run(image):
        padded = cv2.copyMakeBorder(image, *[reach] * 4, BORDERS[border], value=[FILL] * 4)
        return oracle(padded)[reach:-reach, reach:-reach]

    return run


class Pair(NamedTuple):
    """Our function of some images, and the oracle's."""

    label: str
    ours: Callable
    oracle: Callable
    tolerance: float = 0


def check_pairs(pairs, inputs, device):
    """On a device all are traced as one function, whose kernels are then built as one program."""
    arity = len(inputs[0]) if isinstance(inputs[0], tuple) else 1
    both = {1: lambda a: [x.ours(a) for x in pairs], 2: lambda a, b: [x.ours(a, b) for x in pairs]}
    session = Session(both[arity], device=device, fallback=False)
    for given in inputs:
        images = given if arity > 1 else (given,)
        results = session.run(None, dict(zip("ab", images, strict=False)))
        for pair, found in zip(pairs, results, strict=True):
            expected = np.asarray(pair.oracle(*map(np.ascontiguousarray, images)))
            label = f"{pair.label} on {images[0].dtype}{list(images[0].shape)}"
            assert (found.shape, found.dtype) == (expected.shape, expected.dtype), label
            np.testing.assert_allclose(
                found.astype(float), expected.astype(float), 0, pair.tolerance, err_msg=label
            )
