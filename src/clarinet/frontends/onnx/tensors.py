"""ONNX's types and stored tensors."""

import math
from collections.abc import Callable
from pathlib import Path, PurePosixPath

import numpy as np
import onnx

from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.model import TensorInfo
from clarinet.ir.primitives import Constant
from clarinet.ir.tensor import Tensor, apply
from clarinet.ir.types import Array, DType, TensorType

_NUMERIC_TYPES = {
    getattr(onnx.TensorProto, name): np.dtype({"FLOAT": "float32"}.get(name, name.lower()))
    for name in (
        *("BOOL", "FLOAT16", "FLOAT", "DOUBLE"),
        *(f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)),
    )
}


def dtype_of(element_type: int) -> DType:
    if element_type not in _NUMERIC_TYPES:
        known = element_type in onnx.TensorProto.DataType.values()
        name = onnx.TensorProto.DataType.Name(element_type) if known else element_type
        raise UnsupportedError(f"tensors of type {name} are not supported")
    return _NUMERIC_TYPES[element_type]


def describe(value: onnx.ValueInfoProto) -> TensorInfo:
    if value.type.WhichOneof("value") not in ("tensor_type", None):
        raise UnsupportedError(
            f"{value.name!r} is a {value.type.WhichOneof('value')}, not a tensor"
        )
    declared = value.type.tensor_type
    shape: list[int | str | None] = [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or None
        for dim in declared.shape.dim
    ]
    return TensorInfo(
        value.name,
        shape if declared.HasField("shape") else None,
        dtype_of(declared.elem_type) if declared.elem_type else None,
    )


def stored_tensor(proto: onnx.TensorProto, find_sibling: Callable[[str], Path]) -> Tensor:
    """A constant that is decoded, or read from its external file, whenever it is needed."""
    type = TensorType(tuple(proto.dims), dtype_of(proto.data_type))
    if any(extent < 0 for extent in type.shape):
        raise ModelError(f"tensor {proto.name!r} has the impossible shape {type.shape}")
    if proto.data_location == onnx.TensorProto.EXTERNAL:
        return apply(Constant(_external_loader(proto, type, find_sibling), type))

    def load() -> Array:
        try:
            return onnx.numpy_helper.to_array(proto)
        except ValueError:
            raise ModelError(
                f"the data of tensor {proto.name!r} does not fill {type.shape}"
            ) from None

    return apply(Constant(load, type))


def _external_loader(
    proto: onnx.TensorProto, type: TensorType, find_sibling: Callable[[str], Path]
) -> Callable[[], Array]:
    fields = {entry.key: entry.value for entry in proto.external_data}
    location, start = fields.get("location", ""), fields.get("offset", "0")
    relative = PurePosixPath(location.replace("\\", "/"))
    if relative.is_absolute() or ".." in relative.parts or ":" in location or not relative.parts:
        raise ModelError(f"tensor {proto.name!r} is in {location!r}, outside the model's folder")
    path = find_sibling(str(relative)).absolute()
    count = math.prod(type.shape)

    def check() -> None:
        if not path.is_file():
            raise ModelError(f"the model's weights file {path} is missing")
        if not start.isdecimal() or int(start) + count * type.dtype.itemsize > path.stat().st_size:
            raise ModelError(f"{path} is too short to hold tensor {proto.name!r}")

    def load() -> Array:
        check()
        stored = np.fromfile(path, type.dtype.newbyteorder("<"), count, offset=int(start))
        return stored.reshape(type.shape)

    check()
    return load
