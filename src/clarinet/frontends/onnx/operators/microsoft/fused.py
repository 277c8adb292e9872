"""Fused operators, taken apart again: the passes fuse them anew."""

import math
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.onnx.operators import elementwise, retired
from clarinet.frontends.onnx.operators.products import gemm, scale_and_add, transposed_if
from clarinet.frontends.onnx.operators.windows import conv, max_pool
from clarinet.frontends.onnx.parameters import AttributesOf
from clarinet.frontends.onnx.registry import operator
from clarinet.ir.tensor import Tensor
from clarinet.symbolic import maximum

# Each with the names of its parameters, in the order in which FusedConv lists them.
_ACTIVATIONS: dict[str, tuple[Callable[..., Tensor], tuple[str, ...]]] = {
    "": (elementwise.identity, ()),
    "Clip": (elementwise.clip, ("min", "max")),
    "Elu": (nn.elu, ("alpha",)),
    "HardSigmoid": (elementwise.hard_sigmoid, ("alpha", "beta")),
    "HardSwish": (nn.hard_swish, ()),
    "LeakyRelu": (elementwise.leaky_relu, ("alpha",)),
    "ParametricSoftplus": (retired.parametric_softplus, ("alpha", "beta")),
    "Relu": (nn.relu, ()),
    "ScaledTanh": (retired.scaled_tanh, ("alpha", "beta")),
    "Selu": (elementwise.selu, ("alpha", "gamma")),
    "Sigmoid": (nn.sigmoid, ()),
    "Softplus": (nn.softplus, ()),
    "Softsign": (elementwise.softsign, ()),
    "Tanh": (nn.tanh, ()),
    "ThresholdedRelu": (elementwise.thresholded_relu, ("alpha",)),
}
_WITHOUT_DEFAULTS = "ParametricSoftplus", "ScaledTanh"


def _activated(x: Tensor, name: str, *listed: float, **named: float | None) -> Tensor:
    if name not in _ACTIVATIONS:
        raise UnsupportedError(f"the activation {name!r} is not supported")
    function, parameters = _ACTIVATIONS[name]
    given = named | dict(zip(parameters, listed, strict=False))
    arguments = {key: given[key] for key in parameters if given.get(key) is not None}
    if name in _WITHOUT_DEFAULTS and len(arguments) < len(parameters):
        raise ModelError(f"the activation {name!r} needs {' and '.join(parameters)}")
    return function(x, **arguments)


@operator("com.microsoft.FusedConv")
def fused_conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    *,
    activation: str = "",
    activation_params: Sequence[float] = (),
    **options: Annotated[Any, AttributesOf(conv)],
) -> Tensor:
    sums = conv(x, weight, bias, **options)
    return _activated(sums if residual is None else sums + residual, activation, *activation_params)


@operator("com.microsoft.FusedGemm")
def fused_gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    activation: str = "",
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    activation_gamma: float | None = None,
    **options: Annotated[Any, AttributesOf(gemm)],
) -> Tensor:
    parameters = {"alpha": activation_alpha, "beta": activation_beta, "gamma": activation_gamma}
    return _activated(gemm(a, b, c, **options), activation, **parameters)


@operator("com.microsoft.FusedMatMul")
def fused_matmul(
    a: Tensor,
    b: Tensor,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Tensor:
    a = nn.moveaxis(a, 0, -2) if transBatchA else a
    b = nn.moveaxis(b, 0, -2) if transBatchB else b
    product = nn.matmul(transposed_if(transA, a), transposed_if(transB, b))
    return scale_and_add(product, None, alpha, 0)


@operator("com.microsoft.NhwcConv")
def nhwc_conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    **options: Annotated[Any, AttributesOf(conv)],
) -> Tensor:
    sums = conv(nn.moveaxis(x, -1, 1), nn.moveaxis(weight, -1, 1), bias, **options)
    return nn.moveaxis(sums, 1, -1)


@operator("com.microsoft.NhwcMaxPool")
def nhwc_max_pool(x: Tensor, **options: Annotated[Any, AttributesOf(max_pool)]) -> Tensor:
    (pooled,) = max_pool(nn.moveaxis(x, -1, 1), outputs=1, **options)
    return nn.moveaxis(pooled, 1, -1)


@operator("com.microsoft.Gelu")
@operator("com.microsoft.BiasGelu")
def bias_gelu(x: Tensor, bias: Tensor | None = None) -> Tensor:
    return nn.gelu(x if bias is None else x + bias)


@operator("com.microsoft.FastGelu")
def fast_gelu(x: Tensor, bias: Tensor | None = None) -> Tensor:
    return nn.gelu(x if bias is None else x + bias, approximate=True)


@operator("com.microsoft.QuickGelu")
def quick_gelu(x: Tensor, *, alpha: float = 1.702) -> Tensor:
    return elementwise.swish(x, alpha=alpha)


@operator("com.microsoft.BiasSplitGelu")
def bias_split_gelu(x: Tensor, bias: Tensor) -> Tensor:
    value, gate = nn.split(x + bias, 2, -1)
    return value * nn.gelu(gate)


@operator("com.microsoft.BiasAdd")
def bias_add(x: Tensor, bias: Tensor, skip: Tensor) -> Tensor:
    return x + bias + skip


@operator("com.microsoft.BiasSoftmax")
def bias_softmax(x: Tensor, bias: Tensor, *, is_inner_broadcast: int, axis: int = 1) -> Tensor:
    """A row of the bias serves either a run of neighbouring rows or one row of each such run."""
    length = math.prod(x.extents[axis:])
    if not x.numel:
        return x
    biases, runs = bias.reshape(bias.numel // length, length), x.numel // maximum(bias.numel, 1)
    if is_inner_broadcast:
        sums = x.reshape(biases.extents[0], runs, length) + biases[:, None]
    else:
        sums = x.reshape(runs, *biases.extents) + biases
    return nn.softmax(sums).reshape(x.extents)
