"""Quantized operators. Products sum integers; the others compute on the real values, fused."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends.onnx.operators.elementwise import leaky_relu
from clarinet.frontends.onnx.operators.normalization import softmax, softmax_of_flattened
from clarinet.frontends.onnx.operators.products import transposed_if
from clarinet.frontends.onnx.operators.quantized import (
    dequantize_linear,
    dynamic_quantize_linear,
    matmul_integer,
    qlinear_conv,
    quantize_linear,
)
from clarinet.frontends.onnx.operators.recurrent import lstm
from clarinet.frontends.onnx.operators.reductions import global_average_pool
from clarinet.frontends.onnx.operators.windows import average_pool
from clarinet.frontends.onnx.parameters import AttributesOf, Integers, Matrix, Rank3, Vector
from clarinet.frontends.onnx.registry import Operator, operator
from clarinet.ir.halves import narrowed
from clarinet.ir.tensor import Tensor, as_tensor
from clarinet.ir.types import FLOAT32
from clarinet.nn.quantization import stored_steps
from clarinet.symbolic import maximum

operator("com.microsoft.QuantizeLinear")(quantize_linear)
operator("com.microsoft.DequantizeLinear")(dequantize_linear)


def _real(*operands: Tensor | None) -> list[Tensor]:
    """The real values of operands that each come as integers, a scale and maybe a zero point."""
    if len(operands) % 3:
        raise ModelError("each quantized input needs a scale and a place for its zero point")
    values = []
    for start in range(0, len(operands), 3):
        integers, scale, zero_point = operands[start : start + 3]
        if integers is None or scale is None:
            raise ModelError("a quantized input or its scale is missing")
        values.append(dequantize_linear(integers, scale, zero_point))
    return values


def _on_real_values(
    inner: Operator, arity: int, /, *inputs: Tensor | None, **attributes: Any
) -> Tensor:
    """After `arity` quantized operands come the result's scale and maybe its zero point."""
    (result,) = inner(_real(*inputs[: 3 * arity]), attributes, 1)
    return _quantized_result(result, inputs, arity)


def _quantized_result(result: Tensor, inputs: Sequence[Tensor | None], arity: int) -> Tensor:
    scale, zero_point = [*inputs[3 * arity :], None, None][:2]
    if scale is None or (first := inputs[0]) is None:
        raise ModelError("its input or the scale of its result is missing")
    zero = as_tensor(0, first.dtype) if zero_point is None else zero_point
    return quantize_linear(result, scale, zero)


def _in_either_layout(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    inner = Operator(function)

    def call(x: Tensor, /, *inputs: Tensor, channels_last: int = 0, **options: Any) -> Tensor:
        (result,) = inner([nn.moveaxis(x, -1, 1) if channels_last else x, *inputs], options, 1)
        return nn.moveaxis(result, 1, -1) if channels_last else result

    return call


def _softmax(x: Tensor, *, opset: int, axis: int = -1) -> Tensor:
    return (softmax if opset >= 13 else softmax_of_flattened)(x, axis=axis)


_ON_REAL_VALUES: dict[str, tuple[Callable[..., Tensor], int]] = {
    "QLinearAdd": (nn.add, 2),
    "QLinearMul": (nn.multiply, 2),
    "QLinearSigmoid": (nn.sigmoid, 1),
    "QLinearLeakyRelu": (leaky_relu, 1),
    "QLinearSoftmax": (_softmax, 1),
    "QLinearAveragePool": (_in_either_layout(average_pool), 1),
    "QLinearGlobalAveragePool": (_in_either_layout(global_average_pool), 1),
}
for _name, (_function, _arity) in _ON_REAL_VALUES.items():
    operator(f"com.microsoft.{_name}")(partial(_on_real_values, Operator(_function), _arity))
operator("com.microsoft.QLinearConv")(_in_either_layout(qlinear_conv))


@operator("com.microsoft.QLinearWhere")
def qlinear_where(condition: Tensor, *inputs: Tensor | None) -> Tensor:
    if len(inputs) < 6:
        raise ModelError("it needs two quantized inputs to choose from")
    return _quantized_result(nn.where(condition, *_real(*inputs[:6])), inputs, 2)


@operator("com.microsoft.QLinearConcat")
def qlinear_concat(scale: Tensor, zero_point: Tensor, *inputs: Tensor | None, axis: int) -> Tensor:
    return nn.concatenate([quantize_linear(x, scale, zero_point) for x in _real(*inputs)], axis)


@operator("com.microsoft.QGemm")
def qgemm(
    a: Integers,
    a_scale: Tensor,
    a_zero_point: Tensor,
    b: Integers,
    b_scale: Tensor,
    b_zero_point: Tensor,
    c: Tensor | None = None,
    scale: Tensor | None = None,
    zero_point: Tensor | None = None,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    a, b = transposed_if(transA, a), transposed_if(transB, b)
    sums = matmul_integer(a, b, a_zero_point, b_zero_point)
    sums, factor = sums if c is None else sums + c, alpha * a_scale * b_scale
    if scale is None or zero_point is None:
        return sums * factor
    return stored_steps(sums * (factor / scale), zero_point)


@operator("com.microsoft.MatMulIntegerToFloat")
def matmul_integer_to_float(
    a: Integers,
    b: Integers,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero_point: Tensor | None = None,
    b_zero_point: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    # The optimiser may swap the scales, so a vector in either place runs along the columns.
    factor = a_scale.astype(FLOAT32) * b_scale
    result = matmul_integer(a, b, a_zero_point, b_zero_point) * factor
    return narrowed(result if bias is None else result + bias, a_scale.dtype)


@operator("com.microsoft.DynamicQuantizeMatMul")
def dynamic_quantize_matmul(
    a: Tensor,
    b: Integers,
    b_scale: Tensor,
    b_zero_point: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    integers, scale, zero_point = dynamic_quantize_linear(a)
    return matmul_integer_to_float(integers, b, scale, b_scale, zero_point, b_zero_point, bias)


@operator("com.microsoft.DynamicQuantizeLSTM")
def dynamic_quantize_lstm(
    x: Rank3,
    weights: Rank3,
    recurrent: Rank3,
    biases: Matrix | None,
    lengths: Vector | None,
    hidden: Rank3 | None,
    memory: Rank3 | None,
    peepholes: Matrix | None,
    weight_scale: Tensor,
    weight_zero: Tensor,
    recurrent_scale: Tensor,
    recurrent_zero: Tensor,
    **options: Annotated[Any, AttributesOf(lstm)],
) -> list[Tensor]:
    """The inputs are LSTM's, with the weights transposed, and then their scales and zero points."""

    def real(integers: Tensor, *parameters: Tensor) -> Tensor:
        count = integers.extents[0]
        scale, zero = (p.reshape(count, p.numel // maximum(count, 1), 1) for p in parameters)
        return (integers.transpose(0, 2, 1).astype(FLOAT32) - zero) * scale

    def rounded(values: Tensor) -> Tensor:
        return dequantize_linear(*dynamic_quantize_linear(values))

    weights = real(weights, weight_scale, weight_zero)
    recurrent = real(recurrent, recurrent_scale, recurrent_zero)
    usual = biases, lengths, hidden, memory, peepholes
    return lstm(x, weights, recurrent, *usual, before_product=rounded, **options)
