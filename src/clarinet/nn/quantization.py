"""Between real numbers and the integers that stand for them."""

import numpy as np
from numpy.typing import DTypeLike

from clarinet.errors import ModelError
from clarinet.ir.tensor import Tensor, TensorLike, annotate, as_tensor, dequantized
from clarinet.ir.types import FLOAT32, Quantization
from clarinet.nn.elementwise import round


def quantize(x: TensorLike, quantization: Quantization, dtype: DTypeLike = "int8") -> Tensor:
    """``round(x / scale) + zero_point``, halves to even, saturated to `dtype`."""
    x = as_tensor(x)
    if np.dtype(dtype).kind not in "iu":
        raise ModelError(f"a quantized tensor holds integers, not {np.dtype(dtype)}")
    real = dequantize(x) if x.quantization else x.astype(FLOAT32)
    scale, zero_point = quantization.parameters(x.ndim)
    return annotate((round(real / scale) + zero_point).astype(dtype), quantization)


def dequantize(x: TensorLike, quantization: Quantization | None = None) -> Tensor:
    """``(x - zero_point) * scale`` in float32, by the tensor's own quantization or the given."""
    x = as_tensor(x)
    quantization = quantization or x.quantization
    if quantization is None:
        raise ModelError(f"{x} is not quantized; pass the quantization that it has")
    return dequantized(annotate(x, quantization))
