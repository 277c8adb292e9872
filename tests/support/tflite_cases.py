"""A small model for each TFLite operator, in each type that LiteRT's reference kernels take."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from flatbuffers import flexbuffers

from support.tflite_models import NARROW, Body, Maker, Op, T, const

FLOAT, EIGHT, QUANTIZED = ["float32"], ["uint8", "int8"], ["uint8", "int8", "int16"]
SIGNED, INTEGER = ["int8", "int16"], ["int32", "int64"]
REAL = FLOAT + QUANTIZED
ANY = REAL + INTEGER
SAME, VALID, RELU, RELU6, TANH = 0, 1, 1, 3, 4


@dataclass
class Recipe:
    label: str
    dtype: str
    build: object
    bound: int = 0
    """How far a quantized output may be from LiteRT's. docs/tflite.md lists each that is not 0."""

    def operators(self, seed=0):
        built = self.build(Maker(self.dtype, (self.label, seed)))
        return built if isinstance(built, list) else [built]


RECIPES = []


def case(dtypes, build, label=None, bounds=None):
    label = label or build(Maker(dtypes[0], 0)).name
    RECIPES.extend(Recipe(label, x, build, (bounds or {}).get(x, 0)) for x in dtypes)


def unary(name, dtypes, table="", *, positive=False, bounds=None, reach=3.0, **options):
    def build(m):
        return Op(name, [m(3, 97, positive=positive)], [m.out(reach)], table, options)

    case(dtypes, build, bounds=bounds)


def moves(name, dtypes, shape, *parameters, table="", outputs=1, first=(), **options):
    """An operator whose outputs have the type and quantization of its input."""

    def build(m):
        x = m(*shape)
        inputs = [*map(const, first), x, *map(const, parameters)]
        return Op(name, inputs, [x.like() for _ in range(outputs)], table, options)

    case(dtypes, build)


def fed(value):
    return replace(const(value), role="input")


def twin(m, x, *shape):
    """Another input with the quantization of `x`."""
    return replace(x, value=m(*shape).value)


def binary(name, dtypes, table="", *, positive=False, reach=5.0, bounds=None, **options):
    def build(m):
        a, b = (
            m(2, 5, 31, positive=positive),
            m(5, 1, positive=positive, reach=0.5 if name == "POW" else 2),
        )
        return Op(name, [a, b], [m.out(reach)], table, options)

    case(dtypes, build, bounds=bounds)


def fixed_range(name, dtypes, ranges, table="", *, bounds=None, **options):
    """An operator whose output has a prescribed scale and, for uint8, zero point."""

    def build(m):
        x, out = m(5, 37), m.out()
        if m.is_quantized:
            scale, zero_point = ranges
            offsets = {"uint8": zero_point, "int8": zero_point - 128, "int16": 0}
            out = T(
                m.dtype, scale=2**-15 if m.dtype == "int16" else scale, zero_point=offsets[m.dtype]
            )
        return Op(name, [x], [out], table, options)

    case(dtypes, build, bounds=bounds)


for name in ("CEIL", "COS", "FLOOR", "NEG", "ROUND", "SIGN", "SIN", "SQUARE"):
    unary(name, FLOAT)
for name in ("RELU", "RELU6"):
    unary(name, REAL)
for name in ("RELU_0_TO_1", "RELU_N1_TO_1", "HARD_SWISH"):
    unary(name, FLOAT + EIGHT)
unary("NEG", INTEGER)
case(["int16"], lambda m: Op("PRELU", [m(5, 31), m(31, dtype="int8")], [m.out(5)]))
case(
    SIGNED,
    lambda m: Op("REDUCE_PROD", [m(90, 3), const([1])], [m.out(9)], "Reducer"),
    bounds={"int8": 1, "int16": 3},
)
unary("ABS", FLOAT + SIGNED)
unary("ELU", [*FLOAT, "int8"])
unary("EXP", FLOAT + SIGNED, reach=20, bounds={"int16": 1})
unary("LOG", FLOAT + SIGNED, positive=True, bounds={"int16": 1})
unary("SQRT", FLOAT + SIGNED, positive=True)
unary("RSQRT", FLOAT + SIGNED, positive=True, bounds={"int8": 1, "int16": 1})
unary("GELU", FLOAT + EIGHT, "Gelu", approximate=True)
unary("GELU", REAL, "Gelu", bounds={"int16": 1})
unary("LEAKY_RELU", REAL, "LeakyRelu", alpha=0.3)
unary("FAKE_QUANT", FLOAT, "FakeQuant", min=-1.3, max=2.1, numBits=8)
fixed_range("LOGISTIC", REAL, (1 / 256, 0), bounds={"int16": 1})
fixed_range("TANH", REAL, (1 / 128, 128), bounds={"int16": 3})
fixed_range("SOFTMAX", REAL, (1 / 256, 0), "Softmax", beta=1.5)
fixed_range("LOG_SOFTMAX", FLOAT + EIGHT, (1 / 16, 255), bounds={"uint8": 1, "int8": 1})
fixed_range("L2_NORMALIZATION", FLOAT + EIGHT, (1 / 128, 128), "L2Norm")
moves(
    "LOCAL_RESPONSE_NORMALIZATION",
    FLOAT,
    (1, 2, 3, 9),
    table="LocalResponseNormalization",
    radius=2,
    bias=1.5,
    alpha=0.3,
    beta=0.7,
)

