"""Elementwise operations, with promotion and broadcasting."""

import functools
from collections.abc import Sequence

import numpy as np

from clarinet.errors import ModelError
from clarinet.ir import shapes
from clarinet.ir.expression import Argument, Call, ExpressionBuilder, Literal
from clarinet.ir.operations import OPERATIONS
from clarinet.ir.primitives import Map
from clarinet.ir.tensor.construction import (
    apply,
    as_tensor,
    has_symbols,
    outgrows_half,
)
from clarinet.ir.tensor.symbolic import Tensor, TensorLike
from clarinet.ir.tensor.views import broadcast
from clarinet.ir.types import (
    BOOL,
    FLOAT32,
    INT64,
    DType,
)


def common_type(operands: Sequence[TensorLike], *, floating: bool = False) -> DType:
    """The type in which to compute on `operands`. A quantized tensor counts as float32."""
    strong = [FLOAT32 if x.quantization else x.dtype for x in operands if isinstance(x, Tensor)]
    weak = [
        INT64 if has_symbols(x) else np.asarray(x).dtype
        for x in operands
        if not isinstance(x, Tensor)
    ]
    return shapes.promote(strong, [*weak, FLOAT32] if floating else weak)


def elementwise(operation: str, *operands: TensorLike, floating: bool = False) -> Tensor:
    """An entry of `OPERATIONS` on operands that are promoted and broadcast first."""
    definition = OPERATIONS[operation]
    conditions = 1 if operation == "where" else 0
    dtype = common_type(operands[conditions:], floating=floating)
    if definition.spelling(dtype) is None:
        raise ModelError(f"{operation} is not defined for {dtype}")
    tensors = [as_tensor(x, BOOL if i < conditions else dtype) for i, x in enumerate(operands)]
    shape = shapes.broadcast_shapes(*(x.extents for x in tensors))

    inputs = list(dict.fromkeys(x for x in tensors if not _is_literal(x)))
    inputs = inputs or tensors[:1]
    terms = tuple(
        (inputs.index(x) if x in inputs else x.fold().tobytes(), x.dtype) for x in tensors
    )
    primitive = _single_call(operation, terms, BOOL if definition.is_predicate else dtype)
    return apply(primitive, *(broadcast(x, shape) for x in inputs))


def _is_literal(x: Tensor) -> bool:
    return x.is_constant and x.is_static and x.numel == 1 and not x.varies and not outgrows_half(x)


@functools.lru_cache(maxsize=1024)
def _single_call(
    operation: str, operands: tuple[tuple[int | bytes, DType], ...], dtype: DType
) -> Map:
    """An operand is an argument's position, or a number's bits."""
    builder = ExpressionBuilder()
    terms = (Argument(x, type) if isinstance(x, int) else Literal(x, type) for x, type in operands)
    return Map(builder.finish(builder.add(Call(operation, tuple(map(builder.add, terms)), dtype))))
