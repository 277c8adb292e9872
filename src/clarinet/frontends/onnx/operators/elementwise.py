"""Arithmetic, logic, casts and activations."""

import math
import weakref
from collections.abc import Callable
from functools import partial, reduce
from typing import Literal

from onnx import TensorProto

from clarinet import nn
from clarinet.errors import UnsupportedError
from clarinet.frontends.onnx import bfloat16
from clarinet.frontends.onnx.operators import integers
from clarinet.frontends.onnx.registry import operator
from clarinet.frontends.onnx.tensors import bits_of, dtype_of
from clarinet.frontends.tracing import numbers
from clarinet.ir.halves import narrowed
from clarinet.ir.shapes import broadcast_shapes
from clarinet.ir.tensor import Tensor, elementwise
from clarinet.ir.types import FLOAT16, DType

_cast_to_half: weakref.WeakSet[Tensor] = weakref.WeakSet()

_LAYERS: dict[str, Callable[..., Tensor]] = {
    "Abs": nn.abs,
    "Add": nn.add,
    "And": nn.logical_and,
    "Ceil": nn.ceil,
    "Cos": nn.cos,
    "Elu": nn.elu,
    "Equal": nn.equal,
    "Erf": nn.erf,
    "Exp": nn.exp,
    "Floor": nn.floor,
    "Greater": nn.greater,
    "GreaterOrEqual": nn.greater_equal,
    "HardSwish": nn.hard_swish,
    "Less": nn.less,
    "LessOrEqual": nn.less_equal,
    "Log": nn.log,
    "Mish": nn.mish,
    "Mul": nn.multiply,
    "Neg": nn.negative,
    "Not": nn.logical_not,
    "Or": nn.logical_or,
    "Relu": nn.relu,
    "Round": nn.round,
    "Sigmoid": nn.sigmoid,
    "Sign": nn.sign,
    "Sin": nn.sin,
    "Softplus": nn.softplus,
    "Sqrt": nn.sqrt,
    "Sub": nn.subtract,
    "Tanh": nn.tanh,
    "Where": nn.where,
    "Xor": nn.logical_xor,
}
for _name, _layer in _LAYERS.items():
    operator(_name)(_layer)


def _function(name: str, x: Tensor) -> Tensor:
    return elementwise(name, x)


for _name in (
    *("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh"),
    *("Cosh", "Expm1", "Log1p", "Sinh", "Tan"),
):
    operator(_name)(partial(_function, _name.lower()))


def identity(x: Tensor) -> Tensor:
    return x


@operator("Identity")
def pass_on(value: object = None) -> list[object]:
    """It takes sequences and optionals too."""
    return [value]


@operator("Dropout")
def dropout_with_numeric_mask(x: Tensor, *, ratio: float = 0.5) -> tuple[Tensor, Tensor]:
    return x, nn.broadcast_to(True, x.extents).astype(x.dtype)


@operator("Dropout", since=10)
def dropout(
    x: Tensor,
    ratio: Tensor | float | None = None,
    training_mode: Tensor | None = None,
    *,
    seed: int = 0,
) -> tuple[Tensor, Tensor]:
    if any(numbers(training_mode)) and numbers(ratio) != [0]:
        raise UnsupportedError("dropout in training mode is not supported")
    return x, nn.broadcast_to(True, x.extents)


@operator("Cast")
def cast(x: Tensor, *, to: int, saturate: int = 1, round_mode: str = "up") -> Tensor:
    if to == TensorProto.BFLOAT16:
        return bfloat16.rounded(x)
    return _converted(x, dtype_of(to))  # The options only concern 8-bit floats.


@operator("CastLike")
def cast_like(x: Tensor, like: Tensor, *, saturate: int = 1, round_mode: str = "up") -> Tensor:
    if bits_of(like) < 8:
        raise UnsupportedError(f"casting to integers of {bits_of(like)} bits is not supported")
    return bfloat16.rounded(x) if bfloat16.is_marked(like) else _converted(x, like.dtype)


