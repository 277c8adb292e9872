"""One trace of an image function gives, for other sizes, just what a trace of that size does."""

import numpy as np
import pytest
from support.images import noise
from support.symbolic import Trace, resized_like, shapes_to_try, traced_afresh

from clarinet import vision

GRAY, COLOR, FLOATS = noise(18, 26), noise(18, 26, 3), noise(18, 26).astype(np.float32)
SLOPES = [GRAY.astype(np.int16) - 100, GRAY[::-1].astype(np.int16) - 150]
PLANAR, POINTS = noise(27, 26), np.float32([[5, 6], [9.5, 7], [12, 3], [20, 11], [7, 14]])
TURN = np.float32([[0.9, 0.2, 1], [-0.2, 0.8, 2], [0.001, 0, 1]])
BOXES = np.concatenate([POINTS, POINTS + 9], 1)
SMALL_CELLS = {"cell": 2, "block": 4, "block_stride": 2, "bins": 3}
DETECTORS = [
    vision.HogModel(np.sin(np.arange(count)), window, **SMALL_CELLS)
    for count, window in ((25, (6, 4)), (49, 6))
]


def halved(x, *arguments, **options):
    return vision.resize(x, [(n + 1) // 2 for n in x.extents[:2]], *arguments, **options)


# A function's name, perhaps with a remark, and then its arrays, further arguments and options.
CASES = {
    **dict.fromkeys(
        ["absdiff", "add", "subtract", "multiply", "accumulate", "accumulate_squared"],
        ([GRAY, GRAY[::-1]],),
    ),
    **dict.fromkeys(["bitwise_and", "bitwise_or", "bitwise_xor"], ([COLOR, COLOR[::-1]],)),
    **dict.fromkeys(["bitwise_not", "box_blur", "gaussian_blur", "median_blur"], ([COLOR],)),
    **dict.fromkeys(["derivative", "sobel", "scharr", "dilate", "erode"], ([GRAY],)),
    **dict.fromkeys(["histogram", "equalize_histogram", "integral", "mean_stddev"], ([COLOR],)),
    **dict.fromkeys(["suppress_non_maxima", "min_max_locations", "hog_gradient"], ([GRAY],)),
    **dict.fromkeys(["magnitude", "phase"], (SLOPES,)),
    "accumulate_weighted": ([FLOATS, GRAY], [0.25]),
    "threshold": ([GRAY], [99]),
    "in_range": ([COLOR], [[9, 50, 0], 200]),
    "lookup": ([GRAY, noise(200, 3)],),
    "convert_depth": ([GRAY], ["int16"], {"shift": 2}),
    "extract_channel": ([COLOR], [1]),
    "extract_channel of iyuv": ([PLANAR], ["v", "iyuv"]),
    "combine_channels": ([GRAY, GRAY[::2, ::2], GRAY[1::2, ::2]], ["nv12"]),
    "convert_color from nv21": ([PLANAR], ["nv21", "rgba"]),
    "convert_color from yuyv": ([noise(18, 26, 2)], ["yuyv", "iyuv"]),
    "convert_color to iyuv": ([COLOR], ["rgb", "iyuv"]),
    "convert_color to uyvy": ([COLOR], ["bgr", "uyvy"], {"rounding": "truncate"}),
    "convert_color to bgra": ([COLOR], ["rgb", "bgra"]),
    "pad": ([COLOR], [(1, (2, 3))], {"border": "reflect"}),
    "convolve": ([GRAY], [np.eye(3)]),
    "rank_filter": ([GRAY], [2], {"footprint": "cross"}),
    "histogram of floats": ([FLOATS], [7, (0, 200)]),
    "mean_stddev of floats": ([FLOATS],),
    "canny": ([COLOR], [200, 500]),
    "fast_corners": ([GRAY], [20]),
    "harris_corners": ([GRAY],),
    "hog_descriptor": ([GRAY], [], SMALL_CELLS),
    "hog_detect": ([GRAY], [DETECTORS], {"min_distance": 3}),
    "gaussian_pyramid": ([COLOR], [3], {"rounding": "truncate"}),
    "gaussian_pyramid for orb": ([GRAY], [3], {"scale": "orb"}),
    "laplacian_pyramid": ([GRAY], [3]),
    "laplacian_reconstruct": ([SLOPES[0], GRAY[::2, ::2]],),
    "optical_flow": (
        [GRAY, np.roll(GRAY, 1, 1), POINTS],
        [],
        {"window": 3, "levels": 2, "iterations": 2},
    ),
    "warp_affine": ([COLOR, TURN[:2]],),
    "warp_perspective": ([GRAY, TURN], [(7, 9), "nearest"], {"border": "constant"}),
    "remap": ([COLOR, FLOATS[:9] / 10, FLOATS[9:] / 15], [], {"border": "reflect"}),
    "letterbox": ([COLOR], [(12, 16)]),
    "unletterbox": ([BOXES], [(30, 20), 16]),
    "crop_and_resize": ([COLOR, BOXES], [(3, 4)]),
    "nms": ([BOXES, POINTS[:, 0], np.int32([0, 1, 0, 0, 1])], [], {"capacity": 4}),
    "resize": ([COLOR], [(7, 40)]),
    "resize with a rim": ([GRAY], [(7, 40)], {"border": "constant", "sampling": "top_left"}),
    "resize with antialiasing": ([COLOR], [(7, 40)], {"antialias": True}),
    "resize by areas": ([COLOR], [(3, 5), "area"]),
    "resize by centers": ([COLOR], [(7, 40), "nearest"], {"rounding": "truncate"}),
    "halved": ([COLOR],),
}
# Their tables take the rounding of float64.
PINNED = {
    "resize as OpenCV picks": ([COLOR], [(7, 40), "nearest"]),
    "resize by growing areas": ([COLOR], [(7, 40), "area"]),
    "halved by cubics": ([COLOR], ["bicubic"], {"antialias": True}),
    "letterbox on a half": ([noise(15, 32)], [16]),
}


def bound(label, arrays, arguments=(), options=None):
    name = label.split()[0]
    function = halved if name == "halved" else getattr(vision, name)
    if name in ("combine_channels", "laplacian_reconstruct"):
        return lambda *tensors: function(tensors, *arguments), arrays
    return lambda *tensors: function(*tensors, *arguments, **(options or {})), arrays


def traced(function, arrays):
    """As a session does it, which takes a short last axis for channels."""
    return Trace(
        function, arrays, lambda i, axis: axis < arrays[i].ndim - 1 or arrays[i].shape[axis] > 4
    )


def others(trace, arrays):
    """Inputs of other sizes. Planes whose sizes hang together all grow alike."""
    random, scaled = np.random.default_rng(0), [[(2 * x.shape[0], *x.shape[1:]) for x in arrays]]
    for shapes in [*shapes_to_try(trace, longest=80, most_elements=8000), *scaled]:
        yield [resized_like(x, shape, random) for x, shape in zip(arrays, shapes, strict=True)]


def test_every_function_has_a_case():
    assert set(vision.__all__) - {label.split()[0] for label in CASES} == {"HogModel"}


@pytest.mark.parametrize("label", CASES)
def test_one_trace_serves_other_sizes(label):
    function, arrays = bound(label, *CASES[label])
    trace, served = traced(function, arrays), 0
    assert not trace.env.pinned
    for inputs in others(trace, arrays):
        if (graph := trace.at(inputs)) is not None:
            served += 1
            pairs = zip(graph.evaluate(inputs), traced_afresh(function, inputs), strict=True)
            for found, expected in pairs:
                np.testing.assert_array_equal(found, expected, strict=True)
    assert served


@pytest.mark.parametrize("label", PINNED)
def test_a_table_from_the_host_pins_the_size(label):
    function, arrays = bound(label, *PINNED[label])
    trace = traced(function, arrays)
    assert trace.env.pinned
    assert all(trace.at(inputs) is None for inputs in others(trace, arrays))
    (found,), (expected,) = trace.at(arrays).evaluate(arrays), traced_afresh(function, arrays)
    np.testing.assert_array_equal(found, expected, strict=True)


def test_a_list_of_any_length_goes_on_in_one_trace():
    def tracked(image):
        corners = vision.fast_corners(image, 20)
        return vision.optical_flow(image, image, corners, window=3, levels=1, iterations=1)

    trace, lengths = traced(tracked, [GRAY]), set()
    for image in (GRAY, noise(31, 17), np.zeros_like(GRAY), GRAY[:7, :9]):
        ends, _ = trace.at([image]).evaluate([image])
        np.testing.assert_array_equal(ends, traced_afresh(tracked, [image])[0], strict=True)
        lengths.add(len(ends))
    assert len(lengths) > 2
    assert 0 in lengths
