"""ONNX's types and stored tensors."""

from collections.abc import Callable, Sequence
from typing import NoReturn, TypeAlias

import numpy as np
from onnx import numpy_helper
from onnx import onnx_ml_pb2 as messages

from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.bfloat16 import stored_bfloat16
from clarinet.frontends.model import SpecialInfo, TensorInfo
from clarinet.frontends.onnx import bfloat16
from clarinet.frontends.onnx.external import ExternalData
from clarinet.frontends.onnx.strings import Strings
from clarinet.ir.packing import unpacked
from clarinet.ir.primitives import Concatenate, Constant, Gather, Pad, View
from clarinet.ir.tensor import Tensor, apply
from clarinet.ir.types import FLOAT32, INT8, UINT8, Array, DType, TensorType, ceil_div

Reader: TypeAlias = Callable[[], Array]
"""Reads the bytes of a tensor."""

_PLAIN_FIELDS = {"float32": "float_data", "int32": "int32_data", "int64": "int64_data"}
_NUMERIC_TYPES = {
    getattr(messages.TensorProto, name): np.dtype({"FLOAT": "float32"}.get(name, name.lower()))
    for name in (
        *("BOOL", "FLOAT16", "FLOAT", "DOUBLE"),
        *(f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)),
    )
} | {messages.TensorProto.BFLOAT16: FLOAT32}
# Integers of less than a byte are widened to one as they are read.
_NARROW_TYPES = {"INT4": (INT8, 4), "UINT4": (UINT8, 4), "INT2": (INT8, 2), "UINT2": (UINT8, 2)}


def _type_name(element_type: int) -> str:
    known = element_type in messages.TensorProto.DataType.values()
    return messages.TensorProto.DataType.Name(element_type) if known else str(element_type)


def dtype_of(element_type: int) -> DType:
    if element_type not in _NUMERIC_TYPES:
        raise UnsupportedError(f"tensors of type {_type_name(element_type)} are not supported")
    return _NUMERIC_TYPES[element_type]


def bits_of(x: Tensor) -> int:
    """The width of an element in the model, which is less than its type's if it was widened."""
    while x.node and isinstance(x.node.primitive, View | Gather | Concatenate | Pad):
        x = x.node.inputs[0]
    return x.type.bits or 8 * x.dtype.itemsize


def type_spelling(type: messages.TypeProto) -> str:
    """As ONNX Runtime has it, such as "seq(map(int64,tensor(float)))"."""
    match type.WhichOneof("value"):
        case "sequence_type":
            return f"seq({type_spelling(type.sequence_type.elem_type)})"
        case "optional_type":
            return f"optional({type_spelling(type.optional_type.elem_type)})"
        case "map_type":
            key = _type_name(type.map_type.key_type).lower()
            return f"map({key},{type_spelling(type.map_type.value_type)})"
        case "tensor_type":
            return f"tensor({_type_name(type.tensor_type.elem_type).lower()})"
        case other:
            return (other or "tensor").removesuffix("_type")


def describe_input(value: messages.ValueInfoProto) -> TensorInfo:
    info = describe(value)
    if isinstance(info, SpecialInfo) and info.dtype is None:
        raise UnsupportedError(f"the input {value.name!r} is a {info.type}, not a numeric tensor")
    return info


def describe(value: messages.ValueInfoProto) -> TensorInfo:
    if value.type.WhichOneof("value") not in ("tensor_type", None):
        return SpecialInfo(value.name, spelling=type_spelling(value.type))
    declared = value.type.tensor_type
    shape: list[int | str | None] = [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or None
        for dim in declared.shape.dim
    ]
    known = shape if declared.HasField("shape") else None
    if declared.elem_type == messages.TensorProto.STRING:
        return SpecialInfo(value.name, known, spelling=type_spelling(value.type))
    if declared.elem_type == messages.TensorProto.BFLOAT16:
        return SpecialInfo(value.name, known, FLOAT32, spelling=type_spelling(value.type))
    dtype = dtype_of(declared.elem_type) if declared.elem_type else None
    return TensorInfo(value.name, known, dtype)