binary("ADD", ANY, "Add", fusedActivationFunction=RELU6)
binary("SUB", ANY, "Sub")
binary("MUL", ANY, "Mul", fusedActivationFunction=RELU)
binary("DIV", [*REAL, "int32"], "Div", positive=True, bounds=dict.fromkeys(QUANTIZED, 1))
binary("SQUARED_DIFFERENCE", [*FLOAT, "int8", "int32"], reach=20)
binary("POW", [*FLOAT, "int32"], positive=True)
binary("PRELU", FLOAT + EIGHT)
case(FLOAT, lambda m: Op("ATAN2", [m(3, 9), m(3, 9)], [m.out()]))
binary("BITWISE_XOR", ["int32"])
binary("RIGHT_SHIFT", ["int32"])
for name in ("FLOOR_DIV", "FLOOR_MOD"):
    case(
        [*FLOAT, "int32"], lambda m, name=name: Op(name, [m(9, 5), m(5, positive=True)], [m.out()])
    )
for name in ("LOGICAL_AND", "LOGICAL_OR"):
    binary(name, ["bool"])
unary("LOGICAL_NOT", ["bool"])
for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
    case(
        ANY if name == "LESS" else FLOAT + EIGHT + INTEGER,
        lambda m, name=name: Op(name, [m(50, 9), m(9)], [T("bool")]),
    )
for name in ("MAXIMUM", "MINIMUM"):
    case(ANY, lambda m, name=name: Op(name, [x := m(5, 9), twin(m, x, 9)], [x.like()]))
case([*FLOAT, "int32"], lambda m: Op("ADD_N", [m(7), m(7), m(7)], [m.out()]))
case(ANY, lambda m: Op("SELECT", [m(5, dtype="bool"), x := m(5, 3), twin(m, x, 5, 3)], [x.like()]))
case(ANY, lambda m: Op("SELECT_V2", [m(3, dtype="bool"), x := m(5, 1), twin(m, x, 3)], [x.like()]))
case([*FLOAT, "bool", "uint8", "int64"], lambda m: Op("CAST", [m(9)], [T("int32")]))
case(QUANTIZED, lambda m: Op("QUANTIZE", [m(999, dtype="float32")], [m.out()]))
case(QUANTIZED, lambda m: Op("QUANTIZE", [m(999)], [m.out(dtype="int8")]), "requantize")
case([*QUANTIZED, "float16"], lambda m: Op("DEQUANTIZE", [m(99)], [T("float32")]))
case(["int8"], lambda m: Op("DEQUANTIZE", [m.weights(3, 4, axis=1)], [T("float32")]), "per axis")


def dyadic(m, name="ADD"):
    a, b = replace(m(99), scale=2**-12), replace(m(99), scale=2**-14)
    return Op(name, [a, b], [a.like()], name.title(), {"potScaleInt16": True})


case(["int16"], dyadic, "dyadic ADD")
case(["int16"], lambda m: dyadic(m, "SUB"), "dyadic SUB")


def product(name, table, x_shape, w_shape, axis, *, hybrid=False, first=None, **options):
    def build(m):
        x, weights = m(*x_shape), m.weights(*w_shape, axis=axis, dtype="int8" if hybrid else None)
        bias = m.bias(
            w_shape[-1 if name in ("DEPTHWISE_CONV_2D", "CONV_3D") else -2 if "3D" in name else 0],
            x,
            weights,
        )
        inputs = [const(first), weights, x, bias] if first else [x, weights, bias]
        return Op(name, inputs, [m.out(8)], table, options)

    return build


