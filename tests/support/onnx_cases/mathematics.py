"""Functions, bits, contractions and transforms."""

import itertools

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from support.arrays import Random
from support.onnx_cases.case import ONNX, f32, op

random = Random(1)
REALS = random(3, 19)
SPECIAL = f32(np.inf, -np.inf, np.nan, 0, 1)
BOTH = {"fed": (0, 1)}
# Every float16 but the NaNs, whose payloads need not survive.
HALVES = np.arange(2**16, dtype=np.uint16).view(np.float16)
HALVES = HALVES[~np.isnan(HALVES)]
PACKED_BLOCKS = {
    "q4_0": (32, 18),
    "q4_1": (32, 20),
    "q5_0": (32, 22),
    "q5_1": (32, 24),
    "q8_0": (32, 34),
    "q8_1": (32, 36),
    "q2_k": (256, 84),
    "q3_k": (256, 110),
    "q4_k": (256, 144),
    "q5_k": (256, 176),
    "q6_k": (256, 210),
    "iq4_nl": (32, 18),
    "iq4_xs": (256, 136),
    "mxfp4": (32, 17),
}


def packed(name, elements, length):
    data = random.generator.integers(0, 256, (4, length), np.uint8)
    # Keep the scales finite, wherever they are: a float16's exponent is in an odd byte.
    data[:, 1::2] &= 0xBF
    if name == "mxfp4":
        data[:, 0] = 125, 127, 128, 130
    options = {"format": f"gguf:{name}", "shape": [2, 2 * elements]}
    return op("DequantizePacked", data.ravel(), opset=29, oracle=ONNX, **options)


def einsum(equation, *shapes, dtype="float32"):
    operands = [random(*shape, dtype=dtype) for shape in shapes]
    return op(
        "Einsum",
        *operands,
        equation=equation,
        fed=range(len(shapes)),
        oracle=lambda *operands: [np.asarray(np.einsum(equation, *operands))],
    )


def long_dft(length):
    """ONNX Runtime's own error grows too large at these lengths."""

    def spectrum(x):
        exact = np.fft.fft(x.astype("f8").view("c16")[..., 0])
        return [np.stack([exact.real, exact.imag], -1).astype("f4")]

    return op("DFT", random(2, length, 2), oracle=spectrum)


def sparse_constant(indices):
    parts = map(numpy_helper.from_array, (f32(1, 2, 3), np.array(indices)))
    return op(
        "Constant",
        sparse_value=helper.make_sparse_tensor(*parts, [2, 3]),
        oracle=lambda: [f32([0, 1, 0], [2, 0, 3])],
    )


CASES = [
    *(op(name, REALS) for name in ("Tan", "Atan", "Sinh", "Cosh", "Asinh")),
    *(op(name, np.tanh(REALS)) for name in ("Asin", "Acos", "Atanh")),
    op("Acosh", 1 + np.abs(REALS)),
    *(op(name, REALS * 1e-9, opset=29, oracle=ONNX) for name in ("Log1p", "Expm1")),
    *(
        op("IsInf", SPECIAL, detect_negative=negative, detect_positive=positive)
        for negative, positive in itertools.product((0, 1), repeat=2)
    ),
    op("Mod", f32(0, 3, -3, 4, -4)[:, None], f32(2, -2, np.inf), opset=28, oracle=ONNX, **BOTH),
    op("Pow", np.arange(-3, 4)[:, None], np.arange(30), **BOTH),
    op("Pow", np.array([3, -7]), np.array([39, 21]), oracle=lambda x, n: [x**n], **BOTH),
    op("Pow", np.int32([[1], [-1], [2], [-5]]), np.int32([-1, -2, -101]), **BOTH),
    op("Pow", np.int32([[1], [-1], [0]]), np.array([64, 65, 2**40 + 1]), **BOTH),
    op("Pow", np.int32([[1], [9], [10], [49], [625]]), f32(0.5, 1.5, 3, -1, 0), **BOTH),
    op("Pow", np.float16([-1, 1.001]), np.array(2049), **BOTH),
    *(
        op(f"Bitwise{name}", random(3, 19, dtype=dtype), random(19, dtype=dtype), opset=18, **BOTH)
        for name, dtype in (("And", "int64"), ("Or", "uint8"), ("Xor", "int16"))
    ),
    op("BitwiseNot", random(19, dtype="uint16"), opset=18),
    *(
        op(
            "BitShift",
            random(5, 1, dtype=dtype),
            np.arange(-2, 67).astype(dtype),
            direction=direction,
            opset=28,
            oracle=ONNX,
            **BOTH,
        )
        for direction in ("LEFT", "RIGHT")
        for dtype in ("int8", "uint16", "int32", "uint64")
    ),
    *(
        op("BitCast", x, to=to, opset=26, oracle=ONNX)
        for x, to in (
            (REALS, TensorProto.UINT32),
            (REALS.view("i4"), TensorProto.FLOAT),
            (REALS > 0, TensorProto.INT8),
            (HALVES, TensorProto.INT16),
            (HALVES.view("u2"), TensorProto.FLOAT16),
        )
    ),
    *(packed(name, *block) for name, block in PACKED_BLOCKS.items()),
    sparse_constant([1, 3, 5]),
    sparse_constant([[0, 1], [1, 0], [1, 2]]),
    op("Einsum", random(2, 3, 4, 5), random(2, 3, 6, 5), equation="bhid, bhjd -> bhij", **BOTH),
    einsum("ba", (3, 4)),
    einsum("aB,Bc", (3, 4), (4, 2), dtype="int32"),
    einsum("ii", (4, 4)),
    einsum("iji->ji", (3, 2, 3)),
    einsum("i,j->ij", (3,), (4,)),
    einsum(",i->", (), (4,)),
    einsum("...ij,j...k", (2, 1, 3, 4), (4, 5, 2)),
    einsum("ij,ij->i", (3, 1), (3, 4)),
    einsum("ij,jk->ik", (1, 0), (0, 3)),
    einsum("ab,cd,bc,dxe->ea", (2, 3), (4, 5), (3, 4), (5, 2, 3)),
    einsum("bi,bi,bi->b", (2, 3), (2, 3), (2, 3)),
    *(op("Det", random(*shape)) for shape in ((1, 1), (2, 3, 3, 3), (7, 7))),
    op("Det", f32([[0, 1, 2], [0, 3, 4], [0, 5, 6]], [[0, 2, 0], [3, 0, 0], [0, 0, 5]])),
    op("DFT", random(2, 8, 3, 1)),
    op("DFT", random(2, 3, 7, 2), 12, axis=2, inverse=1),
    op("DFT", random(2, 9, 1), 6, onesided=1, opset=20),
    *(
        op("DFT", random(2, 5, 3, 2), length, 1, inverse=1, onesided=1, opset=20, oracle=ONNX)
        for length in (None, 5, 9, 12)
    ),
    *map(long_dft, (521, 1030, 48000)),
    op("STFT", random(2, 50, 1), 7, random(16)),
    op("STFT", random(1, 30, 2), 3, None, 10, onesided=0),
    op("MelWeightMatrix", 20, 64, 16000, np.float32(20), np.float32(7600), fed=()),
]
