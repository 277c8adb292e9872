"""Cases for the rows that work element by element."""

import math
import operator
from dataclasses import replace

import numpy as np

from clarinet import Quantization
from support.layer_cases.oracles import round_away, sigmoid
from support.layer_cases.table import ANY, BOTH, NUMBERS, Q8, Data, F, case

REALS = (*F, *Q8, "qint16")
A, B = 1.5, -0.75


def unary(*rows, definition, types=REALS, positive=False):
    @case(*rows, types=types)
    def _(make):
        x = make(3, 11, positive=positive)
        return {"x": x, "a": A, "b": B}, definition(x.real)


unary("Abs", "Activation Abs", definition=np.abs)
unary("Activation Sigmoid", definition=sigmoid)
unary("Activation TanH", definition=lambda x: A * np.tanh(B * x))
unary("Activation Linear", definition=lambda x: A * x + B)
unary("Activation ReLu", definition=lambda x: np.maximum(x, 0))
unary("Activation BoundedReLu", "CLActivationLayer", definition=lambda x: x.clip(B, A))
unary("Activation SoftReLu", definition=lambda x: np.log(1 + np.exp(x)))
unary("Activation LeakyReLu", definition=lambda x: np.where(x > 0, x, A * x))
unary("Activation Sqrt", "Sqrt", definition=np.sqrt, positive=True)
unary("Activation Square", definition=np.square)
unary("Activation Elu", definition=lambda x: np.where(x > 0, x, A * (np.exp(x) - 1)))
unary("Activation HardSwish", definition=lambda x: x * (x + 3).clip(0, 6) / 6)
unary("Activation Gelu", definition=lambda x: x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2)
unary("Exp", definition=np.exp, types=F)
unary("FloorFloat", "CLFloor", definition=np.floor, types=(*F, "qint8"))
unary("Log", definition=np.log, types=F, positive=True)
unary("LogicalNot", definition=np.logical_not, types=["bool"])
unary("Neg", definition=np.negative, types=(*F, "quint8"))
unary("Rsqrt", definition=lambda x: x**-0.5, types=F, positive=True)
unary("Sin", definition=np.sin, types=F)


def binary(row, definition, types=NUMBERS, positive=""):
    @case(row, types=types)
    def _(make):
        x, y = make(2, 1, 9, positive="x" in positive), make(3, 9, positive="y" in positive)
        result = definition(x.real, y.real)
        return {"x": x, "y": y}, x.like(result) if result.dtype == np.int64 else result


binary("Addition", operator.add)
binary("Division", operator.truediv, F, positive="y")
binary("ElementwiseBinary Power", operator.pow, F, positive="x")
binary("ElementwiseBinary SqDiff", lambda x, y: (x - y) ** 2, F)
binary("FloorDiv", operator.floordiv, (*F, "int32"), positive="y")
binary("LogicalAnd", operator.and_, ["bool"])
binary("LogicalOr", operator.or_, ["bool"])
binary("Maximum", np.maximum)
binary("Minimum", np.minimum)
binary("Prelu", lambda x, y: np.where(x > 0, x, x * y), (*F, *Q8))
binary("Subtraction", operator.sub)


@case("Multiplication", types=NUMBERS)
def multiplication(make):
    x, y = make(2, 1, 9), make(3, 9)
    if make.kind != "int32":
        return {"x": x, "y": y}, x.real * y.real
    x = Data(x.stored * 123456789)
    return {"x": x, "y": y}, x.like(x.real * y.real)  # Wraps.


def saturating(row, definition):
    @case(row, types=["int32"])
    def _(make):
        x, y = (Data(make(4, 9).stored * 230_000_000) for _ in range(2))
        return {"x": x, "y": y}, x.like(definition(x.real, y.real).clip(-(2**31), 2**31 - 1))


saturating("Addition saturating int32", operator.add)
saturating("Subtraction saturating int32", operator.sub)


def comparison(row, definition):
    @case(row, types=ANY)
    def _(make):
        x, y = make(3, 9), make(9)
        x.stored[0] = y.stored
        if make.is_quantized:  # Two scales, on which the first row is still equal.
            zero = y.quantization.zero_point[0]
            x.stored[0] = (y.stored.astype(int) - zero) // 2 + zero
            x = replace(x, quantization=Quantization(2 * y.quantization.scale[0], zero))
        return {"x": x, "y": y}, definition(x.real, y.real)


