"""The domain com.microsoft."""

import math
from dataclasses import replace

import numpy as np
from onnx import TensorProto, helper

from support.arrays import Random
from support.onnx_cases.case import f32, op

random = Random(4)
IMAGE, FILTERS = random(2, 4, 7, 6), random(5, 4, 3, 3)
TOKENS = random(2, 3, 32)
BYTES, OTHER_BYTES = random(2, 2, 4, 7, 6, dtype="uint8")
# A scale and a zero point for the first operand, the second, and the result.
A, B, Y = (
    (np.float32(0.021), np.uint8(40)),
    (np.float32(0.0313), np.uint8(55)),
    (np.float32(0.017137), np.uint8(101)),
)
WEIGHTS, COLUMN_SCALES = random(32, 48, dtype="int8"), np.abs(random(48)) / 200
PADDING_MASK = np.int32([[1, 1, 1], [1, 1, 0]])
ANGLES = random(16, 8)
TABLES = np.cos(ANGLES), np.sin(ANGLES)
INT4, UINT4 = map(helper.tensor_dtype_to_np_dtype, (TensorProto.INT4, TensorProto.UINT4))


def ms(name, *inputs, **options):
    return op(f"com.microsoft.{name}", *inputs, **options)


def any_bytes(*shape):
    return random.generator.integers(0, 256, shape, np.uint8)


# ONNX Runtime has some operators for GPUs only. These say what they do in terms of others.
def result_of(name, *inputs, **attributes):
    return op(name, *inputs, opset=21, **attributes).expected()[0]


def bias_split_gelu(x, bias):
    value, gate = np.split(x + bias, 2, -1)
    return [value * result_of("Gelu", gate)]


def nhwc_conv(x, weight, bias):
    sums = result_of("Conv", *(np.moveaxis(a, -1, 1) for a in (x, weight)), bias, strides=[2, 1])
    return [np.moveaxis(sums, 1, -1)]


def group_norm_and_silu(x, gamma, beta):
    y = result_of("GroupNormalization", np.moveaxis(x, -1, 1), gamma, beta, num_groups=2)
    return [np.moveaxis(y / (1 + np.exp(-y)), 1, -1)]


def unpacked_attention(*packed):
    parts = [part for x in packed for part in (np.moveaxis(x, 3, 0) if x.ndim == 5 else [x])]
    flat = [x.reshape(*x.shape[:2], -1) for x in parts]
    return ms("MultiHeadAttention", *flat, num_heads=2).expected()


def attention(mask=None, past=None, bias=None, **options):
    width = sum(options.get("qkv_hidden_sizes", [48]))
    inputs = TOKENS, random(32, width) / 6, random(width), mask, past, bias
    return ms("Attention", *inputs, num_heads=2, fed=(0, 3, 4), **options)


def multi_head(key, value, *inputs, **options):
    return ms(
        "MultiHeadAttention", TOKENS, key, value, *inputs, num_heads=2, fed=range(8), **options
    )


def group_query(length, past, ends, *inputs, packed=False, **options):
    """Four heads of 16 features share two heads of keys. `ends` are the items' total lengths."""
    parts = [random(len(ends), length, width) for width in (64, 32, 32)]
    parts = [np.concatenate(parts, -1), None, None] if packed else parts
    caches = random(2, len(ends), 2, past, 16)
    lengths = np.int32(ends) - 1, np.int32(max(ends))
    options |= {"num_heads": 4, "kv_num_heads": 2, "outputs": 3, "fed": (0, 1, 2, 3, 4, 5, 9)}
    return ms("GroupQueryAttention", *parts, *caches, *lengths, *inputs, **options)