IMAGE, STEPS = (2, 9, 8, 6), {"strideH": 2, "strideW": 1}
for hybrid, dtypes in ((False, REAL), (True, FLOAT)):
    for axis in (None, 0):
        label = f"{'hybrid ' * hybrid}{'per channel ' * (axis == 0)}"
        options = {"hybrid": hybrid, "fusedActivationFunction": RELU if axis is None else 0}
        case(
            dtypes,
            product(
                "CONV_2D",
                "Conv2D",
                IMAGE,
                (5, 3, 2, 6),
                axis,
                **STEPS,
                dilationWFactor=2,
                **options,
            ),
            f"{label}CONV_2D",
        )
        case(
            dtypes,
            product(
                "FULLY_CONNECTED",
                "FullyConnected",
                (4, 5, 21),
                (13, 21),
                axis,
                keepNumDims=axis == 0,
                asymmetricQuantizeInputs=axis == 0,
                **options,
            ),
            f"{label}FULLY_CONNECTED",
        )
    label = "hybrid " * hybrid
    case(
        dtypes,
        product(
            "DEPTHWISE_CONV_2D",
            "DepthwiseConv2D",
            IMAGE,
            (1, 3, 3, 12),
            3,
            **STEPS,
            depthMultiplier=2,
            hybrid=hybrid,
        ),
        f"{label}DEPTHWISE_CONV_2D",
    )
    case(
        dtypes,
        product(
            "TRANSPOSE_CONV",
            "TransposeConv",
            IMAGE,
            (5, 4, 3, 6),
            0,
            first=(2, 18, 8, 5),
            **STEPS,
            hybrid=hybrid,
        ),
        f"{label}TRANSPOSE_CONV",
    )
case(
    [*FLOAT, "int8"],
    product("CONV_2D", "Conv2D", IMAGE, (4, 1, 1, 3), 0, **STEPS, padding=VALID),
    "grouped",
)
case(
    REAL,
    product(
        "TRANSPOSE_CONV",
        "TransposeConv",
        (1, 4, 4, 2),
        (3, 3, 3, 2),
        None,
        first=(1, 10, 10, 3),
        strideH=2,
        strideW=2,
        padding=VALID,
    ),
    "longer TRANSPOSE_CONV",
)
case(
    FLOAT, product("CONV_3D", "Conv3D", (1, 4, 5, 6, 2), (2, 3, 2, 2, 3), None, strideD=2, **STEPS)
)
case(
    FLOAT,
    product(
        "CONV_3D_TRANSPOSE",
        "Conv3D",
        (1, 2, 3, 4, 2),
        (2, 3, 2, 5, 2),
        None,
        first=(1, 4, 6, 4, 5),
        strideD=2,
        **STEPS,
    ),
)
case(
    FLOAT + SIGNED,
    lambda m: Op(
        "BATCH_MATMUL",
        [m(2, 3, 17, 5), m(3, 7, 17)],
        [m.out(30)],
        "BatchMatMul",
        {"adjX": True, "adjY": True},
    ),
)
case(
    FLOAT,
    lambda m: Op(
        "BATCH_MATMUL", [m(2, 5, 17), m.weights(17, 7, dtype="int8")], [m.out()], "BatchMatMul"
    ),
    "hybrid BATCH_MATMUL",
)


def with_ties(build):
    """Scales that are powers of two put many results exactly halfway between two integers."""

    def tied(m):
        op = build(m)
        for x in op.inputs[:2]:
            x.value, x.scale, x.zero_point = x.value % 7 - 3 * (m.dtype != "uint8"), 0.5, 0
            x.value = x.value.astype(x.dtype)
        op.inputs[2].scale, op.outputs[0].scale = 0.25, 1.0
        op.inputs[2].value %= 5
        return op

    return tied


case(
    QUANTIZED,
    with_ties(product("FULLY_CONNECTED", "FullyConnected", (20, 5), (13, 5), None)),
    "FULLY_CONNECTED ties",
)
case(
    QUANTIZED,
    with_ties(product("CONV_2D", "Conv2D", IMAGE, (5, 1, 1, 6), None, **STEPS)),
    "CONV_2D ties",
)

for name, dtypes in (("MAX_POOL_2D", REAL), ("AVERAGE_POOL_2D", REAL), ("L2_POOL_2D", FLOAT)):
    moves(
        name,
        dtypes,
        IMAGE,
        table="Pool2D",
        **STEPS,
        filterHeight=3,
        filterWidth=2,
        fusedActivationFunction=RELU6 * (name == "MAX_POOL_2D"),
    )
for options in ({}, {"alignCorners": True}, {"halfPixelCenters": True}):
    moves("RESIZE_BILINEAR", REAL, IMAGE, (20, 5), table="ResizeBilinear", **options)
    moves("RESIZE_NEAREST_NEIGHBOR", REAL, IMAGE, (20, 5), table="ResizeNearestNeighbor", **options)

