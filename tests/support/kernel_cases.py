"""Cases for every kernel, on awkward shapes: 1, primes, and tile sizes plus and minus 1."""

import itertools
from functools import partial

import numpy as np

from clarinet import Quantization, nn, vision
from clarinet.frontends.positions import updated
from clarinet.ir.node import computing_in
from clarinet.ir.operations import OPERATIONS
from clarinet.ir.primitives import Connect
from clarinet.ir.tensor import apply, as_tensor, elementwise
from clarinet.nn import sequential
from clarinet.nn.arguments import as_window
from clarinet.nn.integer.products import conv_sums, matmul_sums, sum_of
from clarinet.nn.integer.rescaling import Multiplier
from clarinet.vision.points import located, thinned
from support.arrays import Random
from support.harness import Case

LAST = {"layout": "channels_last"}
DTYPES = ["bool", "uint8", "int8", "int16", "int32", "uint32", "int64", "float16", "float32"]


def conv(shape, filters, size, *, constant=True, dtype="float32", **options):
    """A channels-last convolution with a bias, a residual and an activation fused into it."""
    random = Random(sum(shape))
    x = random(*shape, dtype=dtype)
    weight = random(filters, *size, shape[-1] // options.get("groups", 1), dtype=dtype)
    bias = random(filters, dtype=dtype)
    residual = random(*nn.conv(x, weight, **options, **LAST).shape, dtype=dtype)

    def function(x, residual, weight=weight):
        return nn.leaky_relu(nn.conv(x, weight, bias, **options, **LAST) + residual, 0.5)

    inputs = [x, residual] if constant else [x, residual, weight]
    return Case(f"conv {shape} {filters} {size} {options} {dtype}", function, inputs)


def matmul(a, b, *, constant=False, dtype="float32"):
    random = Random(sum(a))
    left, right = random(*a, dtype=dtype), random(*b, dtype=dtype)
    label = f"matmul {a} {b} {dtype}"
    if constant:
        return Case(label, lambda x: nn.matmul(x, right), [left])
    return Case(label, nn.matmul, [left, right])


def layer(function, shape, *arguments, dtype="float32", **options):
    label = f"{function.__name__} {shape} {dtype} {arguments} {options}"
    return Case(
        label, lambda x: function(x, *arguments, **options), [Random()(*shape, dtype=dtype)]
    )


def convolutions():
    random = Random()
    weight, up = random(17, 3, 7, 7), random(6, 5, 3, 4)
    return [
        conv((1, 1, 1, 1), 1, (1, 1)),
        conv((1, 7, 5, 13), 17, (3, 3), padding=1),
        conv((2, 9, 7, 16), 33, (3, 2), stride=(2, 1), padding=((1, 2), (0, 1)), dilation=(1, 2)),
        conv((1, 11, 13, 8), 24, (1, 1), stride=2),
        conv((1, 5, 13, 12), 15, (1, 1), padding=1),
        conv((1, 5, 5, 12), 15, (3, 3), groups=3, padding="same"),
        conv((1, 5, 7, 24), 16, (1, 1), groups=2),
        conv((3, 31, 5), 7, (5,), padding=2, constant=False),
        conv((1, 4, 5, 3, 4), 9, (2, 3, 2), padding=1),
        conv((1, 7, 7, 8), 9, (3, 3), padding=1, dtype="float16"),
        Case(
            "first layer", lambda x: nn.conv(x, weight, stride=2, padding=3), [random(1, 3, 19, 23)]
        ),
        Case(
            "transposed",
            lambda x: nn.conv_transpose(x, up, stride=2, padding=1),
            [random(2, 6, 5, 3)],
        ),
    ]


def matmuls():
    return [
        matmul((1, 257), (257, 65), constant=True),
        matmul((127, 7), (7, 129), constant=True),
        matmul((5, 1031), (1031, 3)),
        matmul((2, 3, 7, 17), (3, 17, 31)),
        matmul((3, 5, 12), (12, 1), constant=True),
        matmul((13, 9), (9, 6), dtype="int32"),
        matmul((7, 16), (16, 5), dtype="float16"),
        matmul((3, 0), (0, 5)),
        Case("transposed", lambda a: nn.matmul(a.transpose(), a), [Random()(12, 7)]),
    ]


def windows():
    return [
        conv((1, 7, 9, 13), 13, (3, 3), groups=13, padding=1),
        conv((2, 11, 5, 8), 8, (5, 5), groups=8, stride=2, padding="same"),
        conv((1, 6, 11, 3), 6, (2, 3), groups=3, dilation=2, constant=False),
        conv((1, 3, 17), 17, (3,), groups=17),
        conv((1, 5, 5, 9), 9, (3, 3), groups=9, padding=1, dtype="float16"),
        layer(nn.max_pool, (2, 7, 9, 17), 3, stride=2, padding=1, **LAST),
        layer(nn.max_pool, (1, 7, 9, 8), (7, 5), stride=(1, 2), padding=2, ceil_mode=True, **LAST),
        layer(nn.max_pool, (1, 3, 8, 7), 2, dilation=2, ceil_mode=True, dtype="int8"),
        layer(nn.avg_pool, (1, 8, 6, 7), 3, stride=2, padding=1, ceil_mode=True, **LAST),
        layer(nn.avg_pool, (1, 8, 8, 4), 3, padding=1, ceil_mode=True, count_padding=True, **LAST),
        layer(nn.avg_pool, (1, 1, 5, 4, 3), 2, stride=1, padding="same"),
    ]


def reductions():
    with_nan = Random()(5, 9)
    with_nan[1, 8] = with_nan[3, 0] = np.nan
    return [
        layer(nn.sum, (3, 1021), -1),
        layer(nn.mean, (2, 7, 7, 33), (1, 2)),
        layer(nn.max, (5, 3, 7), (0, 2)),
        layer(nn.min, (257, 3), 0, dtype="int8"),
        layer(nn.max, (3, 17), 1, dtype="int16"),
        layer(nn.prod, (7, 1, 5), -1),
        layer(nn.sum, (13, 17), dtype="int64"),
        layer(nn.sum, (3, 0), 1),
        layer(nn.mean, (3, 4099), 1, dtype="float16"),
        layer(nn.argmax, (3, 31, 5), 1, dtype="int8"),
        Case("NaN", lambda x: [nn.max(x, 1), nn.min(x, 0), nn.argmin(x, 1)], [with_nan]),
        layer(nn.softmax, (3, 1001)),
        layer(nn.softmax, (257, 2), beta=40.0),
        layer(nn.softmax, (5, 1)),
        layer(nn.log_softmax, (2, 7, 5), 1),
        layer(nn.layer_norm, (3, 127)),
        layer(nn.layer_norm, (2, 5, 8), axis=1, dtype="float16"),
    ]


def movements():
    random = Random()
    wild = np.array([[0, -1, 6], [2**40, -(2**40), 7]])
    return [
        layer(nn.pad, (3, 5, 7), (1, (2, 0), 0), value=1.5),
        layer(nn.pad, (3, 5), (0, (0, 12)), value=7, dtype="uint8"),
        *(
            layer(nn.pad, (1, 3, 5), (2, (7, 8), (0, 1)), mode=mode)
            for mode in ("edge", "reflect", "symmetric", "wrap")
        ),
        Case("clamped rows", nn.take, [random(7, 9), wild]),
        Case("clamped elements", nn.take_along_axis, [random(2, 7), wild]),
        layer(nn.resize, (1, 5, 7, 9), (11, 3), **LAST),
        layer(nn.resize, (1, 2, 5, 7), (7, 13), mode="cubic"),
        layer(nn.resize, (1, 17, 19, 3), (5, 4), antialias=True, **LAST),
        layer(nn.resize, (1, 3, 5, 17), (6, 10), mode="nearest", dtype="uint8", **LAST),
        layer(nn.transpose, (3, 5, 7), (2, 0, 1)),
        layer(nn.channel_shuffle, (2, 5, 12), 3, -1),
        layer(nn.depth_to_space, (1, 3, 2, 32), 2, dtype="float16", **LAST),
        layer(nn.tile, (3, 5), (2, 3), dtype="bool"),
        Case("reversed", lambda x: x[::-1, 1::2], [random(5, 17)]),
        Case("chained views", lambda x: x.transpose().reshape(5, 7)[1:, ::2], [random(5, 7)]),
        Case("input as output", lambda x: [x, x], [random(9)]),
        Case("scalar", lambda x: x + 1, [random()]),
        Case(
            "concatenated in place",
            lambda a, b: nn.concatenate(
                [nn.relu(a), b, nn.relu(b).transpose(0, 2, 1), a[..., :1]], -1
            ),
            [random(2, 5, 3), random(2, 5, 5)],
        ),
    ]


def quantized_conv(shape, filters, size, zero_point, **options):
    random = Random()
    weights = random(filters, *size, shape[-1], dtype="int8")

    def function(x):
        x, w = nn.quantized(x, Quantization(1, zero_point)), nn.quantized(weights, Quantization(1))
        return nn.conv(x, w, **options, **LAST).astype("int32")

    return Case(f"int8 conv {shape} {size}", function, [random(*shape, dtype="int8")])


def integer_conv(
    shape,
    filters,
    size,
    types=("int8", "int8"),
    *,
    groups=1,
    constant=True,
    sum_type="int32",
    stride=1,
):
    """Over the types' whole ranges, with a zero point that the padding has to hold."""
    generator = np.random.default_rng(sum(shape))
    x, weight = (
        generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, extents, dtype, endpoint=True)
        for dtype, extents in zip(
            types, (shape, (filters, *size, shape[-1] // groups)), strict=True
        )
    )
    window = as_window(shape[1:-1], size, stride, 1, "same")
    multiplier = Multiplier.of(generator.uniform(1e-4, 1e-2, filters))

    def function(x, weight=weight):
        sums = conv_sums(x, 77, as_tensor(weight), window, groups, sum_type=np.dtype(sum_type))
        return (
            multiplier.rounding_once(sums)
            if sum_type == "int64"
            else multiplier.rounding_twice(sums)
        )

    return Case(
        f"conv {shape} {filters} {size} {types}", function, [x] if constant else [x, weight]
    )


def integer_products():
    a, b = Random()(2, 5, 19, dtype="int8"), Random(1)(2, 19, 7, dtype="int8")
    return [
        integer_conv((1, 7, 5, 16), 17, (3, 3)),
        integer_conv((1, 9, 7, 3), 8, (3, 3), ("uint8", "int8"), stride=2),
        integer_conv((2, 3, 5, 26), 6, (1, 1), groups=2),
        integer_conv((1, 5, 5, 13), 5, (2, 3), constant=False),
        integer_conv((1, 5, 5, 8), 9, (3, 1), ("uint8", "int16")),
        integer_conv((1, 5, 3, 9), 7, (3, 3), ("int16", "int8"), sum_type="int64"),
        integer_conv((1, 7, 9, 13), 13, (3, 3), groups=13),
        Case("matmul", lambda a, b: matmul_sums(a, -3, b), [a, b]),
        Case("sums", lambda a: [sum_of(a, (1,)), sum_of(a, (2,))], [a]),
    ]


def sequences():
    random = Random()
    corners = np.abs(random(1, 67, 2))
    boxes = np.concatenate([corners, corners + np.abs(random(1, 67, 2))], -1)
    scores = random(3, 131).round(1)
    scores[0, :5] = [np.nan, -np.inf, np.inf, np.inf, -0.0]
    return [
        layer(sequential.cumsum, (3, 17, 9), 1),
        layer(sequential.cumsum, (5, 7), -1, exclusive=True, reverse=True, dtype="int32"),
        Case("top k", lambda x: sequential.top_k(x, 131)[1], [scores]),
        layer(sequential.top_k, (257, 3), 2, dtype="int8"),
        layer(sequential.top_k, (2, 1031), 19, largest=False, dtype="int32"),
        Case(
            "long product",
            lambda x: sequential.accumulate("multiply", x | 1, 0),
            [random(1100, 2, dtype="uint32")],
        ),
        Case(
            "overlaps", lambda *x: sequential.suppress_overlaps(*x, 70, 0.2), [random(2, 67), boxes]
        ),
        Case(
            "overlaps by class",
            lambda x, y, classes: sequential.suppress_overlaps(x, y, 70, 0.2, classes & 1),
            [random(2, 67), boxes, random(2, 67, dtype="int32")],
        ),
        *(
            Case(
                combine,
                partial(sequential.scatter_rows, combine=combine),
                [random(5, 9), np.array([4, 0, -1, 4, 2**40]), random(5, 9)],
            )
            for combine in ("add", "replace")
        ),
        *(
            Case(
                f"update, truncating: {truncates}",
                partial(updated, axis=2, length=7, truncates=truncates),
                [random(4, 2, 5, 9), random(4, 2, 3, 9), np.int32([1, 6, -1, 2**31 - 1])],
            )
            for truncates in (False, True)
        ),
    ]


def rounded(case, precision):
    """`case` in `precision`. Its result is in half, whose tolerance fits that of the operands."""

    def function(*inputs):
        with computing_in(precision):
            return case.function(*inputs).astype("float16")

    return Case(f"{case.label} in {precision}", function, case.inputs)


def images():
    random = np.random.default_rng(0)
    gray, color, nv12 = (
        random.integers(0, 256, x, np.uint8) for x in [(19, 53), (7, 21, 3), (9, 34)]
    )
    kinds = random.choice(np.uint8([0, 1, 2]), (41, 67), p=[0.6, 0.395, 0.005])
    turn = np.float32([[0.75, 0.5, -3], [-0.5, 0.75, 9]])

    def corners(x):
        mask = thinned(x > 150, x >> 3, 3.5)
        found = located(mask, x)
        return mask, found.count, found.rows[:9]

    return [
        Case("blur", partial(vision.gaussian_blur, border="reflect"), [gray]),
        Case("median", partial(vision.median_blur, border="constant", border_value=9), [color]),
        Case("mask", lambda x: vision.sobel(x[::-1, ::2])[0] > np.int16(range(27)), [gray]),
        Case("narrow", vision.dilate, [gray[:, :2].copy()]),
        Case("nv12", lambda x: vision.convert_color(x, "nv12", "rgb"), [nv12]),
        Case("planes", lambda x: x.transpose(2, 0, 1) + 1, [color]),
        Case("equalize", vision.equalize_histogram, [gray]),
        Case("integral", vision.integral, [gray]),
        Case("warp", partial(vision.warp_affine, inverse=True), [color, turn]),
        Case("connect", lambda x: apply(Connect(), x), [kinds]),
        Case("corners", corners, [gray]),
    ]


def operations(dtypes=("float32", "int32", "bool"), length=19):
    cases = [Case("where int64", lambda x: nn.where(x > 0, x, 7), [_operand("int64", length, 0)])]
    for dtype, (name, operation) in itertools.product(dtypes, OPERATIONS.items()):
        if spelling := operation.spelling(np.dtype(dtype)):
            operands = [_operand(dtype, length, i) for i in range(3) if f"{{{i}}}" in spelling]
            if name == "where":
                operands[0] = _operand("bool", length, 0)
            if name == "multiply_and_shift":
                operands[2] &= 63
            elif "shift" in name:
                operands[1] &= 8 * operands[1].itemsize - 1
            cases.append(Case(f"{name} {dtype}", partial(elementwise, name), operands))
    return cases


def casts(pairs=None, length=19):
    pairs = pairs or zip(
        DTYPES + ["float32"] * 3, [*DTYPES[::-1], "int8", "int64", "float16"], strict=True
    )
    return [
        Case(f"{a} to {b}", partial(_cast_and_use, dtype=b), [_operand(a, length, 0, scale=90)])
        for a, b in pairs
    ]


def _cast_and_use(x, dtype):
    # The second cast shows that the first rounds even where it is not stored.
    return [x.astype(dtype), x.astype(dtype).astype("float32")]


def _operand(dtype, length, position, scale=1):
    """Random values after the special ones, which meet each other in several combinations."""
    x = Random(position)(length, dtype=dtype)
    if x.dtype.kind == "f":
        special = [[np.nan, 0, np.inf, -np.inf, 1, 2.5], [1, 0, 2, np.nan, np.inf, 2.5]]
        x *= scale
    elif x.dtype.kind == "i":
        special = [[np.iinfo(dtype).min, 7, -7, 3], [-1, 0, 2, 3]]
    else:
        special = [[1, 0, 1], [0, 0, 1]]
    values = special[position % 2][:length]
    x[: len(values)] = values
    return x


FAMILIES = [
    convolutions,
    matmuls,
    windows,
    reductions,
    movements,
    integer_products,
    sequences,
    images,
    operations,
    casts,
]
