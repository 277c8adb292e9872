"""Opsets below 7, retired operators, and ONNX Runtime's forerunners of standard ones."""

import numpy as np

from support.arrays import Random
from support.onnx_cases.case import ONNX, f32, op

random = Random(11)
# Its axes are all alike, so that an operand on the wrong one fits too.
CUBE, THREE, IMAGE = random(3, 3, 3, 3), random(3), random(2, 3, 7, 6)
STATISTICS = random(3), random(3), random(3), abs(random(3))
SEQUENCE, SQUARE = random(4, 2, 3), random(3, 3)


def old(name, *inputs, same_as, opset=6, **attributes):
    """ONNX Runtime lacks most of these, so it runs what says the same in a later opset."""
    return op(name, *inputs, opset=opset, oracle=lambda *_: same_as.expected(), **attributes)


def placed(name, a, b, axis):
    lined_up = b.reshape(b.shape + (1,) * (a.ndim - axis - b.ndim))
    return old(name, a, b, broadcast=1, axis=axis, same_as=op(name, a, lined_up))


def recurrent(name, gates):
    inputs = SEQUENCE, random(1, 2 * gates, 3), random(1, 2 * gates, 2)
    later = op(name, *inputs, hidden_size=2)
    return old(name, *inputs, opset=1, hidden_size=2, output_sequence=1, same_as=later)


def normalized_by_its_batch(x, scale, bias, *_):
    standard = (x - x.mean((0, 2, 3), keepdims=True)) / np.sqrt(
        x.var((0, 2, 3), keepdims=True) + np.float32(1e-5)
    )
    return [standard * scale[:, None, None] + bias[:, None, None]]


def microsoft(name, *inputs, **attributes):
    return op(f"com.microsoft.{name}", *inputs, **attributes)


OLD_OPSETS = [
    *(placed(name, CUBE, THREE, 1) for name in ("Add", "Sub", "Mul", "Div", "Less", "Greater")),
    *(placed(name, CUBE > 0, SQUARE > 0, 1) for name in ("And", "Or", "Xor")),
    placed("Pow", abs(CUBE), SQUARE, 0),
    placed("Equal", CUBE.astype("i4"), np.arange(3, dtype="i4"), 2),
    old("Mul", CUBE, THREE, broadcast=1, same_as=op("Mul", CUBE, THREE)),
    old("PRelu", CUBE, THREE, same_as=op("PRelu", CUBE, THREE[:, None, None])),
    old("PRelu", CUBE, f32(0.1), opset=1, consumed_inputs=[0], same_as=op("PRelu", CUBE, f32(0.1))),
    old("Gemm", SQUARE, SQUARE, THREE, broadcast=1, same_as=op("Gemm", SQUARE, SQUARE, THREE)),
    *(
        old("BatchNormalization", CUBE, *STATISTICS, same_as=later, **options)
        for later in [op("BatchNormalization", CUBE, *STATISTICS)]
        for options in ({}, {"is_test": 1, "spatial": 0})
    ),
    op("BatchNormalization", CUBE, *STATISTICS, opset=6, is_test=0, oracle=normalized_by_its_batch),
    old("Dropout", CUBE, is_test=1, ratio=0.5, same_as=op("Dropout", CUBE)),
    old("Relu", CUBE, opset=5, consumed_inputs=[0], same_as=op("Relu", CUBE)),
    old("Cast", 9 * CUBE, opset=5, to="INT32", same_as=op("Cast", 9 * CUBE, to=6)),
    old("Concat", CUBE, CUBE, opset=3, same_as=op("Concat", CUBE, CUBE, axis=1)),
    old("Reshape", CUBE, opset=4, shape=[0, -1], same_as=op("Reshape", CUBE, [0, -1])),
    old("Pad", SQUARE, opset=1, paddings=[1, 0, 2, 3], same_as=op("Pad", SQUARE, [1, 0, 2, 3])),
    old("Selu", CUBE, opset=5, same_as=op("Selu", CUBE, alpha=1.6732, gamma=1.0507)),
    old("Tile", SQUARE, f32(2), f32(1), opset=5, same_as=op("Tile", SQUARE, [1, 2])),
    old("Split", CUBE, f32(1, 2), opset=1, outputs=2, same_as=op("Split", CUBE, [1, 2], outputs=2)),
    old("GlobalLpPool", CUBE, opset=1, p=3.0, same_as=op("GlobalLpPool", CUBE, p=3)),
    old(
        "LpPool",
        CUBE,
        opset=1,
        p=1.0,
        kernel_shape=[2, 2],
        same_as=op("LpPool", CUBE, p=1, kernel_shape=[2, 2]),
    ),
    old(
        "Upsample",
        IMAGE,
        height_scale=2.0,
        width_scale=3.0,
        mode="bilinear",
        same_as=op("Upsample", IMAGE, opset=7, scales=[1.0, 1.0, 2.0, 3.0], mode="linear"),
    ),
    # Exporters wrote the later forms before the opsets had them.
    old("Cast", 9 * CUBE, opset=5, to=6, same_as=op("Cast", 9 * CUBE, to=6)),
    old("Reshape", CUBE, [9, 9], opset=4, same_as=op("Reshape", CUBE, [9, 9])),
    old("Tile", SQUARE, [1, 2], opset=5, same_as=op("Tile", SQUARE, [1, 2])),
    *(recurrent(name, gates) for name, gates in (("RNN", 1), ("GRU", 3), ("LSTM", 4))),
]

