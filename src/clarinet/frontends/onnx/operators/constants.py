"""Operators whose results follow from attributes and shapes."""

from onnx import onnx_ml_pb2 as messages

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends.onnx.parameters import Integers, Matrix, Scalar
from clarinet.frontends.onnx.registry import operator
from clarinet.frontends.onnx.strings import Strings
from clarinet.frontends.onnx.tensors import dtype_of, sparse_tensor
from clarinet.frontends.positions import coordinates, stepped_range
from clarinet.frontends.tracing import extents
from clarinet.ir import limits
from clarinet.ir.tensor import Tensor, as_tensor, varying
from clarinet.ir.types import FLOAT32, INT32, INT64


@operator("Constant")
def constant(
    *,
    value: Tensor | Strings | None = None,
    sparse_value: messages.SparseTensorProto | None = None,
    value_float: float | None = None,
    value_floats: list[float] | None = None,
    value_int: int | None = None,
    value_ints: list[int] | None = None,
    value_string: str | None = None,
    value_strings: list[bytes] | None = None,
) -> list[Tensor | Strings]:
    options = (
        value,
        None if sparse_value is None else sparse_tensor(sparse_value),
        *(as_tensor(x, FLOAT32) for x in (value_float, value_floats) if x is not None),
        *(as_tensor(x, INT64) for x in (value_int, value_ints) if x is not None),
        None if value_string is None else Strings(as_tensor(0, INT32), [value_string]),
        None if value_strings is None else Strings.of(value_strings),
    )
    if len(given := [x for x in options if x is not None]) != 1:
        raise ModelError(f"it needs one value, but has {len(given)}")
    return given


@operator("ConstantOfShape")
def constant_of_shape(shape: Integers, *, value: Scalar | None = None) -> Tensor:
    return nn.broadcast_to(0.0 if value is None else value.reshape(), extents(shape))


@operator("EyeLike")
def eye_like(x: Matrix, *, dtype: int = 0, k: int = 0) -> Tensor:
    diagonal = coordinates(x.extents, 1) - coordinates(x.extents, 0)
    is_on_it = nn.equal(diagonal, max(-limits.MOST_ELEMENTS, min(k, limits.MOST_ELEMENTS)))
    return is_on_it.astype(dtype_of(dtype) if dtype else x.dtype)


@operator("Shape")
def shape(x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return varying(x.extents[start:end], INT64)


@operator("Size")
def size(x: Tensor) -> Tensor:
    return varying(x.numel, INT64)


@operator("Range")
def range_(start: Scalar, limit: Scalar, delta: Scalar, *, stash_type: int = 1) -> Tensor:
    return stepped_range(start, limit, delta)