def n_bits(bits, depth, zero_points=None, *inputs):
    blocks = math.ceil(depth / 16)
    zeros = {
        None: None,
        "packed": any_bytes(5, math.ceil(blocks * bits / 8)),
        "float": random(5, blocks),
    }
    weights = any_bytes(5, blocks, 2 * bits), random(5, blocks), zeros[zero_points]
    sizes = {"K": depth, "N": 5, "bits": bits, "block_size": 16}
    return ms("MatMulNBits", random(2, 3, depth), *weights, *inputs, **sizes)


def gather_blocks(table, scales, zero_points=None, **options):
    inputs = table, np.array([[4, -1], [0, 99]]), scales, zero_points
    return ms("GatherBlockQuantized", *inputs, block_size=16, fed=(1,), **options)


def quantized_lstm(count, scales, **options):
    """`count` directions of three units."""
    weights = random(count, 4, 12, dtype="int8"), random(count, 3, 12, dtype="int8")
    state = random(count, 24) / 2, None, random(count, 1, 3), random(count, 1, 3), None
    parameters = [np.abs(random(*scales)) / 70, np.zeros(scales, "i1")] * 2
    inputs = random(5, 1, 4), *weights, *state, *parameters
    return ms("DynamicQuantizeLSTM", *inputs, hidden_size=3, outputs=3, **options)


def with_zero_points(x, x_scale, _, y_scale):
    """ONNX Runtime cannot do without them, though its schema calls them optional."""
    return ms("QLinearSigmoid", x, x_scale, np.int8(0), y_scale, np.int8(0)).expected()


def quantized_softmax(version):
    case = ms("QLinearSoftmax", BYTES, *A, np.float32(1 / 256), np.uint8(0))
    return replace(case, attributes={"axis": 2, "opset": version})


FUSED = [
    *(ms("FusedConv", IMAGE, FILTERS, activation=name) for name in ("Relu", "Tanh", "Sigmoid")),
    *(
        ms(
            "FusedConv",
            IMAGE,
            FILTERS,
            random(5),
            activation=name,
            activation_params=parameters,
            pads=[1] * 4,
        )
        for name, parameters in (
            ("LeakyRelu", [0.2]),
            ("Clip", [-1.0, 2.0]),
            ("HardSigmoid", [0.1, 0.4]),
        )
    ),
    ms("FusedConv", IMAGE, FILTERS, random(5), random(2, 5, 5, 4), activation="Relu", fed=(0, 3)),
    *(
        ms(
            "FusedGemm",
            TOKENS[0],
            random(5, 32),
            random(5),
            activation=name,
            transB=1,
            alpha=0.3,
            **parameters,
        )
        for name, parameters in {
            "Softplus": {},
            "Softsign": {},
            "Elu": {"activation_alpha": 0.7},
            "ThresholdedRelu": {"activation_alpha": 0.7},
            "HardSigmoid": {"activation_alpha": 0.1, "activation_beta": 0.4},
            "Selu": {"activation_alpha": 1.5, "activation_gamma": 1.2},
        }.items()
    ),
    ms("FusedMatMul", IMAGE, random(3, 7), transA=1, transB=1, alpha=0.5),
    ms("FusedMatMul", IMAGE, random(3, 4, 7, 6), transBatchA=1, transBatchB=1, transB=1),
    ms("NhwcConv", IMAGE, random(5, 2, 3, 6), random(5), strides=[2, 1], oracle=nhwc_conv),
    ms("NhwcMaxPool", BYTES, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 1], ceil_mode=1),
    *(ms(name, TOKENS) for name in ("Gelu", "FastGelu", "QuickGelu")),
    *(ms(name, TOKENS, random(32)) for name in ("BiasGelu", "FastGelu")),
    ms("BiasSplitGelu", TOKENS, random(32), oracle=bias_split_gelu),
    ms("BiasAdd", TOKENS, random(32), random(2, 3, 32), oracle=lambda *terms: [sum(terms)]),
    *(
        ms(
            "BiasSoftmax",
            IMAGE,
            random(*shape),
            axis=3,
            is_inner_broadcast=inner,
            oracle=lambda x, bias: [result_of("Softmax", x + bias)],
        )
        for inner, shape in ((1, (2, 1, 1, 6)), (0, (1, 1, 7, 6)))
    ),
]

