"""Cases for convolutions and matrix products."""

from dataclasses import replace

import numpy as np

from support.layer_cases import oracles
from support.layer_cases.oracles import laid_out
from support.layer_cases.table import BOTH, LAYOUTS, Q8, F, case

TYPES = (*F, *Q8, "qint8/channel")
WINDOWS = [
    {"stride": (2, 1), "padding": ((1, 2), (0, 1)), "dilation": (1, 2), "biased": True},
    {"stride": (1, 1), "padding": ((0, 0), (0, 0)), "dilation": (1, 1), "biased": False},
    {
        "stride": (1, 2),
        "padding": ((1, 1), (1, 1)),
        "dilation": (2, 1),
        "biased": True,
        "run_time": True,
    },
]


def operands(make, x_shape, w_shape, biased=True):
    x, w = make(*x_shape), make.weights(*w_shape)
    bias, real = make.bias(x, w, w_shape[0]) if biased else (None, np.zeros(w_shape[0]))
    return x, w, bias, real


@case(
    "Convolution2d",
    "CLConvolutionLayer, CLConvolutionLayerReshapeWeights, CLDirectConvolutionLayer, "
    "CLGEMMConvolutionLayer, CLWinogradConvolutionLayer, CLWinogradInputTransform",
    types=(*TYPES, "quint8/channel", "qint16/channel"),
    settings=WINDOWS,
    layout=LAYOUTS,
)
def convolution(make, layout, biased, **window):
    x, w, bias, real = operands(make, (2, 3, 7, 6), (5, 3, 3, 2), biased)
    expected = laid_out(oracles.conv(x.real, w.real, real, **window), layout)
    return {"x": laid_out(x, layout), "w": laid_out(w, layout), "bias": bias}, expected


def convolution_3d(row, layout):
    @case(row, types=(*F, *Q8), run_time=BOTH)
    def _(make):
        x, w, bias, real = operands(make, (1, 2, 4, 5, 6), (3, 2, 2, 3, 2))
        window = {"stride": (1, 2, 1), "padding": ((1, 0), (1, 1), (0, 2)), "dilation": (2, 1, 2)}
        arguments = {"x": laid_out(x, layout), "w": w.transpose(2, 3, 4, 1, 0), "bias": bias}
        return arguments | window, laid_out(oracles.conv(x.real, w.real, real, **window), layout)


convolution_3d("Convolution3d NCDHW", "channels_first")
convolution_3d("Convolution3d NDHWC", "channels_last")


def depthwise(row, layout):
    @case(row, types=TYPES, settings=WINDOWS)
    def _(make, biased, **window):
        x, w, bias, real = operands(make, (2, 3, 7, 6), (6 if biased else 3, 1, 3, 2), biased)
        expected = laid_out(oracles.conv(x.real, w.real, real, **window, groups=3), layout)
        return {"x": laid_out(x, layout), "w": w.transpose(1, 2, 3, 0), "bias": bias}, expected


depthwise("DepthwiseConvolution NCHW", "channels_first")
depthwise("DepthwiseConvolution NHWC", "channels_last")


@case("DepthwiseConvolution before 21.08", types=("float32", "quint8"))
def older_depthwise(make):
    x, w = make(1, 3, 5, 5), make.weights(2, 3, 2, 2)
    bias, real = make.bias(x, w, 6)
    filters = np.array([[w.real[m, c]] for c in range(3) for m in range(2)])
    return {"x": x, "w": w, "bias": bias}, oracles.conv(x.real, filters, real, groups=3)


STRIDED = [{"stride": (2, 1), "padding": ((1, 1), (0, 1))}]


@case(
    "CLDepthwiseConvolutionLayer, CLDepthwiseConvolutionLayer3x3",
    types=(*F, "quint8"),
    settings=STRIDED,
)
def acl_depthwise(make, **window):
    x, w, bias, real = operands(make, (2, 3, 6, 5), (6, 3, 3))
    expected = oracles.conv(x.real, w.real[:, None], real, **window, groups=3)
    return {"x": x, "w": w, "bias": bias}, expected


@case("CLDepthwiseSeparableConvolutionLayer", types=F, settings=STRIDED)
def separable(make, **window):
    arguments, depthwise = acl_depthwise(make, **window)
    w, bias, padding = make.weights(4, 6, 1, 1), make.weights(4), ((1, 0), (1, 1))
    arguments |= {"point_w": w, "point_bias": bias, "point_padding": padding}
    return arguments, oracles.conv(depthwise, w.real, bias.real, padding=padding)


def transposed(row, layout):
    @case(
        row,
        types=TYPES,
        settings=[
            {"stride": (2, 3), "padding": ((1, 0), (1, 1)), "extra": (1, 0), "biased": True},
            {"stride": (2, 1), "padding": ((0, 0), (0, 0)), "extra": 0, "run_time": True},
        ],
    )
    def _(make, biased=False, **window):
        x, w, bias, real = operands(make, (2, 3, 4, 3), (4, 3, 3, 2), biased)
        expected = laid_out(oracles.conv_transpose(x.real, w.real, real, **window), layout)
        return {"x": laid_out(x, layout), "w": laid_out(w, layout), "bias": bias}, expected


transposed("TransposeConvolution2d NCHW", "channels_first")
transposed("TransposeConvolution2d NHWC", "channels_last")