for name, reach in (("MEAN", 1), ("SUM", 30)):
    for axes in ((1, 2), (-1,)):
        case(
            ANY,
            lambda m, name=name, reach=reach, axes=axes: Op(
                name,
                [m(*IMAGE), const(axes)],
                [m.out(reach)],
                "Reducer",
                {"keepDims": len(axes) > 1},
            ),
        )
for name, dtypes in (
    ("MAX", ANY),
    ("MIN", ANY),
    ("PROD", FLOAT + INTEGER),
    ("ANY", ["bool"]),
    ("ALL", ["bool"]),
):
    moves(f"REDUCE_{name}", dtypes, (2, 9, 2), (0, -1, 0), table="Reducer")
for name in ("ArgMax", "ArgMin"):
    case(
        [*FLOAT, *EIGHT, "int32"],
        lambda m, name=name: Op(
            f"ARG_{name[3:].upper()}",
            [m(4, 99, 3), const(1)],
            [T("int64")],
            name,
            {"outputType": 4},
        ),
    )
moves("CUMSUM", FLOAT + INTEGER, (3, 7, 2), 1, table="Cumsum", exclusive=True, reverse=True)
case(["bool", "int32"], lambda m: Op("WHERE", [m(3, 4, 5)], [T("int64")], "Where"))
case(["int32"], lambda m: Op("UNIQUE", [m(99)], [T("int32"), T("int32")], "Unique"))
case(ANY, lambda m: Op("TOPK_V2", [x := m(3, 99), const(7)], [x.like(), T("int32")]))
case(
    [*FLOAT, "int32"],
    lambda m: Op("BUCKETIZE", [m(29)], [T("int32")], "Bucketize", {"boundaries": [-2, 0, 1.5, 9]}),
)

moves("RESHAPE", ANY, IMAGE, (-1, 12))
moves("RESHAPE", FLOAT, IMAGE, table="Reshape", newShape=[4, -1])
moves("SQUEEZE", ANY, (1, 3, 1), table="Squeeze", squeezeDims=[-1])
moves("EXPAND_DIMS", ANY, (2, 3), -2)
moves("TRANSPOSE", ANY, IMAGE, (2, 0, 3, 1))
moves("TILE", [*FLOAT, *EIGHT, *INTEGER, "bool"], (2, 3), (2, 3))
moves("BROADCAST_TO", ANY, (3, 1), (2, 3, 4))
moves("REVERSE_V2", ANY, IMAGE, (1, 2))
moves("SLICE", ANY, (4,), (1,), (-1,))
moves(
    "STRIDED_SLICE",
    ANY,
    IMAGE,
    (1, 7, 0, -2),
    (2, 0, 0, 0),
    (1, -2, 3, 1),
    table="StridedSlice",
    shrinkAxisMask=1,
    beginMask=4,
    endMask=12,
)
moves(
    "STRIDED_SLICE",
    FLOAT,
    IMAGE,
    (0, 0, 1),
    (0, 0, 5),
    (1, 1, 2),
    table="StridedSlice",
    ellipsisMask=1,
    newAxisMask=2,
)
moves("STRIDED_SLICE", FLOAT, (9,), (2,), (4,), (1,), table="StridedSlice", offset=True)
moves("UNPACK", [*REAL, "int32"], (2, 3, 4), table="Unpack", outputs=3, num=3, axis=1)
moves("SPLIT", [*REAL, "int32"], IMAGE, first=[-1], table="Split", outputs=3, numSplits=3)
moves("SPLIT_V", ANY, IMAGE, (2, -1, 3), 1, table="SplitV", outputs=3, numSplits=3)
moves("PAD", ANY, (2, 3), ((1, 0), (2, 3)))
for mode in (0, 1):
    moves("MIRROR_PAD", ANY, (3, 4), ((1, 2), (3, 0)), table="MirrorPad", mode=mode)
moves("DEPTH_TO_SPACE", FLOAT + EIGHT + INTEGER, (1, 2, 3, 8), table="DepthToSpace", blockSize=2)
moves("SPACE_TO_DEPTH", FLOAT + EIGHT + INTEGER, (1, 4, 6, 3), table="SpaceToDepth", blockSize=2)
moves("SPACE_TO_BATCH_ND", ANY, IMAGE, (2, 3), ((1, 0), (0, 1)))
moves("BATCH_TO_SPACE_ND", ANY, (12, 2, 3, 2), (2, 3), ((1, 0), (0, 2)))
moves("ZEROS_LIKE", FLOAT + INTEGER, (2, 3))
moves("GATHER", ANY, IMAGE, ((0, 7, 3), (1, 1, 2)), table="Gather", axis=2)
moves("GATHER", FLOAT, IMAGE, ((0, 7, 3), (1, 1, 2)), table="Gather", axis=2, batchDims=1)
moves("GATHER_ND", ANY, IMAGE, ((0, 7), (1, 2)))
moves(
    "REVERSE_SEQUENCE",
    [*FLOAT, "uint8", *INTEGER],
    IMAGE,
    (4, 9),
    table="ReverseSequence",
    seqDim=1,
)
moves("MATRIX_DIAG", FLOAT + INTEGER, (2, 3))
moves("SEGMENT_SUM", [*FLOAT, "int32"], (5, 3), (0, 0, 1, 2, 2))
for name in ("SUM", "PROD", "MAX", "MIN"):
    moves(f"UNSORTED_SEGMENT_{name}", [*FLOAT, "int32"], (5, 3), (2, 0, -1, 2, 3), 4)