NORMALIZATIONS = [
    ms(
        "GroupNorm", IMAGE, random(6), random(6), groups=2, activation=1, oracle=group_norm_and_silu
    ),
    ms("SkipLayerNormalization", TOKENS, random(3, 32), random(32)),
    ms(
        "SkipLayerNormalization",
        TOKENS,
        TOKENS[::-1],
        *random(3, 32),
        epsilon=0.1,
        outputs=["y", "", "", "sum"],
    ),
    ms(
        "SkipSimplifiedLayerNormalization",
        TOKENS,
        TOKENS[::-1],
        *random(2, 32),
        outputs=["y", "", "", "sum"],
    ),
    ms(
        "SkipSimplifiedLayerNormalization", *random(2, 2, 3, 32, dtype="f2"), random(32, dtype="f2")
    ),
    ms(
        "EmbedLayerNormalization",
        np.int32([[3, 0, 6], [1, 1, 2]]),
        1 - PADDING_MASK,
        *(random(rows, 8) for rows in (7, 5, 2)),
        *random(2, 8),
        PADDING_MASK,
        outputs=3,
        fed=(0, 1, 7),
    ),
    ms(
        "EmbedLayerNormalization",
        np.int32([[3, 0, 6], [1, 1, 2]]),
        None,
        *(random(7, 8), random(5, 8), None),
        *random(2, 8),
        None,
        np.int32([[4, 2, 0]]),
        outputs=2,
    ),
]

ATTENTION = [
    attention(),
    attention(PADDING_MASK, bias=random(1, 2, 3, 3), scale=0.4, mask_filter_value=-2.0),
    attention(np.int32([3, 1]), qkv_hidden_sizes=[8, 8, 12]),
    attention(np.int32([3, 2, 1, 0])),
    attention(np.int32(random(2, 3, 3) > 0) | np.eye(3, dtype="i4")),
    attention(np.int32([7, 6]), random(2, 2, 2, 4, 8), unidirectional=1, outputs=2),
    ms(
        "QAttention",
        random(2, 3, 32, dtype="uint8"),
        *(WEIGHTS, random(48), A[0], COLUMN_SCALES, PADDING_MASK, A[1], np.zeros(48, "i1")),
        num_heads=2,
    ),
    multi_head(random(2, 5, 32), random(2, 5, 12), random(76), np.int32([5, 2])),
    multi_head(*random(2, 2, 2, 5, 16), random(96)),
    multi_head(*random(2, 2, 3, 32), None, PADDING_MASK, random(2, 1, 3, 3), scale=0.1),
    multi_head(
        *random(2, 2, 3, 32), None, None, None, *random(2, 2, 2, 4, 16), unidirectional=1, outputs=3
    ),
    ms("MultiHeadAttention", random(2, 3, 2, 3, 8), num_heads=2, oracle=unpacked_attention),
    ms(
        "MultiHeadAttention", TOKENS, random(2, 5, 2, 2, 16), num_heads=2, oracle=unpacked_attention
    ),
    group_query(3, 0, [3, 3]),
    group_query(1, 4, [5, 3], *TABLES, do_rotary=1),
    group_query(1, 9, [5, 3], *TABLES, do_rotary=1, rotary_interleaved=1, packed=True),
    group_query(3, 4, [7], local_window_size=2, softcap=1.5, scale=0.3),
    group_query(3, 0, [3], smooth_softmax=1),
    group_query(3, 0, [3], causal=0),
    group_query(2, 4, [6], *TABLES, np.array([[9, 2]]), random(1, 4, 2, 6), random(4), do_rotary=1),
    ms("RotaryEmbedding", TOKENS, [5], *TABLES, fed=(0, 1)),
    ms(
        "RotaryEmbedding",
        random(2, 4, 3, 16),
        [[0, 1, 2], [9, 4, 15]],
        *TABLES,
        interleaved=1,
        fed=(0, 1),
    ),
    ms(
        "RotaryEmbedding",
        TOKENS,
        [2],
        *(x[:, :3] for x in TABLES),
        num_heads=2,
        rotary_embedding_dim=6,
    ),
]

