"""Operators whose results are known while tracing."""

import numpy as np

from clarinet import nn
from clarinet.frontends.model import numbers
from clarinet.frontends.onnx.messages import messages
from clarinet.frontends.onnx.registry import operator
from clarinet.frontends.onnx.tensors import dtype_of, sparse_tensor
from clarinet.ir import limits
from clarinet.ir.tensor import Tensor, as_tensor, varying
from clarinet.ir.types import FLOAT32, INT64


@operator("Constant")
def constant(
    *,
    value: Tensor | None = None,
    sparse_value: messages.SparseTensorProto | None = None,
    value_float: float | None = None,
    value_floats: list[float] | None = None,
    value_int: int | None = None,
    value_ints: list[int] | None = None,
) -> Tensor:
    options = (
        (value, None),
        (None if sparse_value is None else sparse_tensor(sparse_value), None),
        (value_float, FLOAT32),
        (value_floats, FLOAT32),
        (value_int, INT64),
        (value_ints, INT64),
    )
    (given,) = (as_tensor(x, dtype) for x, dtype in options if x is not None)
    return given


@operator("ConstantOfShape")
def constant_of_shape(shape: Tensor, *, value: Tensor | None = None) -> Tensor:
    return nn.broadcast_to(0.0 if value is None else value.reshape(), numbers(shape))


@operator("EyeLike")
def eye_like(x: Tensor, *, dtype: int = 0, k: int = 0) -> Tensor:
    rows, columns = x.shape
    limits.check_table(rows, columns)
    return as_tensor(np.eye(rows, columns, k, dtype_of(dtype) if dtype else x.dtype))


@operator("Shape")
def shape(x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return varying(x.shape[start:end], INT64)


@operator("Size")
def size(x: Tensor) -> Tensor:
    return varying(x.size, INT64)


@operator("Range")
def range_(start: Tensor, limit: Tensor, delta: Tensor, *, stash_type: int = 1) -> Tensor:
    return varying(limits.stepping(*numbers(start), *numbers(limit), *numbers(delta)), start.dtype)