case(ANY, lambda m: Op("PADV2", [x := m(2, 3), const(((1, 0), (2, 3))), twin(m, x, 1)], [x.like()]))
case(
    ANY,
    lambda m: Op(
        "PACK", [x := m(2, 3), twin(m, x, 2, 3)], [x.like()], "Pack", {"valuesCount": 2, "axis": -1}
    ),
)
case(
    ANY,
    lambda m: Op(
        "CONCATENATION", [x := m(2, 3), twin(m, x, 2, 5)], [x.like()], "Concatenation", {"axis": 1}
    ),
)
case(
    ["uint8"],
    lambda m: Op("CONCATENATION", [m(3, 99), m(2, 99)], [m.out()], "Concatenation"),
    "rescaling CONCATENATION",
)
case(FLOAT, lambda m: Op("SHAPE", [m(2, 3)], [T("int32")], "Shape", {"outType": 2}))
case(FLOAT, lambda m: Op("RANK", [m(2, 3)], [T("int32")]))
case([*FLOAT, "int32"], lambda m: Op("RANGE", [const(x, m.dtype) for x in (9, 2, -3)], [m.out()]))
case(
    INTEGER,
    lambda m: Op("BROADCAST_ARGS", [const((3, 1), m.dtype), const((2, 1, 4), m.dtype)], [m.out()]),
)
case(FLOAT + INTEGER, lambda m: Op("FILL", [const((2, 3)), m()], [m.out()]))
case(FLOAT + INTEGER, lambda m: Op("MATRIX_SET_DIAG", [m(2, 4, 3), m(2, 3)], [m.out()]))
case(
    FLOAT + INTEGER,
    lambda m: Op(
        "ONE_HOT", [fed((2, -1, 0)), const(4), m(), m()], [m.out()], "OneHot", {"axis": 0}
    ),
)
case(
    FLOAT + INTEGER,
    lambda m: Op("DYNAMIC_UPDATE_SLICE", [m(4, 5, 3), m(2, 3, 3), fed((1, 9, 0))], [m.out()]),
)
case(
    [*FLOAT, *INTEGER, "bool"],
    lambda m: Op(
        "SCATTER_ND", [fed(((1, 2), (0, 0), (1, 2))), m(3, 5), const((2, 3, 5))], [m.out()]
    ),
)
case(
    FLOAT + INTEGER,
    lambda m: Op(
        "SPARSE_TO_DENSE",
        [fed(((0, 1), (2, 2))), const((3, 4)), m(2), m()],
        [m.out()],
        "SparseToDense",
    ),
)
for table in ("float32", "int8"):
    case(
        FLOAT,
        lambda m, table=table: Op(
            "EMBEDDING_LOOKUP", [fed((4, 0, 4)), m.weights(5, 8, axis=0, dtype=table)], [m.out()]
        ),
    )


def spectrum(m, lengths):
    waves, turned = T("complex64", role="inner"), T("complex64", role="inner")
    parts = [Op(name, [turned], [m.out()]) for name in ("REAL", "IMAG", "COMPLEX_ABS")]
    return [
        Op("RFFT2D", [m(2, 3, 20), const(lengths)], [waves]),
        Op("RESHAPE", [waves, const((2, -1))], [turned]),
        *parts,
    ]


case(FLOAT, lambda m: spectrum(m, (1, 32)), "RFFT2D")
case(FLOAT, lambda m: spectrum(m, (4, 16)), "RFFT2D")


def detections(m, **options):
    settings = {
        "max_detections": 7,
        "max_classes_per_detection": 1,
        "detections_per_class": 3,
        "nms_score_threshold": 0.4,
        "nms_iou_threshold": 0.3,
        "num_classes": 3,
    }
    settings |= {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0, **options}
    inputs = [
        m(1, 40, 4),
        m(1, 40, 4, positive=True, reach=1),
        m(40, 4, positive=True, reach=1).stored(),
    ]
    return Op(
        "TFLite_Detection_PostProcess",
        inputs,
        [T("float32") for _ in range(4)],
        custom=flexbuffers.Dumps(settings),
    )