def _converted(x: Tensor, dtype: DType) -> Tensor:
    if bfloat16.is_marked(x):
        x = bfloat16.as_float32(x)
    elif bits_of(x) < 8:  # It may have the type already, but the result must not count as narrow.
        x = x + 0
    if dtype != FLOAT16 or x.dtype == FLOAT16:
        return _strictly(x).astype(dtype)
    _cast_to_half.add(half := narrowed(x, dtype))
    return half


def _strictly(x: Tensor) -> Tensor:
    """As in ONNX Runtime, arithmetic may read a cast's result wide, but casts and tests may not."""
    return x.node.inputs[0].astype(FLOAT16) if x.node and x in _cast_to_half else x


@operator("Div")
def div(a: Tensor, b: Tensor) -> Tensor:
    return elementwise("divide", a, b)


@operator("Mod")
def mod(a: Tensor, b: Tensor, *, fmod: int = 0) -> Tensor:
    if fmod:
        return elementwise("fmod", a, b)
    rest = nn.remainder(a, b)
    if rest.dtype.kind != "f":
        return rest
    return nn.where(b < 0, -abs(rest), abs(rest))  # A zero has the divisor's sign too.


@operator("Reciprocal")
def reciprocal(x: Tensor) -> Tensor:
    return 1 / x


@operator("IsNaN")
def is_nan(x: Tensor) -> Tensor:
    return nn.not_equal(x, x)


@operator("IsInf")
def is_inf(x: Tensor, *, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    x = _strictly(x)
    is_negative, is_positive = nn.equal(x, -math.inf), nn.equal(x, math.inf)
    return (is_negative & bool(detect_negative)) | (is_positive & bool(detect_positive))


@operator("Sum")
def sum_(first: Tensor, *others: Tensor) -> Tensor:
    return reduce(nn.add, others, first)


@operator("Mean")
def mean(first: Tensor, *others: Tensor) -> Tensor:
    if all(x.dtype.kind in "iu" for x in (first, *others)):
        shape = broadcast_shapes(first.extents, *(x.extents for x in others))
        stacked = nn.stack([nn.broadcast_to(x, shape) for x in (first, *others)])
        return integers.mean(stacked, [0])[0]
    return sum_(first, *others) / (1 + len(others))


@operator("Max")
def max_(first: Tensor, *others: Tensor) -> Tensor:
    return reduce(nn.maximum, others, first)


@operator("Min")
def min_(first: Tensor, *others: Tensor) -> Tensor:
    return reduce(nn.minimum, others, first)


@operator("Clip")
def clip(x: Tensor, min: Tensor | float | None = None, max: Tensor | float | None = None) -> Tensor:
    return nn.clip(x, min, max)


@operator("LeakyRelu")
def leaky_relu(x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return nn.leaky_relu(x, alpha)


@operator("PRelu")
def prelu(x: Tensor, slope: Tensor) -> Tensor:
    return nn.leaky_relu(x, slope)


@operator("ThresholdedRelu")
def thresholded_relu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return nn.where(x > alpha, x, 0)


@operator("Selu")
def selu(
    x: Tensor, *, alpha: float = 1.6732632423543772, gamma: float = 1.0507009873554805
) -> Tensor:
    return gamma * nn.elu(x, alpha)


@operator("Celu")
def celu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return nn.relu(x) + nn.minimum(alpha * elementwise("expm1", x / alpha), 0)


@operator("HardSigmoid")
def hard_sigmoid(x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return nn.hard_sigmoid(x, alpha, beta)


@operator("Softsign")
def softsign(x: Tensor) -> Tensor:
    return x / (1 + abs(x))


@operator("Swish")
def swish(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return x * nn.sigmoid(alpha * x)


@operator("Gelu")
def gelu(x: Tensor, *, approximate: Literal["none", "tanh"] = "none") -> Tensor:
    return nn.gelu(x, approximate=approximate == "tanh")
