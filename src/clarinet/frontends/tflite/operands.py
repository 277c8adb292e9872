"""What an operator takes, which it declares in the annotations of its inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, NamedTuple, TypeAlias

from clarinet.errors import ModelError
from clarinet.frontends.tflite.reader import Options
from clarinet.frontends.tflite.tensors import Declared
from clarinet.ir.tensor import Tensor


class Complex(NamedTuple):
    """A complex64 tensor."""

    real: Tensor
    imaginary: Tensor


Value: TypeAlias = Tensor | Complex
_KINDS = {"b": "booleans", "c": "complex numbers", "f": "floats", "i": "integers", "u": "integers"}


@dataclass(frozen=True)
class Operand:
    """By default: real numbers of any shape, with at most one scale and one zero point."""

    kinds: str = "biuf"
    """NumPy's letters for the kinds of element."""
    rank: int | None = None
    least_rank: int = 0
    size: int | None = None
    scale_axis: int | Callable[[Options], int] | None = None
    """The axis along which the operator implements several scales, with one zero point."""
    is_symmetric: bool = False
    """The operator implements no zero point but 0."""
    any_quantization: bool = False
    """The operator implements every kind, or is defined on the stored numbers."""

    def check(self, name: str, value: Value) -> None:
        x, kind = (value.real, "c") if isinstance(value, Complex) else (value, value.dtype.kind)
        if kind not in self.kinds:
            wanted = " or ".join(dict.fromkeys(_KINDS[letter] for letter in self.kinds))
            raise ModelError(f"its input {name!r} has to hold {wanted}, not {_KINDS[kind]}")
        if self.rank not in (None, x.ndim) or x.ndim < self.least_rank:
            axes = f"at least {self.least_rank}" if self.rank is None else self.rank
            raise ModelError(f"its input {name!r} needs {axes} axes, but has the shape {x.extents}")
        if self.size not in (None, x.numel):
            raise ModelError(f"its input {name!r} needs {self.size} elements, but has {x.numel}")

    def heeds(self, tensor: Declared, options: Options, beside_floats: bool = False) -> bool:
        """Whether the operator implements this quantization.

        Weights `beside_floats` are those of a dynamic-range operator, which are symmetric.
        """
        if self.any_quantization or not tensor.is_quantized:
            return True
        if (quantization := tensor.quantization) is None:
            return False
        zero_points = set(quantization.zero_point)
        if len(zero_points) > 1 or ((self.is_symmetric or beside_floats) and zero_points != {0}):
            return False
        if quantization.axis is None:
            return True
        axis = self.scale_axis(options) if callable(self.scale_axis) else self.scale_axis
        rank = len(tensor.shape)
        return (
            axis is not None
            and -rank <= axis < rank
            and quantization.axis in (axis % rank, axis % rank - rank)
            and len(quantization.scale) == tensor.shape[axis]
        )


AnyValue: TypeAlias = Annotated[Value, Operand("biufc")]
ComplexValue: TypeAlias = Annotated[Complex, Operand("c")]
Stored: TypeAlias = Annotated[Tensor, Operand(any_quantization=True)]
StoredValue: TypeAlias = Annotated[Value, Operand("biufc", any_quantization=True)]
Numbers: TypeAlias = Annotated[Tensor, Operand("iuf")]
Floats: TypeAlias = Annotated[Tensor, Operand("f")]

Scalar: TypeAlias = Annotated[Tensor, Operand(size=1)]
Vector: TypeAlias = Annotated[Tensor, Operand(rank=1)]
Vectors: TypeAlias = Annotated[Tensor, Operand(least_rank=1)]
Matrix: TypeAlias = Annotated[Tensor, Operand(rank=2)]
Matrices: TypeAlias = Annotated[Tensor, Operand(least_rank=2)]
Image: TypeAlias = Annotated[Tensor, Operand("iuf", rank=4)]
FloatImage: TypeAlias = Annotated[Tensor, Operand("f", rank=4)]
Volume: TypeAlias = Annotated[Tensor, Operand("iuf", rank=5)]

# Shapes, axes, counts and indices.
Integer: TypeAlias = Annotated[Tensor, Operand("iu", size=1)]
IntegerPair: TypeAlias = Annotated[Tensor, Operand("iu", size=2)]
IntegerVector: TypeAlias = Annotated[Tensor, Operand("iu", rank=1)]
IntegerMatrix: TypeAlias = Annotated[Tensor, Operand("iu", rank=2)]
Integers: TypeAlias = Annotated[Tensor, Operand("iu")]