case([*FLOAT, "uint8"], detections, "fast detections")
case([*FLOAT, "uint8"], lambda m: detections(m, use_regular_nms=True), "regular detections")
case(FLOAT, lambda m: detections(m, max_classes_per_detection=2), "two classes a detection")
case(
    FLOAT,
    lambda m: Op(
        "NON_MAX_SUPPRESSION_V4",
        [m(30, 4), m(30), const(25), const(0.2, "float32"), const(-1, "float32")],
        [T("int32"), T("int32")],
    ),
)


case(
    FLOAT,
    lambda m: Op(
        "NON_MAX_SUPPRESSION_V5",
        [m(30, 4), m(30), const(25), *(const(x, "float32") for x in (0.2, -1, 0))],
        [T("int32"), m.out(), T("int32")],
    ),
)
for source, target in (("float32", "int32"), ("int32", "uint8"), ("int16", "int64")):
    case([source], lambda m, target=target: Op("BITCAST", [m(3, 4)], [T(target)]))


def narrow(name, table, dtype, shape, axis=None, **options):
    def build(m):
        weights = m.narrow(dtype, *shape, axis=axis)
        x = m(3, shape[1]) if len(shape) == 2 else m(*IMAGE)
        bias = m.bias(shape[-1 if name == "DEPTHWISE_CONV_2D" else 0], x, weights)
        return Op(name, [x, weights, bias], [m.out(8)], table, options)

    return build


for stored in ("int4", "int2"):
    for axis in (None, 0):
        build = narrow("FULLY_CONNECTED", "FullyConnected", stored, (5, 12), axis)
        case(FLOAT + SIGNED, build, f"{stored} {'per channel ' * (axis == 0)}FULLY_CONNECTED")
    for scales in ({}, {"axis": 0}, {"block": 16}):
        case(
            [*FLOAT, "float16"],
            lambda m, stored=stored, scales=scales: Op(
                "EMBEDDING_LOOKUP", [fed((4, 0, 4)), m.narrow(stored, 5, 48, **scales)], [m.out()]
            ),
            f"{stored} EMBEDDING_LOOKUP by {next(iter(scales), 'tensor')}",
        )
case(FLOAT + SIGNED, narrow("CONV_2D", "Conv2D", "int4", (5, 3, 3, 6), 0, **STEPS), "int4 CONV_2D")
case(
    ["int8"],
    narrow("DEPTHWISE_CONV_2D", "DepthwiseConv2D", "int4", (1, 3, 3, 6), 3, **STEPS),
    "int4 DEPTHWISE_CONV_2D",
)


def through(name, stored):
    """Into a type that a model's outputs cannot have, and back to floats."""

    def build(m):
        inner = T(stored, role="inner", **({"scale": 0.25} if name == "QUANTIZE" else {}))
        back = "DEQUANTIZE" if name == "QUANTIZE" else name
        return [Op(name, [m(99, reach=20)], [inner]), Op(back, [inner], [m.out()])]

    return build


for stored in NARROW:
    for name, axis in (("DEQUANTIZE", None), ("DEQUANTIZE", 1), ("CAST", None)):
        case(
            FLOAT,
            lambda m, name=name, stored=stored, axis=axis: Op(
                name, [m.narrow(stored, 3, 5, axis=axis)], [m.out()]
            ),
            f"{stored} {name}",
        )
for stored in (*NARROW, "bfloat16"):
    case(FLOAT, through("CAST", stored), f"CAST to {stored}")
for stored in ("int4", "uint4"):
    case(FLOAT, through("QUANTIZE", stored), f"QUANTIZE to {stored}")


def bfloat16_table(m):
    table, rows = const(m(5, 3).value.view("uint32") >> 16, "uint16"), T("bfloat16", role="inner")
    gather = Op("GATHER", [replace(table, dtype="bfloat16"), fed((4, 0))], [rows], "Gather")
    return [gather, Op("CAST", [rows], [m.out()])]


def int4_table(m):
    table = m.narrow("int4", 5, 4)
    rows = replace(table.like(), role="inner")
    return [
        Op("GATHER", [table, fed((4, 0))], [rows], "Gather"),
        Op("DEQUANTIZE", [rows], [m.out()]),
    ]


def hadamard_rotation(m, size=256):
    """LiteRT's interpreter for Python lacks this, so it is not among the recipes."""
    options = {"hadamard_size": size, "random_binary_vector": [1] * size}
    return Op("aeq.hadamard_rotation", [m(1, 3, 256)], [m.out()], custom=flexbuffers.Dumps(options))


