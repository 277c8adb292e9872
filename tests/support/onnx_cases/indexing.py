"""Operators that read or write by position."""

import numpy as np

from support.arrays import Random
from support.onnx_cases.case import ONNX, f32, op

random = Random(2)
DATA = random(3, 4, 5)
ALL = {"fed": (0, 1, 2)}
REPEATED_POINTS = np.array([[[0, 1], [2, -1]], [[0, 1], [-3, 1]]])
REPEATED_ROWS = np.array([[[0, 3], [0, -1], [2, 3]], [[1, 1], [1, 1], [-4, 2]]])
REDUCTIONS = ("add", "mul", "max", "min")
MEAN = {"reduction": "mean", "opset": 29, "oracle": ONNX, **ALL}


def unchanged(x, *_):
    return [x]


CASES = [
    op("CumSum", DATA, -2, exclusive=1, reverse=1),
    op("CumProd", DATA, 1, exclusive=1, opset=26),
    op("TopK", DATA.round(), k=2, axis=1, outputs=2, opset=9),
    op("TopK", random(2, 700, dtype="int64"), [40], largest=0, outputs=2),
    op("NonZero", DATA > 0),
    op("Compress", DATA, [False, True, True], axis=1),
    op("Unique", DATA.round(), sorted=0, outputs=4),
    op(
        "NonMaxSuppression",
        abs(random(2, 9, 4)),
        random(2, 3, 9),
        [4],
        f32(0.1),
        center_point_box=1,
    ),
    op(
        "MaxRoiPool",
        random(2, 3, 9, 8),
        np.float32([[1, 0, 2, 13, 11], [0, 4, 4, 5, 17]]),
        pooled_shape=[2, 3],
        spatial_scale=0.5,
        fed=(0, 1),
    ),
    op("Trilu", DATA),
    *(op("Trilu", DATA > 0, k, upper=0, fed=(0, 1)) for k in (-2, 1, 2**40)),
    op("Trilu", random(0, 3, dtype="int64"), 1),
    op("EyeLike", DATA[0], k=-1, dtype=7),
    op("EyeLike", DATA[0]),
    op("OneHot", np.array([[0, -1, 7], [3, -9, 1]]), 4, f32(-1, 2), axis=1, fed=(0, 2)),
    op("OneHot", f32(1, 2), f32(3), f32(0, 1), opset=9),
    op("ReverseSequence", DATA, [1, 3, 2, 0], **ALL),
    op("ReverseSequence", DATA, [4, 1, 3], batch_axis=0, time_axis=1, **ALL),
    op("TensorScatter", DATA, random(3, 2, 5), opset=24, **ALL),
    op("TensorScatter", DATA, random(3, 2, 5), [0, 2, 1], opset=24, **ALL),
    op(
        "TensorScatter", DATA, random(3, 4, 3), [4, 0, 13], axis=2, mode="circular", opset=24, **ALL
    ),
    op("ScatterND", DATA, [[2], [-3]], random(2, 4, 5), **ALL),
    op("ScatterND", DATA > 0, [[2, 1, 0], [0, 3, -1]], [True, False], **ALL),
    op("ScatterND", DATA, np.zeros((0, 2), "i8"), random(0, 5), **ALL),
    op(
        "ScatterND",
        DATA,
        [[0, 4], [3, 0], [1, -5], [2**32, 0]],
        random(4, 5),
        oracle=unchanged,
        **ALL,
    ),
    *(
        op("ScatterND", DATA, REPEATED_POINTS, random(2, 2, 5), reduction=name, opset=18, **ALL)
        for name in REDUCTIONS
    ),
    op("ScatterND", DATA, REPEATED_POINTS.astype("i4"), random(2, 2, 5), **MEAN),
    op("ScatterND", DATA, np.zeros((2, 0), "i8"), random(2, 3, 4, 5), **MEAN),
    op("Scatter", DATA[0], np.int32([[1, 3], [0, 2]]), random(2, 2), opset=9, **ALL),
    *(
        op(
            "ScatterElements",
            DATA,
            REPEATED_ROWS,
            random(2, 3, 2),
            axis=-2,
            reduction=name,
            opset=18,
            **ALL,
        )
        for name in REDUCTIONS
    ),
    op("ScatterElements", np.int8([120, -7, 3]), [0, 0, 1], np.int8([127, 125, 2]), **MEAN),
    op(
        "MaxUnpool",
        random(1, 2, 1, 2),
        [[[[5, 2]], [[8, 15]]]],
        kernel_shape=[2, 2],
        strides=[2, 2],
        **ALL,
    ),
    op(
        "MaxUnpool",
        random(1, 1, 2),
        [[[0, 4]]],
        [1, 1, 5],
        kernel_shape=[2],
        strides=[2],
        fed=(0, 1),
        oracle=ONNX,
    ),
    op("Col2Im", random(2, 12, 15), [5, 6], [2, 3], pads=[1, 0, 0, 1], strides=[2, 1], opset=18),
    op("Col2Im", random(1, 8, 4), [3, 3, 3], [2, 2, 2], dilations=[1, 2, 1], opset=18, oracle=ONNX),
]
