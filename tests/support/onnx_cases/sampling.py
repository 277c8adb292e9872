"""Operators that read between pixels."""

import itertools

import numpy as np

from support.arrays import Random
from support.onnx_cases.case import ONNX, f32, op

random = Random(3)
IMAGE = random(2, 4, 7, 6)
BYTES = random(1, 2, 5, 4, dtype="uint8")
# Inside, tiny, over every edge, far larger than the image, and wholly outside.
BOXES = f32([1, 2, 9, 11], [3, 3, 3.2, 3.4], [-5, -3, 15, 19], [-40, -61, 90, 70], [30, 30, 41, 40])
PADDINGS = ("zeros", "border", "reflection")


def grid_sample(image, grid, opset=20, **attributes):
    return op("GridSample", image, grid, opset=opset, fed=(0, 1), **attributes)


def the_only_row(image, grid):
    """The reference divides by the height less one, so the row is doubled."""
    doubled = grid_sample(image.repeat(2, 2), grid, padding_mode="reflection", align_corners=1)
    return doubled.expected()


def roi_align(count=5, **attributes):
    inputs = IMAGE, BOXES[:count], np.array([0, 1, 1, 0, 1])[:count]
    sizes = {"output_height": 3, "output_width": 2, "spatial_scale": 0.5}
    return op("RoiAlign", *inputs, fed=(0, 1, 2), **attributes, **sizes)


def crop(image, box, sizes, **attributes):
    attributes["coordinate_transformation_mode"] = "tf_crop_and_resize"
    return op("Resize", image, box, None, sizes, extrapolation_value=7.0, opset=19, **attributes)


CASES = [
    *(
        op("AffineGrid", random(n, len(size), len(size) + 1), [n, 2, *size], opset=20, **options)
        for n, size in ((1, (4, 5)), (2, (3, 1)), (1, (2, 3, 4)))
        for options in ({}, {"align_corners": 1})
    ),
    *(
        grid_sample(IMAGE, random(2, 5, 3, 2), mode=mode, padding_mode=padding, align_corners=align)
        for mode, padding, align in itertools.product(
            ("nearest", "linear", "cubic"), PADDINGS, (0, 1)
        )
    ),
    *(grid_sample(IMAGE, random(2, 1, 3, 2), 16, mode=mode) for mode in ("bilinear", "bicubic")),
    grid_sample(
        IMAGE[:, :, :1],
        random(2, 2, 3, 2),
        padding_mode="reflection",
        align_corners=1,
        oracle=the_only_row,
    ),
    grid_sample(IMAGE[None], random(1, 2, 3, 2, 3) / 2),
    grid_sample(IMAGE[0], random(4, 5, 1), mode="cubic", oracle=ONNX),
    *(roi_align(sampling_ratio=ratio, opset=opset) for ratio in (0, 2) for opset in (10, 16)),
    *(roi_align(0, sampling_ratio=ratio) for ratio in (0, 1)),
    roi_align(sampling_ratio=2, mode="max"),
    op("DeformConv", IMAGE, random(3, 4, 2, 2), random(2, 8, 6, 5), opset=19, fed=(0, 2)),
    op(
        "DeformConv",
        IMAGE,
        random(6, 2, 3, 2),
        random(2, 24, 4, 5) * 2,
        random(6),
        random(2, 12, 4, 5),
        group=2,
        offset_group=2,
        pads=[1, 0, 1, 1],
        strides=[2, 1],
        dilations=[1, 2],
        opset=19,
        fed=(0, 2, 4),
    ),
    *(
        crop(IMAGE, f32(0, 0, 0.1, -0.2, 1, 1, 0.8, 1.3), [2, 4, 5, 9], mode=mode, fed=fed)
        for mode in ("nearest", "linear", "cubic")
        for fed in ((0,), (0, 1))
    ),
    crop(
        IMAGE,
        f32(0.9, 0, 0.05, 1),
        [4, 1],
        axes=[3, 2],
        mode="cubic",
        exclude_outside=1,
        oracle=ONNX,
    ),
    crop(BYTES, f32(0.1, 0.3, 0.77, 1.2), [4, 6], axes=[2, 3], mode="linear", oracle=ONNX),
    *(
        op("Resize", BYTES, None, None, [1, 2, 10, 8], mode=mode, opset=19, oracle=ONNX)
        for mode in ("linear", "cubic")
    ),
]