case(FLOAT, bfloat16_table, "bfloat16 GATHER")
case(FLOAT, int4_table, "int4 GATHER")

for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"):
    case(
        [*FLOAT, *INTEGER],
        lambda m, name=name: Op(f"STABLEHLO_{name}", [m(4, 9), m(4, 9)], [m.out()]),
    )
case(["bool", "int32"], lambda m: Op("STABLEHLO_AND", [m(4, 9), m(4, 9)], [m.out()]))
case(["int32"], lambda m: Op("STABLEHLO_SHIFT_LEFT", [m(9), m(9, positive=True)], [m.out()]))
case(
    [*FLOAT, "int8", *INTEGER],
    lambda m: Op("DILATE", [x := m(3, 1, 4), const((2, 3, 3)), twin(m, x)], [x.like()], "Dilate"),
)
case(
    [*FLOAT, "int8", *INTEGER],
    lambda m: Op(
        "STABLEHLO_PAD",
        [x := m(3, 4, 5), twin(m, x)],
        [x.like()],
        "StablehloPad",
        {"edgePaddingLow": [1, -2, 0], "edgePaddingHigh": [2, 1, -1], "interiorPadding": [0, 2, 1]},
    ),
)


def reduce_window(m, function):
    x, window = m(3, 9, 8), [const(x, "int64") for x in ((1, 3, 2), (2, 2, 1), (1, 1, 3))]
    options = {"reduceFunction": function}
    return Op("REDUCE_WINDOW", [x, twin(m, x), *window], [x.like()], "ReduceWindow", options)


for function in range(1, 5):
    case(FLOAT + INTEGER, partial(reduce_window, function=function))
for function in (5, 6):
    case(["bool"], partial(reduce_window, function=function))


def body(m, name):
    """A subgraph that combines two numbers, or without a name gives the second."""
    a, b = m(), m()
    return Body([Op(name, [a, b], [a.like()])]) if name else Body([], [a, b], [b])


def padded_window(m, name):
    options = {
        "windowDimensions": [1, 3, 2],
        "windowStrides": [2, 2, 1],
        "baseDilations": [1, 2, 1],
        "windowDilations": [1, 1, 3],
        "padding": [0, 0, 2, 1, -1, 2],
        "bodySubgraphIndex": body(m, name),
    }
    x = m(3, 5, 8)
    table = "StablehloReduceWindow"
    return Op("STABLEHLO_REDUCE_WINDOW", [x, twin(m, x)], [x.like()], table, options)


def gather_slices(m, starts, shape, **options):
    x = m(3, 4, 5)
    out = replace(x.like(), value=np.zeros(shape))  # LiteRT needs its rank.
    return Op("STABLEHLO_GATHER", [x, fed(starts)], [out], "StablehloGather", options)


def scatter_slices(m, name):
    """Some of the slices overlap, and one hangs over the end."""
    starts = fed((((0, 2), (1, 0), (2, 1)), ((0, 1), (1, 0), (3, 2))))
    options = {
        "updateWindowDims": [2, 3],
        "insertedWindowDims": [0],
        "scatterDimsToOperandDims": [1, 0],
        "indexVectorDim": 2,
        "updateComputationSubgraphIndex": body(m, name),
    }
    x = m(3, 4, 2)
    inputs = [x, starts, twin(m, x, 2, 3, 2, 2)]
    return Op("STABLEHLO_SCATTER", inputs, [x.like()], "StablehloScatter", options)


for name in ("STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM"):
    case([*FLOAT, "int32"], partial(padded_window, name=name))
    case([*FLOAT, "int32"], partial(scatter_slices, name=name))
case(FLOAT, partial(scatter_slices, name=None))
for name in ("LOGICAL_AND", "LOGICAL_OR"):
    case(["bool"], partial(padded_window, name=name))
for starts, offsets, collapsed, axes, vector_axis, sizes, shape in (
    (
        (((0, 2), (1, 0), (2, 1)), ((0, 1), (1, 0), (9, 2))),
        [2, 3],
        [0],
        [1, 0],
        2,
        [1, 2, 3],
        (2, 3, 2, 3),
    ),
    (((0, 2, 1), (3, 0, 1)), [0, 2], [2], [2, 0], 0, [1, 4, 1], (1, 3, 4)),
    ((3, 0), [0, 2], [1], [1], 1, [3, 1, 5], (3, 2, 5)),
):
    build = partial(
        gather_slices,
        starts=starts,
        shape=shape,
        offsetDims=offsets,
        collapsedSliceDims=collapsed,
        startIndexMap=axes,
        indexVectorDim=vector_axis,
        sliceSizes=sizes,
    )
    case([*FLOAT, "int8", "int32"], build)


