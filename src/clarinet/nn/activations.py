"""Activation functions. Fusion appends each to the kernel that produces its input."""

import math

from clarinet.ir.tensor import Tensor, TensorLike, elementwise
from clarinet.nn.arguments import as_float
from clarinet.nn.elementwise import clip, erf, exp, less, maximum, multiply, where


def relu(x: TensorLike) -> Tensor:
    """``maximum(x, 0)``."""
    return maximum(x, 0)


def relu6(x: TensorLike) -> Tensor:
    """``clip(x, 0, 6)``."""
    return clip(x, 0, 6)


def leaky_relu(x: TensorLike, slope: TensorLike = 0.01) -> Tensor:
    """``slope * x`` below zero and `x` elsewhere. With a tensor of slopes, this is PReLU."""
    return where(less(x, 0), multiply(x, slope), x)


def elu(x: TensorLike, alpha: float = 1.0) -> Tensor:
    """``alpha * (exp(x) - 1)`` below zero and `x` elsewhere."""
    x = as_float(x)
    return where(x < 0, alpha * elementwise("expm1", x), x)


def sigmoid(x: TensorLike) -> Tensor:
    """``1 / (1 + exp(-x))``."""
    return elementwise("sigmoid", x, floating=True)


def tanh(x: TensorLike) -> Tensor:
    """The hyperbolic tangent."""
    return elementwise("tanh", x, floating=True)


def hard_sigmoid(x: TensorLike, alpha: float = 1 / 6, beta: float = 0.5) -> Tensor:
    """``clip(alpha * x + beta, 0, 1)``."""
    return clip(as_float(x) * alpha + beta, 0, 1)


def hard_swish(x: TensorLike) -> Tensor:
    """``x * hard_sigmoid(x)``."""
    return hard_sigmoid(x) * x


def silu(x: TensorLike) -> Tensor:
    """``x * sigmoid(x)``, also known as swish."""
    return sigmoid(x) * x


def softplus(x: TensorLike) -> Tensor:
    """``log(1 + exp(x))``, without overflow."""
    x = as_float(x)
    return relu(x) + elementwise("log1p", exp(-abs(x)))


def mish(x: TensorLike) -> Tensor:
    """``x * tanh(softplus(x))``."""
    return tanh(softplus(x)) * x


def gelu(x: TensorLike, *, approximate: bool = False) -> Tensor:
    """The Gaussian error linear unit, exact or by its approximation with tanh."""
    x = as_float(x)
    if approximate:
        return 0.5 * x * (1 + tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return 0.5 * x * (1 + erf(x * math.sqrt(0.5)))
