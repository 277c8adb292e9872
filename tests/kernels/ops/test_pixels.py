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


@pytest.mark.parametrize("profile", ["cpu", "avx512"])
def test_stencils_in_vectors_wider_than_opencls(profile):
    functions = [partial(vision.median_blur, size=3), partial(vision.gaussian_blur, size=5)]
    sizes = [(9, width) for width in (3, 35, 36, 65, 66, 67, 129, 200)]
    check([*functions, lambda x: vision.sobel(x)[0]], (), profile, sizes=sizes)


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
    [
        *[("iyuv", "bgr"), ("nv21", "rgba"), ("yuyv", "rgb"), ("rgba", "gray")],
        *[("rgb", "bgr"), ("rgb", "bgra"), ("bgra", "rgb"), ("gray", "rgb"), ("gray", "rgba")],
        *[("rgb", "yuyv"), ("bgra", "uyvy"), ("bgr", "nv12")],
    ],
)
def test_colours(source, target, profile):
    def image(height, width):
        channels = {"iyuv": (), "nv21": (), "gray": (), "yuyv": (2,)}.get(source, (len(source),))
        shape = 3 * height // 2 if source in ("iyuv", "nv21") else height, width, *channels
        return random.generator.integers(0, 256, shape, np.uint8)  # Many of these saturate.

    convert = partial(vision.convert_color, source=source, target=target)
    check_cases([Case(str(size), convert, [image(*size)]) for size in [(4, 64), (6, 74)]], profile)


def test_bytes_are_shuffled_up_to_the_end_of_a_row():
    swapped = partial(vision.convert_color, source="rgb", target="bgra")
    check([swapped, partial(vision.lookup, table=random(256, dtype="uint8"))], (3,), "cpu")


@pytest.mark.sweep
@pytest.mark.parametrize("profile", CPUS)
@pytest.mark.parametrize("gap", range(2, 10))
def test_bytes_that_lie_apart(gap, profile):
    def picked(x):
        return x[:, gap - 1 :: gap].astype("int32") * 3

    cases = [Case(str(n), picked, [random(3, n * gap, dtype="uint8")]) for n in (32, 37)]
    check_cases(cases, profile)


@pytest.mark.sweep
@pytest.mark.parametrize("channels", [(), (2,), (3,), (4,)], ids=str)
@pytest.mark.parametrize("interpolation", ["bilinear", "area"])
def test_shrinking_by_more_than_fits_in_a_vector(interpolation, channels):
    """Up to some scale, the taps of neighbours lie within sixteen bytes."""
    shrunk = partial(vision.resize, size=(2, 32), interpolation=interpolation)
    widths = 64, 72, 104, 112, 144, 160, 200
    cases = [Case(str(n), shrunk, [random(4, n, *channels, dtype="uint8")]) for n in widths]
    check_cases(cases, "cpu")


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
