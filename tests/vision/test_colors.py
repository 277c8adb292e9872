from functools import partial

import cv2
import numpy as np
import pytest
from support.images import Pair, check_pairs, color_images, gray_images, noise, photo

from clarinet import InputError, vision

SUBSAMPLED = ["nv12", "nv21", "iyuv", "yuyv", "uyvy"]
EVEN = [photo("astronaut")[:60, 200:290], noise(6, 38, 3), noise(2, 2, 3)]


def converter(source, target, **options):
    return partial(vision.convert_color, source=source, target=target, **options)


def pair(source, target, code, tolerance=0):
    oracle = partial(cv2.cvtColor, code=getattr(cv2, f"COLOR_{code}".upper()))
    return Pair(f"{source} to {target}", converter(source, target), oracle, tolerance)


@pytest.mark.parametrize("source", ["rgb", "bgra", "gray"])
def test_rgbs_relatives(source, device):
    targets = [x for x in ("rgb", "bgr", "rgba", "bgra", "gray") if x != source]
    images = {"rgb": color_images(), "bgra": [noise(5, 37, 4)], "gray": gray_images()[:3]}[source]
    check_pairs([pair(source, x, f"{source}2{x}") for x in targets], images, device)


def test_gray_of_other_types(device):
    images = [noise(5, 37, 3, dtype="float32")]
    check_pairs(
        [pair("rgb", "gray", "rgb2gray", 1e-4), pair("rgb", "rgba", "rgb2rgba")], images, device
    )
    check_pairs([pair("rgb", "gray", "rgb2gray")], [noise(5, 37, 3, dtype="uint16")], device)


@pytest.mark.parametrize("source", SUBSAMPLED)
def test_from_yuv(source, device):
    """Noise is mostly outside RGB's gamut, where the result has to saturate."""
    sizes = [(60, 90), (6, 38), (2, 2)]
    images = [
        noise(h, w, 2) if source.startswith(("y", "u")) else noise(h * 3 // 2, w) for h, w in sizes
    ]
    pairs = [pair(source, x, f"yuv2{x}_{source}") for x in ("rgb", "bgra", "gray")]
    check_pairs(pairs, images, device)


def test_to_yuv(device):
    def interleaved(image, order):
        planar = cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420)
        chroma = planar[len(image) :].reshape(2, -1)[::order].T
        return np.concatenate([planar[: len(image)], chroma.reshape(-1, image.shape[1])])

    def full_range(image):
        return cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]]

    pairs = [pair("rgb", x, f"rgb2yuv_{x}", 1) for x in ("iyuv", "yuyv", "uyvy")]
    pairs += [
        Pair("nv12", converter("rgb", "nv12"), partial(interleaved, order=1), 1),
        Pair("nv21", converter("rgb", "nv21"), partial(interleaved, order=-1), 1),
        Pair("JPEG's", converter("rgb", "yuv444", full_range=True), full_range, 1),
    ]
    check_pairs(pairs, EVEN, device)


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize(
    ("standard", "red", "blue"), [("bt601", 0.299, 0.114), ("bt709", 0.2126, 0.0722)]
)
def test_each_standard_by_its_definition(standard, red, blue, full_range):
    rgb, options = (
        noise(30, 40, 3),
        {"standard": standard, "full_range": full_range, "device": "reference"},
    )
    y = rgb @ [red, 1 - red - blue, blue]
    exact = np.stack([y, (rgb[..., 2] - y) / (2 - 2 * blue), (rgb[..., 0] - y) / (2 - 2 * red)], -1)
    gain, zero = (255, (0, 128, 128)) if full_range else ((219, 224, 224), (16, 128, 128))
    exact = exact * gain / 255 + zero
    yuv = vision.convert_color(rgb, "rgb", "yuv444", **options)
    assert np.abs(yuv - exact).max() < 0.65
    assert (
        np.abs(vision.convert_color(yuv, "yuv444", "rgb", **options) - rgb.astype(int)).max() <= 2
    )


