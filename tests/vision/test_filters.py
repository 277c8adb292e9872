from functools import partial

import cv2
import numpy as np
import pytest
from scipy import ndimage
from support.images import (
    BORDERS,
    FILL,
    Pair,
    check_pairs,
    color_images,
    gray_images,
    noise,
    with_border,
)

from clarinet import vision

SHARPEN = np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]])
SEPARABLE = np.outer([1, -2, 5], [3, 0, -1, 2, 2])
DISK = np.array([[0, 1, 1, 1, 0], *[[1] * 5] * 3, [0, 1, 1, 1, 0]], np.uint8)
CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (5, 5))


def exact(image, kernel):
    return cv2.filter2D(image.astype(float), -1, np.asarray(kernel, float))


def ranked(rank, footprint):
    def oracle(image):
        taps = np.reshape(footprint, np.shape(footprint) + (1,) * (image.ndim - 2))
        return ndimage.rank_filter(image, rank, footprint=taps)

    return oracle


def gradients(function, oracle, *arguments):
    return [
        (
            f"{function.__name__} {arguments} {axis}",
            lambda x, axis=axis, **y: function(x, *arguments, **y)[axis],
            partial(oracle, dx=1 - axis, dy=axis),
        )
        for axis in (0, 1)
    ]


def sobel(size, depth=cv2.CV_16S):
    return partial(cv2.Sobel, ddepth=depth, ksize=size)


def gaussian(size, sigma=0):
    ours = partial(vision.gaussian_blur, size=size, sigma=sigma)
    return (
        f"gaussian {size} {sigma}",
        ours,
        lambda x: cv2.GaussianBlur(x, np.broadcast_to(size, 2)[::-1], sigma),
    )


def box(height, width):
    return (
        f"box {height} {width}",
        partial(vision.box_blur, size=(height, width)),
        partial(cv2.blur, ksize=(width, height)),
    )


def convolved(kernel, dtype="uint8", scale=1):
    ours = partial(vision.convolve, kernel=kernel, dtype=dtype, scale=scale)
    limits = np.iinfo(dtype)
    return (
        f"convolve {kernel.shape}",
        ours,
        lambda x: (
            np.rint(exact(x, kernel).round(6) / scale).clip(limits.min, limits.max).astype(dtype)
        ),
    )


COMMON = [
    box(3, 3),
    gaussian(5),
    *gradients(vision.sobel, sobel(3), 3),
    ("sharpen", partial(vision.convolve, kernel=SHARPEN), lambda x: cv2.filter2D(x, -1, SHARPEN)),
    ("median", vision.median_blur, partial(cv2.medianBlur, ksize=3)),
    ("dilate", vision.dilate, partial(cv2.dilate, kernel=None)),
    ("erode", partial(vision.erode, size=(2, 4)), partial(cv2.erode, kernel=np.ones((2, 4)))),
    box(9, 11),
]
OTHERS = [
    box(5, 1),
    box(2, 4),
    box(19, 19),
    *map(gaussian, [1, 3, 7, 9, (3, 13)]),
    gaussian(7, 2.2),
    gaussian(21, 3),
    convolved(SEPARABLE, "int16"),
    convolved(np.arange(12).reshape(4, 3) - 4, scale=18),
    convolved(np.array([[0.25, 1.5], [-0.125, 0]])),
    convolved(noise(11, 11, dtype="int8"), "int32", 7),
    convolved(np.zeros((3, 3))),
    *gradients(vision.derivative, sobel(1)),
    *gradients(vision.sobel, sobel(5), 5),
    *gradients(vision.sobel, lambda x, **y: sobel(7, cv2.CV_64F)(x, **y).astype("int32"), 7),
    *gradients(vision.scharr, partial(cv2.Scharr, ddepth=cv2.CV_16S)),
    ("median 5", partial(vision.median_blur, size=5), partial(cv2.medianBlur, ksize=5)),
    ("median 9", partial(vision.median_blur, size=9), partial(cv2.medianBlur, ksize=9)),
    ("dilate 9", partial(vision.dilate, size=9), partial(cv2.dilate, kernel=np.ones((9, 9)))),
    ("disk", partial(vision.erode, size=5, footprint="disk"), partial(cv2.erode, kernel=DISK)),
    (
        "cross",
        partial(vision.rank_filter, rank="median", size=5, footprint="cross"),
        ranked(4, CROSS),
    ),
    ("mask", partial(vision.rank_filter, rank=-2, footprint=SHARPEN), ranked(-2, SHARPEN)),
    ("max", partial(vision.rank_filter, rank="max", footprint="disk"), ranked(-1, np.ones((3, 3)))),
]


