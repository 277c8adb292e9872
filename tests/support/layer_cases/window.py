"""Cases for pooling, resizing, normalizations and reductions."""

import math

import numpy as np

from clarinet import nn
from support.layer_cases import oracles
from support.layer_cases.oracles import laid_out, round_away
from support.layer_cases.table import BOTH, LAYOUTS, Q8, Data, F, case

TYPES = (*F, *Q8)
POOLS = (nn.max_pool, nn.avg_pool, nn.l2_pool)
WINDOWS = [
    {"size": (3, 2), "stride": (2, 3), "padding": ((1, 1), (0, 1)), "ceiling": True},
    # The first row of windows lies wholly in the padding.
    {"size": (2, 3), "stride": (2, 1), "padding": ((2, 0), (1, 1)), "ceiling": False},
    # Along the last axis, a window would start past the input.
    {"size": (2, 3, 2), "stride": (1, 2, 2), "padding": ((0, 1), (1, 0), (0, 2)), "ceiling": True},
]


def pooled(make, pool, layout, **window):
    x = make(2, 3, *(4, 6, 6)[-len(window["size"]) :])
    expected = laid_out(oracles.pool(pool.__name__, x.real, **window), layout)
    return {"x": laid_out(x, layout)}, x.like(expected) if pool is nn.max_pool else expected


def pooling(kind, pool, **choices):
    @case(f"Pooling2d, Pooling3d {kind}", types=TYPES, settings=WINDOWS, layout=LAYOUTS, **choices)
    def _(make, **options):
        return pooled(make, pool, **options)


pooling("Max", nn.max_pool)
pooling("Average", nn.avg_pool, ignore_value=BOTH)
pooling("L2", nn.l2_pool, ignore_value=BOTH)
case("CLPoolingLayer", types=(*F, "quint8"), settings=WINDOWS[:1], pool=POOLS, layout=LAYOUTS)(
    pooled
)


@case("Pooling2d, Pooling3d strides of 0", types=("float32", "qint8"), pool=POOLS, layout=LAYOUTS)
def global_pooling(make, pool, layout):
    return pooled(make, pool, layout, size=(6, 6), stride=(1, 1), padding=[(0, 0)] * 2)


@case("CLROIPoolingLayer", types=(*F, "quint8"), scale=(0.5, 1.0), layout=LAYOUTS)
def roi_pooling(make, scale, layout):
    x, size = make(2, 3, 7, 9), (2, 3)
    boxes = [(0, 0, 0, 9, 7), (1, 3, 1, 13, 11), (1, 5, 4, 0, 0), (0, 16, 3, 9, 2), (1, 2, 1, 5, 5)]
    expected = np.zeros((len(boxes), x.stored.shape[1], *size))
    for k, (item, *box) in enumerate(boxes):
        left, top, width, height = round_away(np.multiply(box, scale)).astype(int)
        for i, j in np.ndindex(size):
            rows = [top + math.floor(n * max(height, 1) / size[0]) for n in (i, i + 1)]
            columns = [left + math.floor(n * max(width, 1) / size[1]) for n in (j, j + 1)]
            if (region := x.real[item, :, slice(*rows), slice(*columns)]).size:
                expected[k, :, i, j] = region.max((1, 2))
    arguments = {"x": laid_out(x, layout), "boxes": Data(np.uint16(boxes)), "size": size}
    return arguments, x.like(laid_out(expected, layout))


def resizing(row, nearest, settings):
    @case(row, types=TYPES, settings=settings, layout=LAYOUTS)
    def _(make, layout, size=(9, 4), **flags):
        x = make(2, 3, 5, 7)
        expected = laid_out(oracles.resize(x.real, size, nearest=nearest, **flags), layout)
        return {"x": laid_out(x, layout), "size": size}, x.like(expected) if nearest else expected


resizing(
    "Resize Bilinear",
    False,
    [
        {"align_corners": False, "half_pixel": True},
        {"align_corners": False, "half_pixel": False},
        {"align_corners": True, "half_pixel": False, "size": (1, 10)},
    ],
)
resizing("Resize Nearest", True, [{"half_pixel": False}, {"half_pixel": True}])
resizing("Resize Nearest, aligned corners", True, [{"align_corners": True}])


def position(row, definition):
    @case(
        row,
        types=(*TYPES, "int32"),
        settings=[{"axis": -1, "dtype": "int32"}, {"axis": 1, "dtype": "int64"}],
    )
    def _(make, axis, dtype):
        x = make(2, 4, 9)
        x.stored[0, 2:], x.stored[1, :, 5:] = x.stored[0, :2], x.stored[1, :, :4]  # Ties.
        return {"x": x}, definition(x.real, axis).astype(dtype)


position("ArgMinMax Min", np.argmin)
position("ArgMinMax Max", np.argmax)