@pytest.mark.quick
def test_a_known_color_in_bt709(device):
    options = {"standard": "bt709", "full_range": True, "device": device}
    green, unreal = np.uint8([[[33, 81, 46]]]), np.uint8([[[250, 0, 255]]])
    assert vision.convert_color(green, "rgb", "yuv444", **options).tolist() == [[[68, 116, 106]]]
    assert vision.convert_color(unreal, "yuv444", "rgb", **options).tolist() == [[[255, 215, 12]]]


def test_truncating_is_acls(device):
    options = {"standard": "bt709", "full_range": True, "rounding": "truncate"}

    def to_nv12(rgb):
        rows = [[2126, 7152, 722], [-1146, -3854, 5000], [5000, -4542, -458]]
        yuv = np.trunc(rgb @ np.transpose(rows) / 1e4) + np.array([0, 128, 128])
        chroma = yuv[..., 1:].reshape(len(rgb) // 2, 2, -1, 2, 2).mean((1, 3))
        return np.concatenate([yuv[..., 0], chroma.reshape(len(rgb) // 2, -1)]).astype("uint8")

    def to_rgb(yuv):
        rows = [[10000, 0, 15748], [10000, -1873, -4681], [10000, 18556, 0]]
        return ((yuv - [0, 128, 128]) @ np.transpose(rows) / 1e4).clip(0, 255).astype("uint8")

    pairs = [
        Pair("to YUV", converter("rgb", "nv12", **options), to_nv12),
        Pair("to RGB", converter("yuv444", "rgb", **options), to_rgb),
    ]
    check_pairs(pairs, [*EVEN, np.full((2, 2, 3), 255, np.uint8)], device)


@pytest.mark.parametrize("target", [*SUBSAMPLED, "yuv444"])
def test_between_yuv_formats_the_colors_stay(target):
    nv12 = noise(9, 20)
    other = vision.convert_color(nv12, "nv12", target, device="reference")
    rgb = vision.convert_color(other, target, "rgb", device="reference")
    assert np.array_equal(rgb, cv2.cvtColor(nv12, cv2.COLOR_YUV2RGB_NV12))
    assert np.array_equal(vision.convert_color(other, target, "nv12", device="reference"), nv12)


def test_chroma_is_averaged_down(device):
    yuyv = np.uint8([[[1, 10], [2, 20]], [[3, 13], [4, 40]]])
    assert vision.convert_color(yuyv, "yuyv", "nv21", device=device).tolist() == [
        [1, 2],
        [3, 4],
        [30, 12],
    ]


def test_channels(device):
    def again(format):
        return lambda x: vision.combine_channels(
            [vision.extract_channel(x, c, format) for c in "yuv"], format
        )

    pairs = [
        Pair(
            "by number", lambda x: vision.extract_channel(x, 2), lambda x: cv2.extractChannel(x, 2)
        ),
        Pair("by letter", lambda x: vision.extract_channel(x, "b", "bgr"), lambda x: x[..., 0]),
        Pair(
            "merge",
            lambda x: vision.combine_channels([x[..., 1], x[..., 0]]),
            lambda x: cv2.merge([x[..., 1], x[..., 0]]),
        ),
        Pair(
            "chroma",
            lambda x: vision.extract_channel(x[..., :2], "v", "uyvy"),
            lambda x: x[:, 1::2, 0],
        ),
        Pair("planar", lambda x: again("iyuv")(x[..., 0]), lambda x: x[..., 0]),
        Pair("paired", lambda x: again("yuyv")(x[..., 1:]), lambda x: x[..., 1:]),
    ]
    check_pairs(pairs, EVEN[:2], device)


@pytest.mark.parametrize(
    ("image", "source", "target", "message"),
    [
        (noise(4, 4), "rgb", "gray", r"rgb has the shape \(height, width, 3\), not \(4, 4\)"),
        (noise(4, 4), "nv12", "rgb", r"height \* 3 // 2"),
        (noise(4, 5, 3), "rgb", "nv12", "even height and width"),
        (noise(6, 4, dtype="float32"), "nv12", "rgb", "needs uint8"),
        (noise(4, 4, 3), "rgb", "hsv", "target must be one of"),
    ],
)
def test_a_wrong_format_is_named(image, source, target, message):
    with pytest.raises(InputError, match=message):
        vision.convert_color(image, source, target)