BORDERS = [{"stride": (2, 3), "top": 1, "right": 2}, {"stride": (2, 2), "top": 0, "right": 0}]


@case("CLDeconvolutionLayerUpsample", types=["float32"], settings=BORDERS)
def upsample(make, stride, top, right):
    x = make(2, 3, 4, 3)
    spread = np.zeros((2, 3, top + 3 * stride[0] + 1, 2 * stride[1] + 1 + right))
    for i, j in np.ndindex(4, 3):
        spread[:, :, top + i * stride[0], j * stride[1]] = x.real[:, :, i, j]
    return {"x": x}, spread


@case("CLDeconvolutionLayer", types=["float32"], settings=BORDERS, padding=(1, 0))
def deconvolution(make, padding, **border):
    arguments, spread = upsample(make, **border)
    w, bias = make.weights(4, 3, 3, 3), make.weights(4)
    expected = oracles.conv(spread, w.real, bias.real, padding=[(2 - padding,) * 2] * 2)
    return arguments | {"w": w, "bias": bias}, expected


@case("CLLocallyConnectedLayer", types=TYPES, settings=WINDOWS, layout=LAYOUTS)
def locally_connected(make, layout, biased, **window):
    x = make(2, 3, 6, 5)
    extents, seen = oracles.windows(x.real, (3, 2), **window)
    w = make.weights(4, *extents, 3, 3, 2).transpose(1, 2, 0, 3, 4, 5)
    bias, real = make.bias(x, w, *extents, 4) if biased else (None, np.zeros((*extents, 4)))
    expected = np.zeros((2, 4, *extents))
    for place, patch in seen.items():
        expected[:, :, *place] = np.einsum("nchw,fchw->nf", patch, w.real[place]) + real[place]
    w = w if layout == "channels_first" else w.transpose(0, 1, 2, 4, 5, 3)
    return {"x": laid_out(x, layout), "w": w, "bias": bias}, laid_out(expected, layout)


@case(
    "FullyConnected",
    "CLFullyConnectedLayer, CLFullyConnectedLayerReshapeWeights",
    types=TYPES,
    settings=[{"biased": True}, {"biased": False}, {"biased": True, "run_time": True}],
    transpose_weights=BOTH,
)
def fully_connected(make, biased, transpose_weights):
    x, w, bias, real = operands(make, (3, 2, 7), (5, 14), biased)
    arguments = {"x": x, "w": w if transpose_weights else w.transpose(1, 0), "bias": bias}
    return arguments, x.real.reshape(3, 14) @ w.real.T + real


@case("CLConvertFullyConnectedWeights", types=("float32", "quint8"), to_last=BOTH, run_time=[True])
def convert_weights(make, to_last):
    w, (channels, height, width) = make.weights(5, 24), (2, 3, 4)
    expected = np.zeros((5, 24))
    for c, i, j in np.ndindex(channels, height, width):
        first, last = (c * height + i) * width + j, (i * width + j) * channels + c
        expected[:, last if to_last else first] = w.real[:, first if to_last else last]
    shape, source, destination = ((2, 3, 4), 1, -1) if to_last else ((3, 4, 2), -1, 1)
    return {"w": w, "shape": shape, "source": source, "destination": destination}, w.like(expected)


@case("BatchMatMul", types=(*F, "qint8"), transpose_x=BOTH, transpose_y=BOTH)
def batch_matmul(make, transpose_x, transpose_y):
    x, y = make(2, 1, 4, 7), make(3, 7, 5)
    arguments = {
        "x": x.transpose(0, 1, 3, 2) if transpose_x else x,
        "y": y.transpose(0, 2, 1) if transpose_y else y,
    }
    return arguments, x.real @ y.real


@case("BatchMatMul channels last", types=("float32", "qint8"))
def batch_matmul_channels_last(make):
    x, y = make(2, 4, 7, 3), make(2, 7, 5, 3)
    return {"x": x, "y": y}, np.einsum("nikc,nkjc->nijc", x.real, y.real)


@case(
    "CLGEMM, CLGEMMInterleave4x4, CLGEMMTranspose1xW",
    types=TYPES,
    settings=[
        {"alpha": 0.5, "beta": -2.0, "run_time": True},
        {"alpha": 3.0, "beta": 0.0},
        {"alpha": 1.0, "beta": 1.0, "c": None},
    ],
)
def gemm(make, alpha, beta, **absent):
    a, b = make(4, 7), make.weights(5, 7).transpose(1, 0)
    c, real = (None, 0) if absent else make.bias(a, b, 4, 5)
    if beta == 0:
        c = replace(c, stored=np.full((4, 5), np.nan, np.float32))
    return {"a": a, "b": b, "c": c}, alpha * a.real @ b.real + beta * real


@case(
    "CLGEMMLowpMatrixMultiplyCore",
    types=Q8,
    settings=[
        {"a_offset": -120, "b_offset": -101},
        {"a_offset": 0, "b_offset": 0},
        {"a_offset": 300, "b_offset": 40000},
    ],
    run_time=BOTH,
)
def low_precision_gemm(make, a_offset, b_offset):
    a, b = (replace(x, quantization=None) for x in (make(4, 19), make.weights(19, 5)))
    return {"a": a, "b": b}, ((a.real + a_offset) @ (b.real + b_offset)).astype(np.int32)
