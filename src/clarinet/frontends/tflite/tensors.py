"""TFLite's tensors: their types, their quantization and their stored data."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import tflite

from clarinet.errors import ModelError, UnsupportedError
from clarinet.ir import limits
from clarinet.ir.primitives import Constant
from clarinet.ir.tensor import Tensor, apply
from clarinet.ir.types import INT8, Array, DType, Quantization, Shape, TensorType


def names_of(enumeration: type) -> dict[int, str]:
    return {value: name for name, value in vars(enumeration).items() if not name.startswith("_")}


_TYPES, _INDEX_VECTORS = names_of(tflite.TensorType), names_of(tflite.SparseIndexVector)
_NUMERIC = ("BOOL", "FLOAT", "INT", "UINT", "COMPLEX64")


@dataclass(frozen=True)
class Declared:
    """What the file says about a tensor."""

    name: str
    type_name: str
    shape: Shape
    signature: Shape
    """The shape, with -1 for an extent that may vary."""
    quantization: Quantization | None
    is_variable: bool
    constant: Tensor | None

    @property
    def dtype(self) -> DType:
        return _dtype(self.type_name)

    @property
    def scale(self) -> float:
        return self._quantized().scale[0]

    @property
    def zero_point(self) -> int:
        return self._quantized().zero_point[0]

    def _quantized(self) -> Quantization:
        if self.quantization is None:
            raise ModelError(f"tensor {self.name!r} needs a scale and a zero point, but has none")
        return self.quantization


def _dtype(type_name: str) -> DType:
    if not type_name.startswith(_NUMERIC):
        raise UnsupportedError(f"tensors of type {type_name} are not supported")
    return INT8 if type_name == "INT4" else np.dtype(type_name.lower())


def read_tensor(model: Any, tensor: Any, content: bytes) -> Declared:
    name = (tensor.Name() or b"").decode(errors="replace")
    type_name = _TYPES.get(tensor.Type(), f"number {tensor.Type()}")
    shape = tuple(_vector(tensor.ShapeAsNumpy()).tolist())
    signature = tuple(_vector(tensor.ShapeSignatureAsNumpy()).tolist()) or shape
    if any(extent < 0 for extent in shape):
        raise ModelError(f"tensor {name!r} has the impossible shape {shape}")
    limits.check_shape(shape)

    constant = None
    data = _data(model, tensor.Buffer(), content)
    if type_name.startswith(_NUMERIC) and (data.size or (0 in shape and -1 not in signature)):
        load = _loader(name, data, type_name, shape, tensor.Sparsity())
        constant = apply(Constant(load, TensorType(shape, _dtype(type_name))))
    quantization = _quantization(name, tensor.Quantization(), shape) if "INT" in type_name else None
    return Declared(name, type_name, shape, signature, quantization, tensor.IsVariable(), constant)


def _vector(field: Any) -> Array:
    """The generated readers give 0 for a vector that is absent."""
    return field if isinstance(field, np.ndarray) else np.zeros(0, np.uint8)


def _data(model: Any, index: int, content: bytes) -> Array:
    if not 0 < index < model.BuffersLength():
        return _vector(None)
    buffer = model.Buffers(index)
    if buffer.Offset() > 1:  # A large model keeps its weights after the flatbuffer.
        return np.frombuffer(content, np.uint8, buffer.Size(), buffer.Offset())
    return _vector(buffer.DataAsNumpy())


def _quantization(name: str, table: Any, shape: Shape) -> Quantization | None:
    scale = _vector(table and table.ScaleAsNumpy())
    if not scale.any():
        return None
    if not (np.isfinite(scale) & (scale >= 0)).all():
        raise ModelError(f"tensor {name!r} has a scale that is negative or not finite")
    # Older converters gave a bias the axis of its weights.
    axis = 0 if len(shape) == 1 else table.QuantizedDimension()
    zero_point = _vector(table.ZeroPointAsNumpy())
    return Quantization(scale, zero_point if zero_point.size else 0, axis)


def _loader(
    name: str, data: Array, type_name: str, shape: Shape, sparsity: Any
) -> Callable[[], Array]:
    dtype = _dtype(type_name)
    positions = None if sparsity is None else _sparse_positions(sparsity, shape)
    count = math.prod(shape) if positions is None else len(positions)
    if data.size < (-(-count // 2) if type_name == "INT4" else count * dtype.itemsize):
        raise ModelError(f"the data of tensor {name!r} does not fill {shape}")

    def load() -> Array:
        if type_name == "INT4":  # Two to a byte, the first in the low half.
            values = (np.stack([data << 4, data], -1).view(INT8) >> 4).reshape(-1)[:count]
        else:
            values = np.frombuffer(data, dtype, count)
        if positions is None:
            return values.reshape(shape)
        dense = np.zeros(shape, dtype)
        dense.flat[positions] = values
        return dense

    return load


def _sparse_positions(sparsity: Any, shape: Shape) -> Array:
    """Where in the dense tensor each stored value belongs.

    The format is a tree with a level for each axis and then for each axis of a block. A level is
    dense, or lists for each node above it which children exist.
    """
    order = _vector(sparsity.TraversalOrderAsNumpy()).tolist()
    blocked = _vector(sparsity.BlockMapAsNumpy()).tolist()
    coordinates: dict[int, Array] = {}
    nodes = 1
    for depth, axis in enumerate(order):
        level = sparsity.DimMetadata(depth)
        if level.Format() == tflite.DimensionType.DENSE:
            if nodes * level.DenseSize() > math.prod(shape):
                raise ValueError
            parents, children = np.divmod(
                limits.counting(nodes * level.DenseSize()), level.DenseSize()
            )
        else:
            bounds = _index_vector(level.ArraySegmentsType(), level.ArraySegments())
            children = _index_vector(level.ArrayIndicesType(), level.ArrayIndices())
            parents = np.searchsorted(bounds, np.arange(len(children)), "right") - 1
        coordinates = {above: values[parents] for above, values in coordinates.items()}
        coordinates[axis], nodes = children, len(children)
    for block_axis, axis in enumerate(blocked, start=len(shape)):
        size = sparsity.DimMetadata(order.index(block_axis)).DenseSize()
        coordinates[axis] = coordinates[axis] * size + coordinates[block_axis]
    return np.asarray(np.ravel_multi_index([coordinates[i] for i in range(len(shape))], shape))


def _index_vector(kind: int, table: Any) -> Array:
    vector = getattr(tflite, _INDEX_VECTORS[kind])()
    vector.Init(table.Bytes, table.Pos)
    return _vector(vector.ValuesAsNumpy()).astype(np.int64)
