"""On a CPU, vectors of pixels end anywhere in a row, and words of bytes anywhere in an image."""

from functools import partial

import numpy as np
import pytest
from support.arrays import Random
from support.harness import Case, check_cases

from clarinet import vision

random = Random()
SIZES = [(2, 2), (2, 16), (4, 18), (6, 34), (18, 48), (10, 66), (40, 2)]
CPUS = ["cpu", "sse", "avx512"]
# Powers of two keep the places exact. The first ends on the last pixel, and the others go outside.
SAME = np.float32([[1, 0, 0], [0, 1, 0]])
SLANTED = np.float32([[0.75, 0.125, -0.5], [0.0625, 0.5, 0.25]])


def halved_and_one(x, interpolation="bilinear"):
    return vision.resize(x, [n // 2 + 1 for n in x.extents[:2]], interpolation)


def doubled(x, interpolation="bilinear"):
    return vision.resize(x, [2 * n for n in x.extents[:2]], interpolation)


def warped(matrix, *arguments, **options):
    return lambda x: vision.warp_affine(x, matrix, None, *arguments, inverse=True, **options)


def check(functions, channels, profile, dtype="uint8", sizes=SIZES):
    def images(height, width):
        return [random(height, width, *channels, dtype=dtype) for _ in functions]

    listed = [
        Case(str(i), f, [x]) for i, (f, x) in enumerate(zip(functions, images(22, 38), strict=True))
    ]
    others = [images(*size) for size in sizes]
    check_cases(listed, profile, symbolic=lambda _, axis: axis < 2, others=others)


def test_one_executable_covers_images_of_every_size():
    check([halved_and_one, warped(SLANTED), vision.integral], (3,), "cpu")


@pytest.mark.sweep
@pytest.mark.parametrize("profile", CPUS)
@pytest.mark.parametrize("channels", [(), (2,), (3,), (4,), (5,)], ids=str)
def test_bytes(profile, channels):
    warps = warped(SAME), warped(SLANTED, border="constant"), warped(SLANTED, "nearest")
    check([halved_and_one, doubled, *warps, vision.integral], channels, profile)


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", ["float32", "int16"])
@pytest.mark.parametrize("channels", [(), (3,)], ids=str)
def test_other_types(channels, dtype):
    check([doubled, warped(SLANTED, border="reflect"), vision.integral], channels, "cpu", dtype)


@pytest.mark.sweep
@pytest.mark.parametrize("profile", CPUS)
@pytest.mark.parametrize(
    ("source", "target"),
    [("iyuv", "bgr"), ("nv21", "rgba"), ("rgb", "bgra"), ("rgba", "gray"), ("yuyv", "rgb")],
)
def test_colours(source, target, profile):
    def image(height, width):
        channels = {"iyuv": (), "nv21": (), "yuyv": (2,)}.get(source, (len(source),))
        shape = height if channels else 3 * height // 2, width, *channels
        return random.generator.integers(0, 256, shape, np.uint8)  # Many of these saturate.

    convert = partial(vision.convert_color, source=source, target=target)
    check_cases([Case(str(size), convert, [image(*size)]) for size in [(4, 64), (6, 74)]], profile)


@pytest.mark.sweep
@pytest.mark.parametrize("profile", CPUS)
def test_stencils_histograms_and_edges(profile):
    edges = partial(vision.canny, low=60, high=250)
    check([vision.median_blur, vision.equalize_histogram, edges], (), profile)


@pytest.mark.sweep
@pytest.mark.parametrize("shape", [(1, 1), (1, 3), (3, 1), (1, 1, 3)], ids=str)
def test_images_smaller_than_a_word(shape):
    functions = [
        partial(vision.resize, size=(3, 40)),
        partial(vision.warp_affine, matrix=SLANTED, size=(3, 40), inverse=True),
    ]
    check_cases([Case(str(f), f, [random(*shape, dtype="uint8")]) for f in functions], "cpu")
