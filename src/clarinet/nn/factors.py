"""The operands and the bias of a product, which is exact if both operands are quantized."""

from collections.abc import Container
from dataclasses import dataclass

from clarinet.errors import ModelError
from clarinet.ir.tensor import Tensor, TensorLike, as_tensor, broadcast, dequantized
from clarinet.ir.types import FLOAT32, INT32, INT64, Array, DType, normalize_axis
from clarinet.nn.arguments import as_float, as_real

# So many products of two 8-bit differences, and a bias, still fit in int32.
_DEEPEST_32_BIT_SUM = 2**15


@dataclass(frozen=True)
class Sums:
    """A product's result: real numbers, or with `unit` integers that count steps of that size."""

    values: Tensor
    unit: Array | None = None

    def real(self, x: Tensor) -> Tensor:
        """What these sums, or a bias for them, stand for."""
        return x if self.unit is None or x.dtype.kind == "f" else x.astype(FLOAT32) * self.unit

    def plus(self, bias: Tensor | None) -> Tensor:
        """The real result, for a bias from `as_bias`. One of integers is added before rounding."""
        if bias is None:
            return self.real(self.values)
        if bias.dtype.kind == "f":
            return self.real(self.values) + bias
        return self.real(self.values + bias.astype(self.values.dtype))


def are_quantized(*operands: TensorLike) -> bool:
    """Whether their product can be one of integers. Blocks' scales cannot leave a sum."""
    return all(
        isinstance(x, Tensor) and x.quantization and not x.quantization.block_size for x in operands
    )


def as_factors(x: TensorLike, weight: TensorLike) -> tuple[Tensor, Tensor]:
    """Two quantized tensors as they are, and any others as floats of the input's type."""
    if are_quantized(x, weight):
        return as_tensor(x), as_tensor(weight)
    x = as_float(x)
    return x, as_tensor(weight, x.dtype)


def settled(
    a: Tensor,
    a_summed: Container[int],
    b: Tensor,
    b_summed: Container[int],
    bias: TensorLike | None = None,
) -> tuple[Tensor, Tensor]:
    """The operands, dequantized if a scale varies along a summed axis: it cannot leave the sum."""
    if not _varies(a, a_summed) and not _varies(b, b_summed):
        return a, b
    if bias is not None and as_real(bias).dtype.kind != "f":
        raise ModelError(
            "an integer bias has no unit if a scale varies along the sum; pass it as floats"
        )
    return dequantized(a), dequantized(b)


def _varies(x: Tensor, axes: Container[int]) -> bool:
    axis = x.quantization.axis if x.quantization else None
    return axis is not None and normalize_axis(axis, x.ndim) in axes


def sum_type(a: Tensor, b: Tensor, depth: int) -> DType:
    """The type that holds a sum of `depth` products."""
    is_narrow = a.dtype.itemsize == b.dtype.itemsize == 1 and depth <= _DEEPEST_32_BIT_SUM
    return INT32 if is_narrow else INT64


def as_bias(bias: TensorLike, x: Tensor) -> Tensor:
    """`bias` for a product of `x`. Only for a quantized `x` do plain integers stay integers."""
    if x.quantization is None:
        return as_tensor(bias, x.dtype)
    bias = as_real(bias)
    return bias.astype(FLOAT32) if bias.dtype.kind == "f" else bias


def per_output(bias: TensorLike | None, outputs: int, x: Tensor) -> Tensor | None:
    """`as_bias`, as a vector, for a bias that has one number or one for each output."""
    if bias is None:
        return None
    bias = as_bias(bias, x)
    if bias.numel not in (outputs, 1):
        raise ModelError(f"a bias of shape {bias.extents} does not go with {outputs} outputs")
    return broadcast(bias.reshape(-1), (outputs,))