comparison("Comparison Equal", operator.eq)
comparison("Comparison NotEqual", operator.ne)
comparison("Comparison Greater, Greater", operator.gt)
comparison("Comparison GreaterOrEqual", operator.ge)
comparison("Comparison Less", operator.lt)
comparison("Comparison LessOrEqual", operator.le)


@case(
    "Cast",
    types=(*F, *Q8, "int32", "int64"),
    dtype=(*F, "uint8", "int8", "int32", "int64"),
)
def cast(make, dtype):
    x = make(3, 9)
    if make.is_quantized:
        x = replace(x, quantization=Quantization(2.25, x.quantization.zero_point))
    else:
        far = {"float16": 6e4, "int32": 2**31 - 1}.get(make.kind, 2**40)
        x.stored[0, :4] = far, -far, 300, -300
    limits = np.finfo(dtype) if dtype in F else np.iinfo(dtype)
    return {"x": x}, Data(x.real.clip(int(limits.min), int(limits.max)).astype(dtype))


@case("ConvertFp16ToFp32", types=["float16"])
def widen(make):
    x = make(3, 9)
    return {"x": x}, x.stored.astype(np.float32)


@case("ConvertFp32ToFp16", types=["float32"])
def narrow(make):
    x = Data(make(3, 9).stored * 30000)
    return {"x": x}, x.real.clip(-65504, 65504).astype(np.float16)


@case("Dequantize", types=(*Q8, "qint8/channel", "qint16"), dtype=F, run_time=[True])
def dequantize(make, dtype):
    x = make.weights(3, 9)
    return {"x": x}, x.real.astype(dtype)


@case("Quantize", types=(*F, *Q8), dtype=("uint8", "int8", "uint16", "int16"))
def quantize(make, dtype):
    """Half of the values are ties, and for 8 bits many saturate."""
    x, scale, offset = make(4, 19), 2**-6, 5
    if make.is_quantized:
        x = replace(x, quantization=Quantization(1.5 * scale, x.quantization.zero_point))
    else:
        x = Data(np.rint(x.stored * 128) / 128)
    stored = (round_away(x.real / scale) + offset).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    expected = Data(stored.astype(dtype), Quantization(scale, offset))
    return {"x": x, "scale": scale, "offset": offset}, expected


@case("CLQuantizationLayer", types=["float32"])
def quantization_layer(make):
    x = make(3, 2, 3, 5)
    x.stored[1] = 0.3
    items = []
    for item in x.real:
        low, high = (item.min(), item.max()) if np.ptp(item) else (0, 1)
        items.append(np.minimum(255, 256 * (item - low) / (high - low)))
    return {"x": x}, np.array(items).astype(np.uint8)


@case("CLDequantizationLayer", types=["float32"])
def dequantization_layer(make):
    x = Data(make(3, 2, 3, 5, kind="quint8").stored)
    low, high = Data(-make(3, 1, 1, 1, positive=True).stored), make(3, 1, 1, 1, positive=True)
    return {"x": x, "low": low, "high": high}, x.real * (high.real - low.real) / 255 + low.real


CLAMPS = [{"low": None, "high": None}, {"low": 20, "high": 200}]


def output_stage(make, low, high, definition):
    x = Data(make.generator.integers(-3000, 6000, (8, 19)).astype(np.int32))
    bias = replace(make.weights(19), stored=make(19).stored * 50)
    results = np.vectorize(definition)((x.real + bias.real).astype(object))
    return {"x": x, "bias": bias}, results.clip(low or 0, high or 255).astype(np.uint8)


@case("CLGEMMLowpQuantizeDownInt32ToUint8Scale", types=["int32"], settings=CLAMPS, run_time=BOTH)
def scale_down(make, low, high):
    arguments, expected = output_stage(make, low, high, lambda x: (x - 70) * 3 // 2**5)
    return arguments | {"offset": -70, "multiplier": 3, "shift": 5}, expected


@case(
    "CLGEMMLowpQuantizeDownInt32ToUint8ScaleByFixedPoint",
    types=["int32"],
    settings=CLAMPS,
    multiplier=(1518500250, 2**30),
    shift=(4, 0),
)
def scale_down_by_fixed_point(make, low, high, multiplier, shift):
    def gemmlowp(x):
        product = x * multiplier
        nudged = product + (2**30 if product >= 0 else 1 - 2**30)
        doubled_high = abs(nudged) // 2**31 * (1 if nudged >= 0 else -1)
        return int(round_away(doubled_high / 2**shift)) + 90

    arguments, expected = output_stage(make, low, high, gemmlowp)
    return arguments | {"offset": 90}, expected