def in_border(filters, border, tolerance=0):
    options = {"border": border, "border_value": FILL}
    return [
        Pair(label, partial(ours, **options), with_border(oracle, border), tolerance)
        for label, ours, oracle in filters
    ]


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.quick
def test_common_filters_in_each_border(border, device):
    pairs = in_border(COMMON, border)
    padded = partial(vision.pad, padding=((1, 5), 3), border=border, border_value=FILL)
    pairs.append(
        Pair(
            "pad", padded, lambda x: cv2.copyMakeBorder(x, 1, 5, 3, 3, BORDERS[border], value=FILL)
        )
    )
    check_pairs(pairs, gray_images(), device)


@pytest.mark.parametrize(
    "border",
    [pytest.param(x, marks=[pytest.mark.integration] * (x != "constant")) for x in BORDERS],
)
def test_all_filters_on_the_reference(border):
    check_pairs(in_border(COMMON + OTHERS, border), gray_images() + color_images(), "reference")


@pytest.mark.sweep
def test_the_other_filters_on_the_device():
    check_pairs(in_border(OTHERS, "reflect"), gray_images()[:1], "auto")


@pytest.mark.sweep
@pytest.mark.parametrize("border", BORDERS)
def test_all_filters_on_the_device(border):
    check_pairs(in_border(COMMON + OTHERS, border), gray_images() + color_images(), "auto")


@pytest.mark.sweep
def test_color_on_the_device():
    check_pairs(in_border(COMMON, "constant"), color_images(), "auto")


@pytest.mark.parametrize(("dtype", "tolerance"), [("int16", 0), ("uint16", 1), ("float32", 2e-4)])
def test_other_types(dtype, tolerance, device):
    depth = "float32" if dtype == "float32" else "int32"
    filters = [
        *COMMON[:2],
        *COMMON[5:],
        *gradients(vision.sobel, lambda x, **y: sobel(3, cv2.CV_64F)(x, **y).astype(depth), 3),
        ("wide median", partial(vision.median_blur, size=(3, 17)), ranked(25, np.ones((3, 17)))),
    ]
    check_pairs(in_border(filters, "constant", tolerance), [noise(23, 37, dtype=dtype)], device)


def test_an_undefined_border_leaves_the_interior_right():
    image = noise(23, 37)
    found = vision.gaussian_blur(image, 5, border="undefined", device="reference")
    assert np.array_equal(found[2:-2, 2:-2], cv2.GaussianBlur(image, (5, 5), 0)[2:-2, 2:-2])


def test_truncating_is_acls(device):
    def truncated(kernel, scale, dtype="uint8"):
        low = np.iinfo(dtype).min
        return lambda x: (
            np.trunc(exact(x, kernel).round() / scale).clip(low, np.iinfo(dtype).max).astype(dtype)
        )

    three, five = np.array([1, 2, 1]), np.array([1, 4, 6, 4, 1])
    filters = [
        ("box", vision.box_blur, truncated(np.ones((3, 3)), 9)),
        ("3x3", partial(vision.gaussian_blur, size=3), truncated(np.outer(three, three), 16)),
        ("5x5", vision.gaussian_blur, truncated(np.outer(five, five), 256)),
        (
            "own sum",
            partial(vision.convolve, kernel=-SEPARABLE, scale=0, dtype="int16"),
            truncated(-SEPARABLE, 24, "int16"),
        ),
        ("scale", partial(vision.convolve, kernel=SHARPEN, scale=3), truncated(SHARPEN, 3)),
    ]
    filters = [
        (label, partial(ours, rounding="truncate"), oracle) for label, ours, oracle in filters
    ]
    check_pairs(in_border(filters, "replicate"), gray_images()[:2], device)


@pytest.mark.quick
def test_one_pixel_dilates_to_a_block(device):
    image, block = np.zeros((2, 8, 8), np.uint8)
    image[3, 4], block[2:5, 3:6] = 255, 255
    assert np.array_equal(vision.dilate(image, device=device), block)


def test_non_maxima_by_acls_rule(device):
    def oracle(image):
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, 1), (3, 3))
        taps = windows.reshape(*image.shape, 9)
        return image * ((image >= taps[..., :4].max(-1)) & (image > taps[..., 5:].max(-1)))

    pair = Pair("peaks", partial(vision.suppress_non_maxima, border="constant"), oracle)
    check_pairs([pair], [x // 64 for x in gray_images()], device)
