"""Applying a primitive to tensors, and making tensors of numbers and of extents."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from clarinet.errors import ModelError
from clarinet.ir import limits
from clarinet.ir.captures import captured
from clarinet.ir.expression import Expression
from clarinet.ir.expression import cast as cast_array
from clarinet.ir.node import Node
from clarinet.ir.primitives import Constant, Iota, Map, Primitive, Sizes
from clarinet.ir.size_folding import LONGEST_SHAPE, NoFormulaError, elements_of
from clarinet.ir.tensor.symbolic import Tensor, TensorLike, layer
from clarinet.ir.types import (
    FLOAT16,
    FLOAT32,
    INT32,
    INT64,
    Array,
    DType,
    TensorType,
    as_extent,
)
from clarinet.symbolic import Extent, Symbolic, is_static, simplified


def with_outputs(node: Node) -> tuple[Tensor, ...]:
    """Completes a new node."""
    limits.count_node()
    types = node.primitive.infer([x.stored_type for x in node.inputs])
    node.outputs = tuple([Tensor(type, node) for type in types])
    return node.outputs


def apply_all(primitive: Primitive, *inputs: Tensor) -> tuple[Tensor, ...]:
    return tuple(map(as_formulas, with_outputs(Node(primitive, inputs))))


def apply(primitive: Primitive, *inputs: Tensor) -> Tensor:
    (output,) = apply_all(primitive, *inputs)
    return output


def as_formulas(x: Tensor) -> Tensor:
    """Arithmetic on shapes gives further extents, and so costs a run no launch."""
    if x.needs_data or x.is_constant or x.dtype.kind == "f":
        return x
    try:
        return from_extents(elements_of(x).items, x.stored_type)
    except NoFormulaError:
        return x


def as_tensor(value: TensorLike, dtype: DType | None = None) -> Tensor:
    """`value` as a tensor of `dtype`. Without one, Python's floats become float32."""
    if isinstance(value, Tensor):
        return value if dtype is None else dequantized(value).astype(dtype)
    if has_symbols(value):
        return _of_symbols(value).astype(INT64 if dtype is None else dtype)
    array = np.asarray(captured(value))
    if array.dtype.kind not in "biuf":
        raise ModelError(f"expected a tensor or numbers, not {type(value).__name__}")
    if dtype is None:
        is_python_float = array.dtype.kind == "f" and not isinstance(value, np.ndarray | np.generic)
        dtype = FLOAT32 if is_python_float else array.dtype.newbyteorder("=")
    if array.dtype != dtype or array.flags.writeable:  # Its owner could change it before folding.
        with np.errstate(over="ignore"):
            original, array = array, cast_array(array, dtype)
        if original.dtype.kind in "iu" and dtype.kind in "iu" and (original != array).any():
            raise ModelError(f"{value} does not fit in {dtype}; cast the tensor to a wider type")
    return apply(Constant(lambda: array, TensorType(array.shape, dtype)))


def has_symbols(value: object) -> bool:
    if isinstance(value, list | tuple):
        return len(value) <= LONGEST_SHAPE and any(map(has_symbols, value))
    return isinstance(value, Symbolic)


def _of_symbols(value: Any) -> Tensor:
    """An extent, or lists of them."""
    items, shape = [value], []
    while items and isinstance(items[0], list | tuple):
        shape.append(len(items[0]))
        items = [x for item in items for x in item]
    if any(isinstance(x, float) for x in items):
        return as_tensor(np.reshape([float(x) for x in items], shape))
    return from_extents(list(map(as_extent, items)), TensorType(tuple(shape), INT64))


def from_extents(values: Sequence[Extent], type: TensorType) -> Tensor:
    """The opposite of `extents_in`."""
    values = tuple(map(simplified, values))
    if is_static(*values):
        return as_tensor(np.reshape(np.array(values, type.dtype), type.shape))
    return with_outputs(Node(Sizes(values, type), ()))[0]


def iota(count: Extent, dtype: DType = INT32) -> Tensor:
    """The integers from zero up to `count`."""
    positions = apply(Iota(count))
    positions.varies = True
    return positions.astype(dtype)


def varying(value: ArrayLike, dtype: DType) -> Tensor:
    """A tensor of numbers that may differ in another trace or round, such as extents.

    Even where they are plain numbers, they are never written into a kernel's source, where each
    value would need a kernel of its own.
    """
    constant = as_tensor(value, dtype)
    constant.varies = True
    return constant


def value_of(constant: Tensor) -> Array:
    """As `fold`, but in float32 if it has overflowed half."""
    return constant._folded()


def outgrows_half(constant: Tensor) -> bool:
    """Whether it is float16, but is computed from others and comes out too large for that."""
    is_computed = constant.node is not None and bool(constant.node.inputs)
    return constant.dtype == FLOAT16 and is_computed and value_of(constant).dtype != FLOAT16


def reinterpreted(x: Tensor, dtype: DType) -> Tensor:
    """The same bits. Not for float16, which kernels hold as float32."""
    return apply(Map(Expression.conversion(x.dtype, dtype, "reinterpret")), x)


def dequantized(x: Tensor) -> Tensor:
    """The real numbers that a quantized tensor stands for, in float32; any other as it is."""
    return x if x.quantization is None else layer("weights.real_values")(x)
