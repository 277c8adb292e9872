from functools import partial

import cv2
import numpy as np
import pytest
from support.images import Pair, check_pairs, color_images, gray_images, noise

from clarinet import vision


def paired(images):
    return [(x, noise(*x.shape, dtype=x.dtype, seed=1)) for x in images]


def wide(x):
    return x.astype(np.int64)


def saturated(x, dtype):
    return np.clip(x, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def through_rows(function):
    """OpenCV would take an image of a few pixels for one colour."""
    return lambda a, b: (
        function(np.tile(a.ravel(), 5), np.tile(b.ravel(), 5)).ravel()[: a.size].reshape(a.shape)
    )


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint16", "float32"])
@pytest.mark.quick
def test_arithmetic_is_opencvs(dtype, device):
    names = ["absdiff", "add", "subtract", "multiply"]
    names += ["bitwise_and", "bitwise_or", "bitwise_xor"] * (dtype != "float32")
    pairs = [Pair(x, getattr(vision, x), through_rows(getattr(cv2, x))) for x in names]
    if dtype == "uint16":  # OpenCV's product overflows.
        pairs[3] = Pair("multiply", vision.multiply, lambda a, b: saturated(wide(a) * b, dtype))
    images = gray_images() + color_images() if dtype == "uint8" else [noise(23, 37, dtype=dtype)]
    check_pairs(pairs, paired(images), device)


def test_scales_wrapping_and_accumulators(device):
    def times(scale, **options):
        return partial(vision.multiply, scale=scale, **options)

    def short(x):
        return (x.astype("int16") - 128) * 255

    pairs = [
        Pair("not", lambda a, _: vision.bitwise_not(a), lambda a, _: ~a),
        Pair("wrapped sum", partial(vision.add, overflow="wrap"), np.add),
        Pair("wrapped difference", partial(vision.subtract, overflow="wrap"), np.subtract),
        Pair(
            "widened", partial(vision.subtract, dtype="int16"), lambda a, b: a.astype("int16") - b
        ),
        Pair(
            "a number",
            lambda a, _: vision.add(a, 100),
            lambda a, _: saturated(wide(a) + 100, "uint8"),
        ),
        Pair(
            "a fraction",
            lambda a, _: vision.multiply(a, 0.5),
            lambda a, _: np.rint(a / 2).astype("uint8"),
        ),
        *(
            Pair(f"times {x}", times(x), through_rows(partial(cv2.multiply, scale=x)), x == 0.3)
            for x in (1 / 255, 1 / 64, 0.3)
        ),
        Pair(
            "truncated",
            times(1 / 255, rounding="truncate"),
            lambda a, b: (wide(a) * b // 255).astype("uint8"),
        ),
        Pair(
            "towards zero",
            lambda a, b: vision.multiply(
                short(a), b, scale=1 / 128, rounding="truncate", overflow="wrap"
            ),
            lambda a, b: wide(np.trunc(wide(short(a)) * b / 128)).astype("int16"),
        ),
        Pair(
            "accumulate",
            lambda a, b: vision.accumulate(short(a), b),
            lambda a, b: saturated(wide(short(a)) + b, "int16"),
        ),
        Pair(
            "squares",
            lambda a, b: vision.accumulate_squared(short(a), b, shift=2),
            lambda a, b: saturated(short(a) + (wide(b) ** 2 >> 2), "int16"),
        ),
        Pair(
            "weighted",
            lambda a, b: vision.accumulate_weighted(a, b, 0.25),
            lambda a, b: cv2.addWeighted(a, 0.75, b, 0.25, 0),
        ),
        Pair(
            "weighted and truncated",
            lambda a, b: vision.accumulate_weighted(a, b, 0.375, rounding="truncate"),
            lambda a, b: (0.625 * a + 0.375 * b).astype("uint8"),
        ),
    ]
    check_pairs(pairs, paired(gray_images()), device)


def test_thresholds_and_tables(device):
    table, colors = noise(256), noise(256, 3)
    pairs = [
        Pair(
            "threshold",
            lambda x: vision.threshold(x, 99.5),
            lambda x: cv2.threshold(x, 99.5, 255, 0)[1],
        ),
        Pair(
            "beyond the type", lambda x: vision.threshold(x, -1, true_value=9), lambda x: x * 0 + 9
        ),
        Pair("lookup", lambda x: vision.lookup(x, table), lambda x: cv2.LUT(x, table)),
        Pair(
            "range",
            lambda x: vision.in_range(x, 20, 200),
            lambda x: np.uint8(255) * ((x >= 20) & (x <= 200)).reshape(*x.shape[:2], -1).all(2),
        ),
        Pair(
            "columns",
            lambda x: vision.lookup(x, colors),
            lambda x: colors[x] if x.ndim == 2 else cv2.LUT(x, colors[None]),
        ),
    ]
    check_pairs(pairs, gray_images()[:3] + color_images(), device)
    low, high, image = (10, 50, 0), (220, 180, 150), color_images()[0]
    assert np.array_equal(
        vision.in_range(image, low, high, device=device), cv2.inRange(image, low, high)
    )


def test_a_pixel_beyond_the_table_stays(device):
    image = np.array([[-32768, -3, -2, 0, 1, 2, 32767]], np.int16)
    found = vision.lookup(image, np.array([5, 6, 7, 8], np.int16), offset=2, device=device)
    assert found.tolist() == [[-32768, -3, 5, 7, 8, 2, 32767]]


def test_depths(device):
    def depth(dtype, **options):
        return partial(vision.convert_depth, dtype=dtype, **options)

    pairs = [
        Pair("wider", depth("int32", shift=7), lambda x: x.astype("int32") << 7),
        Pair("narrower", depth("uint8", shift=3), lambda x: saturated(x >> 3, "uint8")),
        Pair(
            "wrapped", depth("uint8", shift=1, overflow="wrap"), lambda x: (x >> 1).astype("uint8")
        ),
        Pair("to floats", depth("float32"), np.float32),
        Pair(
            "rounded",
            lambda x: depth("uint8")(x / 64),
            lambda x: saturated(np.rint(x / 64), "uint8"),
        ),
        Pair(
            "truncated",
            lambda x: depth("int8", rounding="truncate")(x / 64),
            lambda x: saturated(x / 64, "int8"),
        ),
    ]
    check_pairs(pairs, [noise(23, 37, dtype="int16")], device)


def test_magnitude_and_phase(device):
    def angle(dx, dy):
        return np.arctan2(wide(dy), wide(dx))

    def as_floats(function):
        return lambda a, b: function(a.astype("float32"), b.astype("float32"))

    pairs = [
        Pair(
            "l2",
            vision.magnitude,
            lambda a, b: saturated(np.hypot(wide(a), wide(b)) + 0.5, "int16"),
        ),
        Pair(
            "l1",
            partial(vision.magnitude, norm="l1"),
            lambda a, b: saturated(abs(wide(a)) + abs(wide(b)), "int16"),
        ),
        Pair("floats", as_floats(vision.magnitude), as_floats(cv2.magnitude), 0.01),
        Pair("radians", as_floats(vision.phase), as_floats(cv2.phase), 0.001),
        Pair(
            "signed",
            vision.phase,
            lambda a, b: wide(np.rint(angle(a, b) * 128 / np.pi)).astype("uint8"),
        ),
        Pair(
            "unsigned",
            partial(vision.phase, signed=False),
            lambda a, b: (np.degrees(angle(a, b)) + 180 * (b < 0) + 1e-9).astype("uint8"),
        ),
    ]
    small = tuple(np.indices((13, 13), np.int16) - 6)
    check_pairs(pairs, [*paired([noise(23, 37, dtype="int16")]), small], device)
