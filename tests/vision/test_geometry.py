from functools import partial

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from support.images import BORDERS, FILL, Pair, check_pairs, color_images, gray_images, noise, photo

from clarinet import InputError, vision

INTERPOLATIONS = {
    "nearest": cv2.INTER_NEAREST,
    "bilinear": cv2.INTER_LINEAR,
    "bicubic": cv2.INTER_CUBIC,
    "area": cv2.INTER_AREA,
}
AFFINE = np.array([[0.93, 0.31, -4.37], [-0.22, 1.13, 6.21]])
PERSPECTIVE = np.array([[1.07, 0.13, -3.17], [-0.09, 0.91, 2.53], [0.0007, -0.0011, 1]])
SIZE = (53, 71)


def resized(size, interpolation):
    oracle = partial(cv2.resize, dsize=size[::-1], interpolation=INTERPOLATIONS[interpolation])
    ours = partial(vision.resize, size=size, interpolation=interpolation)
    return Pair(f"{interpolation} to {size}", ours, oracle, interpolation != "nearest")


@pytest.mark.parametrize("images", [gray_images, color_images])
@pytest.mark.quick
def test_resize(images, device):
    sizes = [(40, 67), (1, 1), (300, 20), (402, 311)][: 4 if device == "reference" else 1]
    check_pairs([resized(size, x) for size in sizes for x in INTERPOLATIONS], images(), device)


@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_resize_of_other_types(dtype, device):
    pairs = [resized((40, 21), x) for x in INTERPOLATIONS]
    if dtype == "float32":
        pairs = [x._replace(tolerance=x.tolerance * 1e-3) for x in pairs]
    check_pairs(pairs, [noise(23, 37, dtype=dtype)], device)


@pytest.mark.sweep
@pytest.mark.parametrize("block", [(2, 2), (6, 9)], ids=["halving", "two passes"])
def test_an_area_is_its_rounded_mean(block, device):
    """One that lies halfway between two integers may go either way, and so differ by device."""
    image = noise(10 * block[0], 37 * block[1])
    means = image.reshape(10, block[0], 37, block[1]).mean((1, 3))
    assert np.abs(vision.resize(image, (10, 37), "area", device=device) - means).max() <= 0.5


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
def test_antialiasing_is_pillows(interpolation, device):
    def oracle(image):  # In floats, as Pillow would round and clip between its two passes.
        result = Image.fromarray(image.astype("float32")).resize(
            (45, 31), Image.Resampling[interpolation.upper()]
        )
        return np.rint(result).clip(0, 255).astype("uint8")

    ours = partial(vision.resize, size=(31, 45), interpolation=interpolation, antialias=True)
    check_pairs([Pair("antialias", ours, oracle, 1)], gray_images(), device)


@pytest.mark.parametrize("border", BORDERS)
def test_resize_as_acl_does(border, device):
    def blended(image, half):
        y, x = (
            (np.arange(new) + half) * old / new - half
            for old, new in zip(image.shape, SIZE, strict=True)
        )
        mode = {"replicate": "nearest", "constant": "grid-constant", "reflect": "mirror"}[border]
        return ndimage.map_coordinates(
            image / 1, np.meshgrid(y, x, indexing="ij"), order=1, mode=mode, cval=FILL
        )

    def nearest(image):
        y, x = (
            ((np.arange(new) + 0.5) * old / new).astype(int)
            for old, new in zip(image.shape, SIZE, strict=True)
        )
        return image[y[:, None], x]

    ours = partial(vision.resize, size=SIZE, rounding="truncate", border=border, border_value=FILL)
    for image in gray_images()[: 5 if device == "reference" else 1]:
        assert np.array_equal(ours(image, interpolation="nearest", device=device), nearest(image))
        for sampling, half in (("center", 0.5), ("top_left", 0)):
            dropped = blended(image, half) - ours(image, sampling=sampling, device=device)
            assert dropped.min() > -1e-3
            assert dropped.max() < 1 - 1e-6


