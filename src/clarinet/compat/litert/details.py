"""What a file says of its tensors and signatures, in the form in which LiteRT tells it.

A session has checked the file. The front end's reader is not used here, since a process that finds
its executables in the store should not have to import it, nor to decode every tensor.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
import tflite

from clarinet.ir.types import Array, Shape

# By their numbers in the schema. Those that NumPy lacks are held in a wider one.
_TYPES: dict[int, type] = dict(
    enumerate(
        [
            *(np.float32, np.float16, np.int32, np.uint8, np.int64, np.bytes_, np.bool_, np.int16),
            *(np.complex64, np.int8, np.float64, np.complex128, np.uint64, np.object_, np.object_),
            *(np.uint32, np.uint16, np.int8, np.float32, np.int8, np.uint8),
        ]
    )
)
_INDEX_VECTORS = {1: tflite.Int32Vector, 2: tflite.Uint16Vector, 3: tflite.Uint8Vector}


class Signature(NamedTuple):
    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


class ModelFile:
    def __init__(self, content: bytes) -> None:
        self.content, self._model = content, tflite.Model.GetRootAs(content)
        self.graphs = [GraphFile(self, x) for x in _items(self._model, "Subgraphs")]
        self.signatures = {
            _text(x.SignatureKey()): Signature(
                x.SubgraphIndex(), _ends(x, "Inputs"), _ends(x, "Outputs")
            )
            for x in _items(self._model, "SignatureDefs")
        }

    def data(self, index: int) -> Array:
        if not 0 < index < self._model.BuffersLength():
            return np.zeros(0, np.uint8)
        if (buffer := self._model.Buffers(index)).Offset() > 1:
            return np.frombuffer(self.content, np.uint8, buffer.Size(), buffer.Offset())
        return _vector(buffer, "Data", np.uint8)

    def uses_resource_variables(self) -> bool:
        codes = (x.BuiltinCode() for x in _items(self._model, "OperatorCodes"))
        return tflite.BuiltinOperator.ASSIGN_VARIABLE in codes


class GraphFile:
    def __init__(self, file: ModelFile, table: Any) -> None:
        self._file, self._table = file, table
        self.inputs: list[int] = _vector(table, "Inputs").tolist()
        self.outputs: list[int] = _vector(table, "Outputs").tolist()
        self.tensor_count: int = table.TensorsLength()

    def shape(self, index: int) -> Shape:
        return tuple(_vector(self._table.Tensors(index), "Shape").tolist())

    def shape_signature(self, index: int) -> Shape:
        return tuple(_vector(self._table.Tensors(index), "ShapeSignature").tolist())

    def dtype(self, index: int) -> type:
        return _TYPES.get(self._table.Tensors(index).Type(), np.object_)

    def name(self, index: int) -> str:
        return _text(self._table.Tensors(index).Name())

    @functools.cached_property
    def variables(self) -> list[int]:
        return [i for i, x in enumerate(_items(self._table, "Tensors")) if x.IsVariable()]

    @functools.cached_property
    def computed(self) -> dict[int, str]:
        """The tensors that operators make, by the names that a session has for them."""
        operators = _items(self._table, "Operators")
        made = dict.fromkeys(i for x in operators for i in _vector(x, "Outputs").tolist())
        indices: dict[str, int] = {}
        for position, index in enumerate(made):
            name = self.name(index)
            indices[name if name and name not in indices else f"{name}#{position}"] = index
        return {i: name for name, i in indices.items() if np.dtype(self.dtype(i)).kind in "biuf"}

    def constant(self, index: int) -> Array | None:
        """None unless the file stores each of its elements as NumPy does."""
        data, shape = self._file.data(self._table.Tensors(index).Buffer()), self.shape(index)
        dtype = np.dtype(self.dtype(index))
        is_whole = data.size and data.size == np.prod(shape, dtype=int) * dtype.itemsize
        return data.view(dtype).reshape(shape) if is_whole else None

    def details(self, index: int, shape: Shape) -> dict[str, Any]:
        tensor = self._table.Tensors(index)
        parameters = _quantization(tensor.Quantization())
        scales, zero_points = parameters["scales"], parameters["zero_points"]
        is_plain = len(scales) == 1
        return {
            "name": self.name(index),
            "index": index,
            "shape": np.array(shape, np.int32),
            "shape_signature": np.array(self.shape_signature(index) or shape, np.int32),
            "dtype": self.dtype(index),
            "quantization": (float(scales[0]), int(zero_points[0])) if is_plain else (0.0, 0),
            "quantization_parameters": parameters,
            "sparsity_parameters": _sparsity(tensor.Sparsity()),
        }


def _quantization(table: Any) -> dict[str, Any]:
    scales = _vector(table, "Scale", np.float32).copy()
    zero_points = _vector(table, "ZeroPoint").astype(np.int32)
    return {
        "scales": scales,
        "zero_points": np.resize(zero_points, len(scales)),
        "quantized_dimension": table.QuantizedDimension() if len(scales) else 0,
        "block_size": 0,
    }


def _sparsity(table: Any) -> dict[str, Any]:
    if table is None:
        return {}
    found: dict[str, Any] = {"traversal_order": _vector(table, "TraversalOrder").copy()}
    if table.BlockMapLength():
        found["block_map"] = _vector(table, "BlockMap").copy()
    found["dim_metadata"] = [
        {
            "format": 1,
            "array_segments": _indices(x, "Segments"),
            "array_indices": _indices(x, "Indices"),
        }
        if x.Format()
        else {"format": 0, "dense_size": x.DenseSize()}
        for x in _items(table, "DimMetadata")
    ]
    return found


def _indices(dimension: Any, field: str) -> Array:
    vector = _INDEX_VECTORS[getattr(dimension, f"Array{field}Type")()]()
    table = getattr(dimension, f"Array{field}")()
    vector.Init(table.Bytes, table.Pos)
    return _vector(vector, "Values").astype(np.int32)


def _ends(signature: Any, field: str) -> dict[str, int]:
    return dict(sorted((_text(x.Name()), x.TensorIndex()) for x in _items(signature, field)))


def _items(table: Any, field: str) -> list[Any]:
    return [getattr(table, field)(i) for i in range(getattr(table, f"{field}Length")())]


def _vector(table: Any, field: str, dtype: type = np.int32) -> Array:
    values = table and getattr(table, f"{field}AsNumpy")()  # This gives 0 for one that is absent.
    return values if isinstance(values, np.ndarray) else np.zeros(0, dtype)


def _text(value: bytes | None) -> str:
    return (value or b"").decode(errors="replace")
