"""Arithmetic, movement, and the layers of ordinary networks."""

import itertools

import numpy as np

from support.arrays import Random
from support.onnx_cases.case import ONNX, f32, op

random = Random()
IMAGE = random(2, 4, 7, 6)
POSITIVE = np.abs(IMAGE) + 0.1
BYTES = random(2, 4, 7, 6, dtype="uint8")
MASK = IMAGE > 0
INTEGERS = random(3, 5, dtype="int32")


def recurrent(name, gates, **attributes):
    """Five steps of a batch of two, one of which ends early, with three units."""
    n = 2 if attributes.get("direction") == "bidirectional" else 1
    weights = [random(n, 3 * gates, 4) / 2, random(n, 3 * gates, 3) / 2, random(n, 6 * gates) / 2]
    state = [random(n, 2, 3), *([random(n, 2, 3), random(n, 9)] if name == "LSTM" else [])]
    inputs = random(5, 2, 4), *weights, np.int32([5, 3]), *state
    return op(name, *inputs, hidden_size=3, outputs=3 if name == "LSTM" else 2, **attributes)


UNARY = (
    "Abs Ceil Celu Cos Elu Erf Exp Floor HardSigmoid HardSwish Identity IsNaN LeakyRelu Mish Neg "
    "Relu Round Selu Sigmoid Sign Sin Softplus Softsign Tanh ThresholdedRelu Shape Size Flatten "
    "GlobalAveragePool GlobalMaxPool Transpose Dropout"
)
BINARY = "Add Sub Mul Div Max Min Sum Mean PRelu Equal Less LessOrEqual Greater GreaterOrEqual"
REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod SumSquare"
COORDINATES = "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric"
STATISTICS = (random(4), random(4), random(4), np.abs(random(4)))