def test_letterbox(device):
    image = photo("chelsea")
    inner = cv2.resize(image, (96, 64))
    for center, sides in ((True, (18, 19)), (False, (0, 37))):
        found = vision.letterbox(image, (101, 96), center=center, device=device)
        assert (
            np.abs(
                found - np.pad(inner, (sides, (0, 0), (0, 0)), constant_values=114).astype(int)
            ).max()
            <= 1
        )


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.quick
def test_warps(border, device):
    x, y = (noise(*SIZE, dtype="float32", seed=seed) * 0.7 for seed in (1, 2))
    ours = {"border": border, "border_value": FILL}
    theirs = {"borderMode": BORDERS[border], "borderValue": [FILL] * 4}
    pairs = [
        Pair(
            f"remap {name}",
            partial(vision.remap, map_x=x, map_y=y, interpolation=name, **ours),
            partial(cv2.remap, map1=x, map2=y, interpolation=INTERPOLATIONS[name], **theirs),
            name == "bilinear",
        )
        for name in ("nearest", "bilinear")
    ]
    warps = (
        (vision.warp_affine, cv2.warpAffine, AFFINE),
        (vision.warp_perspective, cv2.warpPerspective, PERSPECTIVE),
    )
    pairs += [
        Pair(
            f"{warp.__name__}, inverse {inverse}",
            partial(warp, matrix=matrix, size=SIZE, inverse=inverse, **ours),
            partial(
                oracle,
                M=matrix,
                dsize=SIZE[::-1],
                flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP * inverse,
                **theirs,
            ),
            1,
        )
        for warp, oracle, matrix in warps
        for inverse in (False, True)
    ]
    has_color = device == "reference" or border == "constant"
    check_pairs(pairs, color_images()[:1] * has_color + gray_images(), device)


def test_warps_truncate_as_acl_does(device):
    image, matrix = noise(23, 37), np.array([[0.75, 0.125, 0.375], [0.25, 0.5, 1.625]])
    x, y = np.tensordot(matrix, [*np.indices(image.shape)[::-1], np.ones(image.shape)], 1)
    warp = partial(
        vision.warp_affine, image, matrix, inverse=True, rounding="truncate", device=device
    )
    assert np.array_equal(warp(interpolation="nearest"), image[y.astype(int), x.astype(int)])
    assert np.array_equal(
        warp(), ndimage.map_coordinates(image / 1, [y, x], order=1).astype("uint8")
    )


@pytest.mark.quick
def test_the_identity_on_a_cropped_view(device):
    view = photo("astronaut")[10:200:3, 300:100:-2]
    assert np.array_equal(vision.warp_affine(view, [[1, 0, 0], [0, 1, 0]], device=device), view)


def test_places_that_are_not_finite_or_far_away_read_nothing_outside(device):
    places = np.float32([[np.inf, -np.inf, 1e30, -3e9, np.nan]])
    options = {"border": "constant", "border_value": FILL, "device": device}
    assert vision.remap(noise(5, 5), places, places, **options)[0, :4].tolist() == [FILL] * 4
    with pytest.raises(InputError, match=r"shape \(2, 3\), not \(3, 3\)"):
        vision.warp_affine(noise(5, 5), PERSPECTIVE)


def test_gaussian_pyramids(device):
    def halved(image, times):
        return halved(cv2.pyrDown(image), times - 1) if times else image

    def blurred(image):
        bell = cv2.getGaussianKernel(5, 0)
        return cv2.sepFilter2D(image / 1, -1, bell, bell, borderType=cv2.BORDER_REPLICATE).astype(
            "uint8"
        )

    def orb(image):
        y, x = (
            ((np.arange(new) + 0.5) * old / new).astype(int)
            for old in image.shape
            for new in [int(np.ceil(old * 2**-0.25))]
        )
        return blurred(image)[y[:, None], x]

    pairs = [
        Pair(
            f"level {i}",
            lambda x, i=i: vision.gaussian_pyramid(x, 3, border="reflect")[i],
            partial(halved, times=i),
        )
        for i in range(3)
    ]
    pairs += [
        Pair(
            "ACL's",
            lambda x: vision.gaussian_pyramid(x, 2, rounding="truncate")[1],
            lambda x: blurred(x)[1 - x.shape[0] % 2 :: 2, 1 - x.shape[1] % 2 :: 2],
        ),
        Pair(
            "orb", lambda x: vision.gaussian_pyramid(x, 2, scale="orb", rounding="truncate")[1], orb
        ),
    ]
    check_pairs(pairs, gray_images(), device)


def test_laplacian_pyramids(device):
    def detail(image):
        return image.astype("int16") - cv2.pyrUp(cv2.pyrDown(image))[: len(image), : image.shape[1]]

    pyramid = partial(vision.laplacian_pyramid, levels=3, border="reflect")
    pairs = [
        Pair("first level", lambda x: pyramid(x)[0], detail),
        Pair("there and back", lambda x: vision.laplacian_reconstruct(pyramid(x)), lambda x: x),
    ]
    check_pairs(pairs, color_images()[:1] + gray_images(), device)
    with pytest.raises(InputError, match=r"comes one of \(4, 5\), not \(4, 4\)"):
        vision.laplacian_reconstruct([noise(8, 9), noise(4, 4)])