def reduction(row, definition):
    settings = [{"axes": (0, 2), "keep_dims": False}, {"axes": (1,), "keep_dims": True}]

    @case(row, types=(*TYPES, "int32"), settings=settings)
    def _(make, axes, keep_dims):
        x = make(2, 5, 3)
        result = definition(x.real, axes, keepdims=keep_dims)
        return {"x": x}, x.like(result) if result.dtype == np.int64 else result


reduction("Mean, Reduce Mean", np.mean)
reduction("Reduce Sum", np.sum)
reduction("Reduce Prod", np.prod)
reduction("Reduce Max", np.max)
reduction("Reduce Min", np.min)


@case("CLReductionOperation", types=["float32"], squares=BOTH, axis=(-1, 0))
def reduction_operation(make, squares, axis):
    x = make(3, 9)
    return {"x": x}, (x.real ** (1 + squares)).sum(axis, keepdims=True)


@case("BatchNormalizationFloat", types=F, eps=[0.25], layout=LAYOUTS, run_time=BOTH)
def batch_norm(make, eps, layout, affine=True):
    x, variance = make(2, 3, 4, 5), make(3, positive=True)
    mean, gamma, beta = (make.weights(3) for _ in range(3))
    m, v, g, b = (y.real[:, None, None] for y in (mean, variance, gamma, beta))
    expected = (x.real - m) / np.sqrt(v + eps)
    arguments = {"x": laid_out(x, layout), "mean": mean, "variance": variance}
    arguments |= {"gamma": gamma, "beta": beta} if affine else {"gamma": None, "beta": None}
    return arguments, laid_out(expected * g + b if affine else expected, layout)


@case(
    "CLBatchNormalizationLayer",
    types=F,
    settings=[{"affine": True, "low": 0, "high": 6}, {"affine": False, "low": None, "high": None}],
    eps=[1e-3],
    layout=LAYOUTS,
)
def fused_batch_norm(make, low, high, **options):
    arguments, expected = batch_norm(make, **options)
    return arguments, expected if low is None else expected.clip(low, high)


@case("InstanceNormalization", types=F, gamma=[1.5], beta=[-0.5], eps=(1e-12, 0.5), layout=LAYOUTS)
def instance_norm(make, gamma, beta, eps, layout):
    x = make(2, 3, 4, 5)
    mean, variance = (f(x.real, (2, 3), keepdims=True) for f in (np.mean, np.var))
    expected = (x.real - mean) / np.sqrt(variance + eps) * gamma + beta
    return {"x": laid_out(x, layout)}, laid_out(expected, layout)


@case("CLL2NormalizeLayer", types=["float32"], eps=(1e-12, 20.0), axis=[-1])
def l2_normalize(make, eps, axis):
    x = make(2, 3, 4, 5)
    return {"x": x}, x.real / np.sqrt(np.maximum((x.real**2).sum(axis, keepdims=True), eps))


@case("L2NormalizationFloat", types=F, eps=(1e-12, 20.0), layout=LAYOUTS)
def l2_normalize_channels(make, eps, layout):
    return l2_normalize(make, eps, 1 if layout == "channels_first" else -1)


SOFTMAXES = [{"axis": -1, "beta": 1.0}, {"axis": 1, "beta": 0.5}]


@case("Softmax", "CLSoftmaxLayer", types=TYPES, settings=SOFTMAXES)
def softmax(make, axis, beta):
    x = make(2, 5, 9)
    powers = np.exp(beta * x.real)
    return {"x": x}, powers / powers.sum(axis, keepdims=True)


@case("LogSoftmax", types=TYPES, settings=SOFTMAXES)
def log_softmax(make, **options):
    arguments, shares = softmax(make, **options)
    return arguments, np.log(shares)


def normalization(row, axes):
    @case(row, types=F, size=[3], alpha=[0.1], beta=[0.6], k=[2.0], layout=LAYOUTS)
    def _(make, size, layout, **constants):
        x = make(2, 5, 4, 6)
        expected = oracles.local_response_norm(x.real, size, axes, **constants)
        return {"x": laid_out(x, layout)}, laid_out(expected, layout)


normalization("NormalizationFloat Across", [1])
normalization("NormalizationFloat Within", [2, 3])


@case("CLNormalizationLayer", types=F, axes=([1], [3], [2, 3]), is_scaled=BOTH)
def acl_normalization(make, axes, is_scaled):
    x, size, alpha = make(2, 6, 4, 7), 5, 0.3
    per_square = alpha / size ** len(axes) if is_scaled else alpha
    expected = oracles.local_response_norm(x.real, size, axes, per_square, 0.5, 1.5)
    return {"x": x, "size": size, "alpha": alpha, "beta": 0.5, "kappa": 1.5}, expected