QUANTIZED = [
    *(n_bits(bits, 40, zeros) for bits in (2, 4, 8) for zeros in (None, "packed")),
    n_bits(4, 32, "float", None, random(5)),
    n_bits(4, 32, None, np.arange(32, dtype="i4") % 2),
    *(gather_blocks(any_bytes(5, 6 * bits), random(5, 3), bits=bits) for bits in (2, 4, 8)),
    gather_blocks(any_bytes(5, 24), random(5, 3), any_bytes(5, 2)),
    gather_blocks((any_bytes(5, 40) % 16).astype(UINT4), random(5, 3)),
    gather_blocks(
        (random(3, 40, dtype="int8") % 16 - 8).astype(INT4),
        random(3, 3),
        (random(3, 3, dtype="int8") % 16 - 8).astype(INT4),
        gather_axis=1,
    ),
    ms("QuantizeLinear", IMAGE, np.float32(0.001), np.uint16(300)),
    ms("DequantizeLinear", BYTES, f32(0.5, 0.1), np.uint8([3, 200]), axis=0),
    ms("DynamicQuantizeMatMul", TOKENS, WEIGHTS, COLUMN_SCALES, None, random(48)),
    ms("DynamicQuantizeMatMul", TOKENS, any_bytes(32, 5), *B),
    ms(
        "MatMulIntegerToFloat",
        any_bytes(2, 3, 32),
        WEIGHTS,
        A[0],
        COLUMN_SCALES,
        A[1],
        None,
        random(48),
    ),
    quantized_lstm(1, (1,)),
    quantized_lstm(2, (2, 12), direction="bidirectional"),
    ms(
        "QGemm",
        any_bytes(32, 3),
        *A,
        WEIGHTS,
        COLUMN_SCALES,
        np.zeros(48, "i1"),
        transA=1,
        alpha=0.5,
    ),
    ms("QGemm", BYTES[0, 0], *A, OTHER_BYTES[0, 0], *B, random(7, dtype="int32") * 9, *Y, transB=1),
    *(
        ms(name, BYTES, *A, OTHER_BYTES[0, :, :1], *B, *Y, fed=(0, 3))
        for name in ("QLinearAdd", "QLinearMul")
    ),
    ms("QLinearSigmoid", BYTES, *A, *Y),
    ms("QLinearSigmoid", BYTES.view("i1") - 50, A[0], None, Y[0], oracle=with_zero_points),
    ms("QLinearLeakyRelu", BYTES, *A, *Y, alpha=0.3),
    *map(quantized_softmax, (11, 13)),
    *(ms("QLinearGlobalAveragePool", BYTES, *A, *Y, channels_last=last) for last in (0, 1)),
    *(
        ms(
            "QLinearAveragePool",
            BYTES,
            *A,
            *Y,
            kernel_shape=[3, 2],
            pads=[1] * 4,
            channels_last=last,
            count_include_pad=last,
        )
        for last in (0, 1)
    ),
    ms("QLinearConcat", *Y, BYTES, *A, OTHER_BYTES, *Y, axis=1, fed=(2, 5)),
    ms("QLinearWhere", IMAGE > 0, BYTES, *A, OTHER_BYTES, *B, *Y, fed=(0, 1, 4)),
    ms(
        "QLinearConv",
        BYTES,
        *A,
        random(3, 6, 2, 2, dtype="int8"),
        np.float32(0.003),
        np.int8(0),
        *Y,
        channels_last=1,
    ),
]

CASES = [*FUSED, *NORMALIZATIONS, *ATTENTION, *QUANTIZED]