RETIRED = [
    op("Affine", IMAGE, opset=7, alpha=2.0, beta=-1.0),
    op("Scale", IMAGE, opset=7, scale=3.0),
    op("ScaledTanh", IMAGE, opset=7, alpha=2.0, beta=0.5),
    op("ParametricSoftplus", 30 * IMAGE, opset=7, alpha=2.0, beta=1.5),
    op("ThresholdedRelu", IMAGE, opset=7, alpha=0.5),
    op("ImageScaler", IMAGE, opset=7, scale=0.5, bias=[1.0, 2.0, 3.0]),
    op("Crop", IMAGE, opset=7, border=[1, 2, 0, 3]),
    op("Crop", IMAGE, opset=7, border=[1, 2, 0, 0], scale=[3, 4]),
    op("DynamicSlice", IMAGE, [1, -4], [9, -1], [1, 3], opset=9),
    op("MemcpyFromHost", IMAGE),
    op("MemcpyToHost", IMAGE),
    *(
        op("MeanVarianceNormalization", IMAGE, opset=8, across_channels=a, normalize_variance=n)
        for a, n in ((0, 1), (1, 1), (0, 0), (1, 0))
    ),
    op("MeanVarianceNormalization", IMAGE),
    op("MeanVarianceNormalization", IMAGE, axes=[1, -1]),
    op("MeanVarianceNormalization", IMAGE, opset=29, epsilon=0.5, oracle=ONNX),
]

FORERUNNERS = [
    microsoft("CDist", random(5, 3), SQUARE, metric="euclidean"),
    microsoft("CDist", random(5, 3), SQUARE, metric="sqeuclidean"),
    microsoft("ConvTransposeWithDynamicPads", IMAGE, CUBE, [1, 0, 2, 1], THREE, strides=[2, 2]),
    microsoft("ExpandDims", SQUARE, np.int32(-2)),
    microsoft("GatherND", CUBE, np.array([[0, 2], [1, 1]], "i4")),
    *(
        microsoft("GridSample", IMAGE, random(2, 4, 5, 2), fed=(0, 1), mode=m, padding_mode=p)
        for m, p in (("bilinear", "zeros"), ("nearest", "border"), ("bicubic", "reflection"))
    ),
    microsoft("MatMulInteger16", 600 * random(2, 3, dtype="i2"), 600 * random(3, 4, dtype="i2")),
    microsoft("Pad", SQUARE, [1, 0, 2, 3], f32(7)),
    microsoft("Pad", SQUARE, [[1, 0, 2, 1]], mode="reflect"),
    microsoft("Range", np.int32(2), np.int32(7), fed=()),
    microsoft("Range", f32(2), f32(-1), f32(-0.5), fed=()),
    microsoft("SampleOp", SQUARE),
    microsoft("TransposeMatMul", SEQUENCE, SEQUENCE, transB=1, alpha=0.5),
    microsoft("Trilu", IMAGE, np.int64(1), upper=0),
    microsoft("UnfoldTensor", IMAGE, dim=2, size=3, step=2),
    microsoft("Unique", f32(2, 1, 1, 3, 4, 3), outputs=3, fed=()),
]

CASES = OLD_OPSETS + RETIRED + FORERUNNERS