def random_bits(m, algorithm, length):
    """The counter's low half overflows on the way."""
    key, counter, upper = m.generator.integers(2**64, size=3, dtype=np.uint64)
    state = const([key, int(counter) | 0xFFFFFFFE, upper][:length], "uint64")
    outputs = [replace(state, role="output"), T(m.dtype, np.zeros((3, 7)))]
    inputs, options = [replace(state, role="input")], {"algorithm": algorithm}
    return Op("STABLEHLO_RNG_BIT_GENERATOR", inputs, outputs, "StablehloRngBitGenerator", options)


for algorithm, length in ((0, 2), (1, 3), (2, 2)):
    case(["uint32", "int64"], partial(random_bits, algorithm=algorithm, length=length))


# The rarer types that LiteRT takes too, each with the recipes to repeat in it.
MORE_TYPES = {
    "bool": """
        ARG_MAX ARG_MIN BATCH_TO_SPACE_ND BROADCAST_TO CONCATENATION DYNAMIC_UPDATE_SLICE EQUAL
        EXPAND_DIMS FILL GATHER GATHER_ND MIRROR_PAD NOT_EQUAL ONE_HOT PAD PADV2 REDUCE_MAX
        REDUCE_MIN RESHAPE RESIZE_NEAREST_NEIGHBOR REVERSE_V2 SELECT SELECT_V2 SLICE
        SPACE_TO_BATCH_ND SQUEEZE STRIDED_SLICE TRANSPOSE UNPACK
    """,
    "float16": """
        ADD ATAN2 BATCH_TO_SPACE_ND BROADCAST_TO CAST CONCATENATION COS DYNAMIC_UPDATE_SLICE
        EQUAL EXPAND_DIMS FILL FLOOR GATHER GATHER_ND GELU GREATER GREATER_EQUAL LESS LESS_EQUAL
        LOGISTIC MAXIMUM MINIMUM MIRROR_PAD MUL NEG NOT_EQUAL PAD PADV2 RESHAPE
        RESIZE_NEAREST_NEIGHBOR REVERSE_V2 ROUND SELECT SELECT_V2 SIN SLICE SOFTMAX
        SPACE_TO_BATCH_ND SQUEEZE STRIDED_SLICE TANH TILE TRANSPOSE UNPACK requantize
    """,
    "float64": """
        ATAN2 BATCH_TO_SPACE_ND BROADCAST_TO BUCKETIZE CAST DYNAMIC_UPDATE_SLICE EXPAND_DIMS
        FILL MIRROR_PAD RESHAPE SELECT SELECT_V2 SIGN SLICE SPACE_TO_BATCH_ND SQUEEZE
        STRIDED_SLICE TILE TRANSPOSE
    """,
    "int16": """
        BITWISE_XOR CAST DYNAMIC_UPDATE_SLICE EQUAL FLOOR_DIV FLOOR_MOD GREATER GREATER_EQUAL
        LESS_EQUAL MATRIX_DIAG MATRIX_SET_DIAG NEG NOT_EQUAL REVERSE_SEQUENCE RIGHT_SHIFT TILE
        grouped
    """,
    "int32": """
        ABS CAST RESIZE_NEAREST_NEIGHBOR SIGN
    """,
    "int64": """
        BUCKETIZE FLOOR_MOD RANGE SPLIT
    """,
    "int8": """
        BITWISE_XOR CAST DYNAMIC_UPDATE_SLICE FLOOR_DIV FLOOR_MOD MATRIX_DIAG MATRIX_SET_DIAG
        NEG ONE_HOT RIGHT_SHIFT SCATTER_ND SPARSE_TO_DENSE
    """,
    "uint32": """
        BATCH_TO_SPACE_ND BITWISE_XOR BROADCAST_TO CAST CONCATENATION DYNAMIC_UPDATE_SLICE
        EXPAND_DIMS FILL MATRIX_DIAG MATRIX_SET_DIAG MIRROR_PAD MUL PACK RESHAPE
        RESIZE_NEAREST_NEIGHBOR RIGHT_SHIFT SELECT SELECT_V2 SLICE SPACE_TO_BATCH_ND SQUEEZE
        STRIDED_SLICE TILE TRANSPOSE
    """,
    "uint8": """
        BITWISE_XOR DYNAMIC_UPDATE_SLICE MATRIX_DIAG MATRIX_SET_DIAG ONE_HOT RIGHT_SHIFT
        SCATTER_ND SPARSE_TO_DENSE grouped
    """,
}
for dtype, labels in MORE_TYPES.items():
    for label in labels.split():
        first = next(recipe for recipe in RECIPES if recipe.label == label)
        RECIPES.append(Recipe(label, dtype, first.build))
