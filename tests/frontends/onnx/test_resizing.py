"""Which pixel the nearest is, where a position is a tie or a whole number."""

import math
from fractions import Fraction

import numpy as np
import pytest
from support.onnx_cases.case import f32, op

import clarinet

HALF = Fraction(1, 2)
# As ONNX's text has them: of an output's index, the extents and the scale.
POSITIONS = {
    "half_pixel": lambda i, old, new, scale: (i + HALF) / scale - HALF,
    "pytorch_half_pixel": lambda i, old, new, scale: (i + HALF) / scale - HALF if new > 1 else 0,
    "half_pixel_symmetric": lambda i, old, new, scale: (
        old * HALF * (1 - new / (scale * old)) + (i + HALF) / scale - HALF
    ),
    "asymmetric": lambda i, old, new, scale: i / scale,
    "align_corners": lambda i, old, new, scale: Fraction(i * (old - 1), max(new - 1, 1)),
    "tf_half_pixel_for_nn": lambda i, old, new, scale: (i + HALF) / scale,
    "tf_crop_and_resize": lambda i, old, new, scale: (
        (old - 1) * (Fraction(1, 10) + Fraction(9, 10) * Fraction(i, new - 1))
    ),
}
ROUNDINGS = {
    "round_prefer_floor": lambda x: math.ceil(x - HALF),
    "round_prefer_ceil": lambda x: math.floor(x + HALF),
    "floor": math.floor,
    "ceil": math.ceil,
}
SIZES = [(14, 19), (14, 2), (10, 6), (7, 19), (22, 26), (3, 11), (21, 13), (1366, 1025)]
SCALES = [(10, "7/10"), (21, "1/3"), (14, "19/14"), (23, "11/10"), (16, "3/5"), (11, "13/5")]


def run(case):
    return clarinet.Session(case.model, device="reference", fallback=False).run(None, case.feed)[0]


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("coordinates", POSITIONS)
def test_exact_arithmetic_decides(coordinates, rounding):
    options = {"coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
    by_size = [(old, Fraction(new, old), [None, [new]]) for old, new in SIZES]
    by_scale = [(old, Fraction(text), [f32(Fraction(text))]) for old, text in SCALES]
    for old, scale, given in by_size + by_scale:
        x, new = np.arange(old, dtype=np.float32), int(old * scale)
        positions = (POSITIONS[coordinates](i, old, new, scale) for i in range(new))
        expected = np.clip([ROUNDINGS[rounding](position) for position in positions], 0, old - 1)
        found = run(op("Resize", x, f32(0.1, 1), *given, opset=19, **options))
        np.testing.assert_array_equal(found, expected, f"{old} times {scale}")


def test_a_tie_goes_as_in_onnx_runtime():
    case = op("Resize", np.arange(14, dtype=np.float32)[None], None, None, [1, 19])
    np.testing.assert_array_equal(run(case), case.expected()[0])
