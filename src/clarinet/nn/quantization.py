"""Between real numbers and the integers that stand for them."""

import numpy as np
from numpy.typing import DTypeLike

from clarinet.errors import ModelError
from clarinet.ir.tensor import Tensor, TensorLike, annotate, as_tensor
from clarinet.ir.types import FLOAT32, INT32, Array, Quantization, normalize_axis, with_extent
from clarinet.nn.elementwise import round


def quantize(x: TensorLike, quantization: Quantization, dtype: DTypeLike = "int8") -> Tensor:
    """``round(x / scale) + zero_point``, halves to even, saturated to `dtype`."""
    x = as_tensor(x)
    if np.dtype(dtype).kind not in "iu":
        raise ModelError(f"a quantized tensor holds integers, not {np.dtype(dtype)}")
    real = dequantize(x) if x.quantization else x.astype(FLOAT32)
    scale, zero_point = _parameters(quantization, x)
    return annotate((round(real / scale) + zero_point).astype(dtype), quantization)


def dequantize(x: TensorLike, quantization: Quantization | None = None) -> Tensor:
    """``(x - zero_point) * scale`` in float32, by the tensor's own quantization or the given."""
    x = as_tensor(x)
    quantization = quantization or x.quantization
    if quantization is None:
        raise ModelError(f"{x} is not quantized; pass the quantization that it has")
    scale, zero_point = _parameters(quantization, x)
    return (x.astype(INT32) - zero_point).astype(FLOAT32) * scale


def _parameters(quantization: Quantization, x: Tensor) -> tuple[Array, Array]:
    """The scale and the zero point, shaped to broadcast against `x`."""
    shape: tuple[int, ...] = ()
    if quantization.axis is not None:
        axis = normalize_axis(quantization.axis, x.ndim)
        shape = with_extent((1,) * x.ndim, axis, len(quantization.scale))
    return np.reshape(quantization.scale, shape), np.reshape(quantization.zero_point, shape)
