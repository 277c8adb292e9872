"""TFLite's tensors: their types, their quantization and their stored data."""

import math
from dataclasses import dataclass, replace

import numpy as np
import tflite

from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.bfloat16 import stored_bfloat16
from clarinet.frontends.tflite import elements
from clarinet.frontends.tflite.flatbuffer import Table, Unnamed, check_indices, names_of, span
from clarinet.frontends.tflite.sparsity import sparse_positions
from clarinet.ir import limits
from clarinet.ir.primitives import Constant
from clarinet.ir.tensor import Tensor, apply
from clarinet.ir.types import Array, DType, Quantization, Shape, TensorType

# What the schema has gained since the `tflite` package was generated from it.
_TYPES = names_of(tflite.TensorType) | dict(
    enumerate(["INT2", "UINT4", "FLOAT8_E4M3FN", "FLOAT8_E5M2"], start=19)
)
_BLOCKWISE, _MULTI_AXIS = 2, 3
_SCALES_SLOT, _ZERO_POINTS_SLOT, _BLOCK_SIZE_SLOT, _BLOCK_SHAPE_SLOT = range(4)
_EXTERNAL_BUFFER_SLOT = 10


@dataclass(frozen=True)
class Blocks:
    """Blockwise quantization. Both tensors have the rank of the data, and an element per block."""

    scales: Tensor
    zero_points: Tensor | None


@dataclass(frozen=True)
class Declared:
    """What the file says about a tensor."""

    name: str
    type_name: str
    shape: Shape
    signature: Shape
    """The shape, with -1 for an extent that may vary."""
    has_rank: bool
    """Without it, an empty shape says nothing."""
    quantization: Quantization | None
    is_variable: bool
    constant: Tensor | None
    blocks: Blocks | None = None

    @property
    def dtype(self) -> DType:
        return elements.held_as(self.type_name)

    @property
    def is_quantized(self) -> bool:
        return self.quantization is not None or self.blocks is not None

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


def read_tensors(tables: list[Table], buffers: list[Table], content: bytes) -> list[Declared]:
    tensors = [_read_tensor(table, buffers, content) for table in tables]
    # The scales of blocks are tensors themselves.
    return [_with_blocks(*pair, tensors) for pair in zip(tensors, tables, strict=True)]


def _read_tensor(tensor: Table, buffers: list[Table], content: bytes) -> Declared:
    name, type_name = tensor.text("Name"), _TYPES.get(tensor["Type"], f"number {tensor['Type']}")
    shape = tuple(tensor.numbers("Shape"))
    signature = tuple(tensor.numbers("ShapeSignature")) or shape
    if any(extent < 0 for extent in shape):
        raise ModelError(f"tensor {name!r} has the impossible shape {shape}")
    limits.check_shape(shape)
    if tensor.int32_slot(_EXTERNAL_BUFFER_SLOT):
        raise UnsupportedError(f"tensor {name!r} is in an external buffer, which is not supported")

    constant = None
    data = _data(buffers, tensor["Buffer"], content)
    if elements.is_supported(type_name) and (data.size or (0 in shape and -1 not in signature)):
        constant = _constant(name, data, type_name, shape, tensor.table("Sparsity"))
    parameters = tensor.table("Quantization") if "INT" in type_name else None
    quantization = _quantization(name, parameters, shape, type_name) if parameters else None
    has_rank = tensor["HasRank"] or bool(signature)
    return Declared(
        name, type_name, shape, signature, has_rank, quantization, tensor["IsVariable"], constant
    )


def _data(buffers: list[Table], index: int, content: bytes) -> Array:
    if not 0 < index < len(buffers):
        return np.zeros(0, np.uint8)
    buffer = buffers[index]
    if buffer["Offset"] > 1:
        return span(content, buffer["Offset"], buffer["Size"])
    return buffer.array("Data")


def _constant(
    name: str, data: Array, type_name: str, shape: Shape, sparsity: Table | None
) -> Tensor:
    dtype = elements.held_as(type_name)
    positions = None if sparsity is None else sparse_positions(sparsity, shape)
    count = math.prod(shape) if positions is None else len(positions)
    if 8 * data.size < count * elements.bits(type_name):
        raise ModelError(f"the data of tensor {name!r} does not fill {shape}")

    if type_name == "BFLOAT16" and positions is None:
        return stored_bfloat16(lambda: data[: 2 * count], shape)

    def load() -> Array:
        values = elements.unpack(data, type_name, count)
        if positions is None:
            return values.reshape(shape)
        dense = np.zeros(shape, dtype)
        dense.flat[positions] = values
        return dense

    return apply(Constant(load, TensorType(shape, dtype)))


def _quantization(name: str, table: Table, shape: Shape, type_name: str) -> Quantization | None:
    scale, zero_point = table.array("Scale"), table.array("ZeroPoint")
    if not scale.any():
        return None
    if not (np.isfinite(scale) & (scale >= 0)).all():
        raise ModelError(f"tensor {name!r} has a scale that is negative or not finite")
    # Older converters gave a bias the axis of its weights.
    axis = 0 if len(shape) == 1 else table["QuantizedDimension"]
    return Quantization(
        scale, zero_point if zero_point.size else 0, axis, elements.narrow_bits(type_name)
    )


def _with_blocks(tensor: Declared, table: Table, tensors: list[Declared]) -> Declared:
    parameters = table.table("Quantization")
    if parameters is None or (details := parameters.union("Details", Unnamed)) is None:
        return tensor
    if (kind := parameters["DetailsType"]) != _BLOCKWISE:
        scheme = "multi-axis" if kind == _MULTI_AXIS else "custom"
        raise UnsupportedError(f"the {scheme} quantization of {tensor.name!r} is not supported")

    shape, size = tensor.shape, details.int32_slot(_BLOCK_SIZE_SLOT)
    block = details.int32_vector_slot(_BLOCK_SHAPE_SLOT) or [*[1] * (len(shape) - 1), size]
    if len(block) != len(shape) or any(n < 1 or m % n for m, n in zip(shape, block, strict=True)):
        raise ModelError(f"blocks of {tuple(block)} do not tile tensor {tensor.name!r} of {shape}")
    grid = tuple(extent // n for extent, n in zip(shape, block, strict=True))

    def per_block(index: int) -> Tensor:
        check_indices([index], len(tensors))
        values = tensors[index].constant
        if values is None or values.numel != math.prod(grid) or values.dtype.kind == "c":
            raise ModelError(
                f"tensor {tensors[index].name!r} should hold a constant for each of the "
                f"{math.prod(grid)} blocks of {tensor.name!r}"
            )
        return values.reshape(grid)

    scales, zeros = (
        per_block(details.int32_slot(_SCALES_SLOT)),
        details.int32_slot(_ZERO_POINTS_SLOT),
    )
    # A writer that leaves the field out seems to name the first tensor, which is mostly an input.
    has_zeros = zeros > 0 or (
        zeros == 0 and tensors[0].constant is not None and tensors[0].shape == grid
    )
    return replace(
        tensor, quantization=None, blocks=Blocks(scales, per_block(zeros) if has_zeros else None)
    )