def stored_value(
    proto: messages.TensorProto, external: ExternalData, read: Reader | None = None
) -> Tensor | Strings:
    if proto.data_type != messages.TensorProto.STRING:
        return stored_tensor(proto, external, read)
    texts = Strings.of(proto.string_data)
    shape = _declared_type(proto.name, proto.dims, UINT8).shape
    return Strings(texts.indices.reshape(shape), texts.vocabulary)


def stored_tensor(
    proto: messages.TensorProto, external: ExternalData, read: Reader | None = None
) -> Tensor:
    """A constant that is decoded, or read from its file, whenever it is needed."""
    narrow = _NARROW_TYPES.get(_type_name(proto.data_type))
    dtype, bits = narrow or (dtype_of(proto.data_type), 8 * dtype_of(proto.data_type).itemsize)
    is_bfloat16 = proto.data_type == messages.TensorProto.BFLOAT16
    type = _declared_type(proto.name, proto.dims, dtype, bits if narrow else None)
    if proto.data_location == messages.TensorProto.EXTERNAL:
        length = 2 * type.size if is_bfloat16 else ceil_div(type.size * bits, 8)
        read = external.reader(proto, length)

    def load() -> Array:
        try:
            if is_bfloat16:
                return _bfloat16_bytes(proto, read).reshape(2 * type.size)
            if narrow and (read or proto.HasField("raw_data")):
                content = read() if read else np.frombuffer(proto.raw_data, UINT8)
                return unpacked(content, bits, dtype)[: type.size].reshape(type.shape)
            return _decoded(proto, read, None if narrow else dtype).astype(dtype, copy=False)
        except ValueError:
            raise ModelError(
                f"the data of tensor {proto.name!r} does not fill {type.shape}"
            ) from None

    if is_bfloat16:
        return bfloat16.marked(stored_bfloat16(load, type.shape))
    return apply(Constant(load, type))


def _bfloat16_bytes(proto: messages.TensorProto, read: Reader | None) -> Array:
    if read or proto.HasField("raw_data"):
        return read() if read else np.frombuffer(proto.raw_data, UINT8)
    return np.array(proto.int32_data, "int32").astype("<u2").view(UINT8)


def _decoded(proto: messages.TensorProto, read: Reader | None, dtype: DType | None) -> Array:
    """`dtype` is None for elements of less than a byte."""
    if dtype is not None and (read or proto.HasField("raw_data")):
        content = read() if read else np.frombuffer(proto.raw_data, UINT8)
        return content.view(dtype.newbyteorder("<")).reshape(tuple(proto.dims))
    if dtype is not None and dtype.name in _PLAIN_FIELDS:
        return np.array(getattr(proto, _PLAIN_FIELDS[dtype.name]), dtype).reshape(tuple(proto.dims))

    if read:
        raw_data = read().tobytes()
        proto = messages.TensorProto(dims=proto.dims, data_type=proto.data_type, raw_data=raw_data)
    return numpy_helper.to_array(proto)


def _refuse_external(location: str) -> NoReturn:
    raise UnsupportedError(f"a sparse attribute cannot keep its data in {location!r}")


def sparse_tensor(
    proto: messages.SparseTensorProto, external: ExternalData | None = None
) -> Tensor:
    """A dense constant, whose zeros are filled in whenever it is needed."""
    name, external = proto.values.name, external or ExternalData(_refuse_external)
    values, indices = (stored_tensor(part, external) for part in (proto.values, proto.indices))
    type = _declared_type(name, proto.dims, values.dtype, values.type.bits)

    def load() -> Array:
        dense, places = np.zeros(type.shape, type.dtype), indices.fold()
        try:  # A place is either a flat position or a row of coordinates.
            (dense.reshape(-1) if places.ndim == 1 else dense)[*np.atleast_2d(places.T)] = (
                values.fold()
            )
        except (IndexError, ValueError):
            raise ModelError(f"the indices of tensor {name!r} do not fit {type.shape}") from None
        return dense

    return apply(Constant(load, type))


def _declared_type(
    name: str, dims: Sequence[int], dtype: DType, bits: int | None = None
) -> TensorType:
    if any(extent < 0 for extent in dims):
        raise ModelError(f"tensor {name!r} has the impossible shape {tuple(dims)}")
    return TensorType(tuple(dims), dtype, bits=bits)
