"""Pow, which for integers has to be exact."""

from clarinet import nn
from clarinet.frontends.onnx.operators import integers
from clarinet.frontends.onnx.registry import operator
from clarinet.frontends.tracing import numbers
from clarinet.ir.halves import narrowed
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import INT32, compute_type
from clarinet.nn.integer.powers import whole_power

# OpenCL's pow may be off by 16 units in the last place.
_POW_ERROR = 16 * 2.0**-23


@operator("Pow")
def pow_(x: Tensor, exponent: Tensor) -> Tensor:
    if exponent.is_constant and exponent.numel == 1 and exponent.ndim <= x.ndim:
        power: float = numbers(exponent)[0]
        if x.dtype.kind == "f" or power in (1, 2, 3, 4):
            return x**power
        if power == 0.5:
            return integers.square_root(x)
    if x.dtype.kind == "f":
        return narrowed(x ** exponent.astype(compute_type(x.dtype)), x.dtype)
    if exponent.dtype.kind != "f":
        return whole_power(x, exponent)
    real = x ** exponent.astype(compute_type(exponent.dtype))
    # A root that is a whole number must not land just below it and be truncated.
    root = nn.where(abs(real - nn.round(real)) <= _POW_ERROR * real, nn.round(real), real)
    is_whole = nn.equal(exponent, nn.floor(exponent))
    return nn.where(is_whole, whole_power(x, exponent.astype(INT32)), root.astype(x.dtype))
