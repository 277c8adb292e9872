"""Activations, arithmetic, comparisons and conversions."""

from collections.abc import Callable
from functools import partial

import numpy as np

from clarinet import nn
from clarinet.frontends.armnn.registry import operator
from clarinet.frontends.armnn.tensors import Declared
from clarinet.ir.tensor import Tensor, elementwise, raw
from clarinet.ir.types import INT32
from clarinet.nn.arguments import as_float

_LOWEST, _HIGHEST = np.iinfo(INT32).min, np.iinfo(INT32).max

_ACTIVATIONS: dict[str, Callable[[Tensor, float, float], Tensor]] = {
    "Abs": lambda x, a, b: nn.abs(x),
    "BoundedReLu": lambda x, a, b: nn.clip(x, b, a),
    "Elu": lambda x, a, b: nn.elu(x, a),
    "Gelu": lambda x, a, b: nn.gelu(x),
    "HardSwish": lambda x, a, b: nn.hard_swish(x),
    "LeakyReLu": lambda x, a, b: nn.leaky_relu(x, a),
    "Linear": lambda x, a, b: a * x + b,
    "ReLu": lambda x, a, b: nn.relu(x),
    "Sigmoid": lambda x, a, b: nn.sigmoid(x),
    "SoftReLu": lambda x, a, b: nn.softplus(x),
    "Sqrt": lambda x, a, b: nn.sqrt(x),
    "Square": lambda x, a, b: x * x,
    "TanH": lambda x, a, b: a * nn.tanh(b * x),
}


@operator("Activation")
def activation(x: Tensor, *, function: str, a: float, b: float) -> Tensor:
    return _ACTIVATIONS[function](as_float(x), a, b)


def _add(x: Tensor, y: Tensor) -> Tensor:
    """int32 saturates. Bounding `y` first needs no int64, which some GPUs lack."""
    if x.dtype == y.dtype == INT32:
        y = nn.clip(y, _LOWEST - nn.minimum(x, 0), _HIGHEST - nn.maximum(x, 0))
    return x + y


def _subtract(x: Tensor, y: Tensor) -> Tensor:
    if x.dtype == y.dtype == INT32:
        y = nn.clip(y, nn.maximum(x, -1) - _HIGHEST, nn.minimum(x, -1) - _LOWEST)
    return x - y


_UNARY: dict[str, Callable[[Tensor], Tensor]] = {
    "Abs": nn.abs,
    "Ceil": nn.ceil,
    "Exp": nn.exp,
    "Floor": nn.floor,
    "Log": nn.log,
    "LogicalNot": nn.logical_not,
    "Neg": nn.negative,
    "Rsqrt": nn.rsqrt,
    "Sin": nn.sin,
    "Sqrt": nn.sqrt,
}
_BINARY: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "Add": _add,
    "Div": partial(elementwise, "divide"),  # Plain integers give a truncated quotient.
    "Equal": nn.equal,
    "FloorDiv": nn.floor_divide,
    "Greater": nn.greater,
    "GreaterOrEqual": nn.greater_equal,
    "Less": nn.less,
    "LessOrEqual": nn.less_equal,
    "LogicalAnd": nn.logical_and,
    "LogicalOr": nn.logical_or,
    "Maximum": nn.maximum,
    "Minimum": nn.minimum,
    "Mul": nn.multiply,
    "NotEqual": nn.not_equal,
    "Power": nn.power,
    "Prelu": nn.leaky_relu,
    "SqDiff": lambda x, y: (x - y) ** 2,
    "Sub": _subtract,
}


@operator("ElementwiseUnary")
def unary(x: Tensor, *, operation: str) -> Tensor:
    return _UNARY[operation](x)


@operator("Comparison", "ElementwiseBinary", "LogicalBinary")
def binary(x: Tensor, y: Tensor, *, operation: str) -> Tensor:
    return _BINARY[operation](x, y)


# These have layers of their own.
for _kind in ("Abs", "Floor", "Rsqrt"):
    operator(_kind)(partial(unary, operation=_kind))
for _kind in ("Equal", "Greater", "Maximum", "Minimum", "Prelu"):
    operator(_kind)(partial(binary, operation=_kind))
for _kind in ("Addition", "Division", "Multiplication", "Subtraction"):
    operator(_kind)(partial(binary, operation=_kind[:3]))


@operator("Quantize")
def quantize(x: Tensor) -> Tensor:
    """Storing a result as declared is all that it does."""
    return x


@operator("Dequantize")
def dequantize(x: Tensor) -> Tensor:
    return as_float(x)


@operator("Cast", copies=True)
def cast(x: Tensor, *, out: Declared | None) -> Tensor:
    """Of the stored numbers."""
    return nn.cast(raw(x), out.dtype if out else "float32", saturate=True)