CASES = [
    *(op(name, IMAGE, opset=18) for name in UNARY.split()),
    *(op(name, POSITIVE) for name in ("Log", "Sqrt", "Reciprocal")),
    *(op(name, IMAGE, random(4, 1, 6)) for name in BINARY.split()),
    *(op(name, MASK, MASK[0, 0]) for name in ("And", "Or", "Xor")),
    op("Not", MASK),
    op("Where", MASK, IMAGE[0], f32(3)),
    op("Div", INTEGERS, np.int32(-7)),
    op("Mod", INTEGERS, np.int32(-7)),
    op("Mod", IMAGE, f32(0.3), fmod=1),
    op("Pow", POSITIVE, random(6)),
    op("Pow", IMAGE, np.int64(3)),
    op("Pow", INTEGERS, np.float32(2)),
    op("Clip", IMAGE, opset=7, min=-0.5, max=0.7),
    op("Clip", IMAGE, None, np.float32(0.5)),
    op("Gelu", IMAGE, opset=20),
    op("Gelu", IMAGE, opset=20, approximate="tanh"),
    op("Swish", IMAGE, opset=24, alpha=0.5),
    *(op("Cast", IMAGE * 9, to=to) for to in (3, 7, 9, 10)),
    op("CastLike", INTEGERS, f32(1)),
    op("Constant", value_floats=[1.0, 2.0]),
    op("ConstantOfShape", np.array([2, 3])),
    op("Range", np.array(9), 2, -3),
    op("Shape", IMAGE, start=1, end=-1),
    op("Conv", IMAGE, random(5, 4, 3, 3), random(5), pads=[1, 0, 2, 1], strides=[2, 1]),
    op("Conv", IMAGE, random(6, 2, 3, 2), group=2, dilations=[2, 3], opset=7),
    op("Conv", IMAGE, random(8, 1, 2, 2), group=4, auto_pad="SAME_LOWER"),
    op("Conv", IMAGE, random(3, 4, 4, 3), auto_pad="SAME_UPPER", strides=[2, 2]),
    op("Conv", IMAGE[0], random(3, 7, 3), auto_pad="VALID"),
    op("Conv", IMAGE[None], random(3, 2, 2, 3, 1), pads=[1, 0, 0, 0, 1, 0]),
    op("ConvTranspose", IMAGE, random(4, 3, 2, 2), random(3), strides=[2, 2]),
    op(
        "ConvTranspose",
        IMAGE,
        random(4, 3, 3, 4),
        random(6),
        strides=[2, 3],
        group=2,
        pads=[1, 2, 0, 1],
    ),
    op(
        "ConvTranspose",
        IMAGE,
        random(4, 2, 3, 2),
        strides=[3, 2],
        dilations=[2, 3],
        output_padding=[2, 1],
    ),
    op("ConvTranspose", IMAGE, random(4, 1, 1, 1), random(4), strides=[2, 2], group=4),
    op("ConvTranspose", IMAGE, random(4, 2, 3, 3), strides=[2, 2], output_shape=[14, 12]),
    op("ConvTranspose", IMAGE, random(4, 2, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER"),
    op("ConvTranspose", IMAGE, random(4, 2, 3, 3), strides=[2, 2], auto_pad="SAME_LOWER"),
    op("ConvTranspose", IMAGE[0], random(7, 2, 5), strides=[2], pads=[4, 3]),
    op("MaxPool", IMAGE, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 1], opset=7),
    op("MaxPool", IMAGE, kernel_shape=[2, 2], strides=[2, 2], dilations=[1, 2], ceil_mode=1),
    op("MaxPool", IMAGE, kernel_shape=[3, 2], auto_pad="SAME_LOWER"),
    *(
        op(
            "AveragePool",
            IMAGE,
            kernel_shape=[3, 3],
            strides=[2, 2],
            pads=[1] * 4,
            ceil_mode=ceil,
            count_include_pad=count,
            opset=19,
        )
        for ceil, count in itertools.product((0, 1), repeat=2)
    ),
    *(
        op(
            "MaxPool",
            IMAGE.round(),
            kernel_shape=[2, 3],
            strides=[2, 2],
            pads=[0, 1, 1, 1],
            storage_order=order,
            outputs=2,
        )
        for order in (0, 1)
    ),
    *(op("Hardmax", IMAGE.round(), axis=1, opset=v) for v in (11, 13)),
    op(
        "Resize",
        IMAGE,
        f32(),
        f32(1, 1, 2, 2),
        coordinate_transformation_mode="tf_half_pixel_for_nn",
        nearest_mode="floor",
        opset=11,
    ),
    op("LpNormalization", random(1, 512, dtype="float16") * 20),
    op("BatchNormalization", np.full((1, 1, 2), 255, "f2"), *np.float16([[1], [0], [255], [0]])),
    op("DepthToSpace", random(0, 12, 2, 3), blocksize=2),
    op("QuantizeLinear", IMAGE, np.float32(0.01), np.int8(3), opset=10),
    op("QuantizeLinear", IMAGE, f32(0.5, 0.25, 0.02, 0.01), np.uint8([0, 9, 128, 255])),
    op("DequantizeLinear", BYTES, f32(0.5, 0.25, 0.02, 0.01), np.uint8([0, 9, 128, 255])),
    op("DequantizeLinear", BYTES[0, 0], np.abs(random(7, 2)), block_size=4, opset=21),
    op("DynamicQuantizeLinear", IMAGE, outputs=3),
    op(
        "ConvInteger",
        BYTES,
        BYTES[:, :2, :3, :3],
        np.uint8(7),
        np.uint8(128),
        pads=[1] * 4,
        group=2,
    ),
    op("MatMulInteger", BYTES, BYTES[0, 0].T, np.uint8(7), BYTES[0, 0, :, 0]),
    op(
        "QLinearConv",
        BYTES,
        np.float32(0.02),
        np.uint8(40),
        random(3, 4, 3, 3, dtype="int8"),
        f32(0.01, 0.02, 0.03),
        np.int8([0, 0, 0]),
        np.float32(0.07),
        np.uint8(101),
        np.int32([900, -900, 3]),
        pads=[1] * 4,
    ),
    op(
        "QLinearMatMul",
        BYTES,
        np.float32(0.02),
        np.uint8(40),
        BYTES[0, 0].T,
        np.float32(0.03),
        np.uint8(55),
        np.float32(0.07),
        np.uint8(101),
    ),
    recurrent("RNN", 1, direction="reverse", activations=["Relu"]),
    recurrent("RNN", 1, direction="bidirectional", clip=0.5),
    recurrent("GRU", 3, direction="bidirectional"),
    recurrent(
        "GRU",
        3,
        linear_before_reset=1,
        activations=["HardSigmoid", "LeakyRelu"],
        activation_alpha=[0.3, 0.1],
        activation_beta=[0.4],
    ),
    recurrent("LSTM", 4, direction="bidirectional"),
    recurrent("LSTM", 4, input_forget=1, clip=0.8),
    op("MatMul", IMAGE, random(4, 6, 3)),
    op("MatMul", IMAGE, random(6)),
    op("MatMul", random(7), IMAGE),
    op("MatMul", random(7), random(7)),
    op("Gemm", random(3, 5), random(4, 3), random(4), transA=1, transB=1, alpha=0.5, beta=2.0),
    op("BatchNormalization", IMAGE, *STATISTICS, epsilon=0.01, opset=9),
    op("BatchNormalization", IMAGE, *np.abs(random(4, 4, 7, 6)), spatial=0, opset=7),
    op("InstanceNormalization", IMAGE, *STATISTICS[:2]),
    op("GroupNormalization", IMAGE, *STATISTICS[:2], num_groups=2, opset=21),
    op("LayerNormalization", IMAGE, random(7, 6), random(7, 6), axis=2, outputs=3),
    *(op("LpNormalization", IMAGE, axis=1, p=p) for p in (1, 2)),
    op("LRN", IMAGE, size=3, alpha=0.5),
    *(op(name, IMAGE, axis=1, opset=v) for name in ("Softmax", "LogSoftmax") for v in (11, 13)),
    *(op(f"Reduce{name}", POSITIVE, axes=[1, -1], keepdims=0) for name in REDUCTIONS.split()),
    op("ReduceSum", IMAGE, [0, 2]),
    op("ReduceSum", IMAGE, noop_with_empty_axes=1),
    op("ReduceMean", INTEGERS, [1], opset=18),
    op("ArgMax", INTEGERS // 30, axis=1, select_last_index=1),
    op("ArgMin", INTEGERS // 30, keepdims=0),
    op("Reshape", IMAGE, [0, -1, 3]),
    op("Squeeze", IMAGE[:1, :, :1], axes=[2], opset=9),
    op("Squeeze", IMAGE[:1, :, :1]),
    op("Unsqueeze", IMAGE, [-1, 1]),
    op("Transpose", IMAGE, perm=[0, 2, 3, 1]),
    op("Expand", random(3, 1), [2, 1, 4]),
    op("Tile", IMAGE, [1, 2, 1, 3]),
    op("Concat", IMAGE, IMAGE[:, :1], IMAGE[:, :0], axis=-3),
    op("Split", IMAGE, axis=1, split=[1, 3], outputs=2, opset=11),
    op("Split", IMAGE, axis=2, num_outputs=3, outputs=3, opset=18),
    op("Slice", IMAGE, starts=[1, -3], ends=[99, -1], axes=[1, 3], opset=9),
    op("Slice", IMAGE, [-1, -99], [-(2**63), -99], [2, 3], [-2, -1]),
    op("Pad", IMAGE, pads=[0, 0, 1, 2, 0, 1, 3, 0], value=2.0, opset=7),
    op("Pad", IMAGE, [0, 0, -1, 2, 0, 0, 3, -2], np.float32(1)),
    *(
        op("Pad", IMAGE, [2, 1, 0, 3], None, [2, -1], mode=m, opset=19)
        for m in ("edge", "reflect", "wrap")
    ),
    op("Gather", IMAGE, [[0, -1], [2, 2]], axis=2),
    op("Gather", IMAGE, -2, axis=1),
    op("GatherElements", IMAGE[0, 0], [[0, -1, 3], [2, 2, 1]]),
    op("GatherND", IMAGE, [[[0, 1]], [[1, -1]]]),
    op("GatherND", IMAGE, [[[0, 1], [2, 2]], [[3, 6], [1, 0]]], batch_dims=1),
    *(op("DepthToSpace", random(1, 12, 2, 3), blocksize=2, mode=m) for m in ("DCR", "CRD")),
    op("SpaceToDepth", random(1, 3, 4, 6), blocksize=2),
    op("Upsample", IMAGE, scales=[1.0, 1.0, 2.0, 3.0], opset=7),
    op("Upsample", IMAGE, f32(1, 1, 2, 1.5), mode="linear", opset=9),
    op("Resize", IMAGE, f32(1, 1, 0.6, 1.7), opset=10),
    op("Resize", IMAGE, f32(), f32(1, 1, 1.7, 0.6), mode="linear", opset=11),
    *(
        op(
            "Resize",
            IMAGE,
            None,
            None,
            [2, 4, 12, 4],
            mode=m,
            coordinate_transformation_mode=c,
            opset=19,
        )
        for m, c in itertools.product(("nearest", "linear", "cubic"), COORDINATES.split())
    ),
    *(
        op("Resize", IMAGE, None, f32(1, 1, 2, 0.5), nearest_mode=m)
        for m in ("round_prefer_ceil", "floor", "ceil")
    ),
    op("Resize", IMAGE, None, f32(1, 1, 2, 2), mode="cubic", cubic_coeff_a=-0.5, exclude_outside=1),
    op(
        "Resize",
        IMAGE,
        None,
        f32(1, 1, 0.5, 0.4),
        mode="linear",
        antialias=1,
        exclude_outside=1,
        opset=18,
    ),
    op(
        "Resize",
        IMAGE,
        None,
        None,
        [9, 9],
        axes=[2, 3],
        keep_aspect_ratio_policy="not_larger",
        opset=18,
    ),
    op("Dropout", IMAGE, opset=7, ratio=0.3),
    op("Dropout", IMAGE, opset=7, outputs=2, oracle=lambda x: [x, np.ones_like(x)]),
    op("Range", np.float16(1), np.float16(9), np.float16(2.5), stash_type=1, opset=27, oracle=ONNX),
    op("Pad", IMAGE, [0, 0, -1, 2, 0, 0, 3, -2], np.float32(1.5), fed=(0, 2)),
    op("Gemm", IMAGE, random(7, 3), random(3), transA=1, opset=29, oracle=ONNX),
    op("Gemm", random(7), random(3, 7), transA=1, transB=1, opset=29, oracle=ONNX),
    op("BatchNormalization", IMAGE, *STATISTICS, training_mode=1, momentum=0.7, outputs=3),
    op("SimplifiedLayerNormalization", IMAGE, random(6), epsilon=0.01, outputs=2),
    op("SimplifiedLayerNormalization", IMAGE.astype("f2") * 99, random(7, 6, dtype="f2"), axis=2),
    op("Resize", IMAGE[:0], None, f32(1, 1, 2, 2), mode="linear"),
    op("Pad", IMAGE[:0], [0, 0, 1, 2] * 2, mode="reflect"),
    op("Upsample", IMAGE[:0], f32(1, 1, 2, 2), opset=9),
    op(
        "QuantizeLinear",
        IMAGE * 999,
        np.float32(0.7),
        np.int16(3),
        precision=10,
        opset=23,
        oracle=lambda x, scale, zero: [
            np.rint(x.astype("f2") / np.float16(scale)).astype("i2") + zero
        ],
    ),
    *(op("GlobalLpPool", IMAGE, p=p) for p in (1, 2, 3)),
    op("LpPool", IMAGE, kernel_shape=[3, 2], auto_pad="SAME_UPPER", p=3),
    op("LpPool", IMAGE[0], kernel_shape=[2], dilations=[2], p=1, opset=18),
    op(
        "LpPool",
        IMAGE,
        kernel_shape=[3, 2],
        strides=[3, 2],
        pads=[1, 0, 0, 1],
        ceil_mode=1,
        opset=18,
    ),
    op("RotaryEmbedding", random(2, 2, 3, 8), *random(2, 9, 4), [[0, 1, 2], [8, 4, 5]], opset=23),
    op(
        "RotaryEmbedding",
        *(random(2, 3, 16), *random(2, 2, 3, 2)),
        interleaved=1,
        num_heads=2,
        rotary_embedding_dim=4,
        opset=23,
        fed=(0, 1, 2),
    ),
    op(
        "Attention",
        *(random(2, 3, 32), random(2, 3, 16), random(2, 3, 12), random(2, 1, 3, 7)),
        *(random(2, 2, 4, 8), random(2, 2, 4, 6)),
        q_num_heads=4,
        kv_num_heads=2,
        is_causal=1,
        softcap=2.0,
        opset=23,
        outputs=3,
        fed=range(6),
    ),
    op(
        "Attention",
        *(random(2, 2, 3, 8), *random(2, 2, 2, 9, 8), None, None, None, np.int64([9, 4])),
        is_causal=1,
        opset=24,
        fed=(0, 1, 2, 6),
    ),
]
