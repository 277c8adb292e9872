"""What is known about a tensor before it has a value."""

import math
import operator
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clarinet.errors import ModelError
from clarinet.ir.captures import captured
from clarinet.symbolic import Extent, Symbolic, simplified

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[Extent, ...]
Precision: TypeAlias = Literal["fp32", "tf32", "fp16"]

BOOL: DType = np.dtype(np.bool_)
INT8: DType = np.dtype(np.int8)
UINT8: DType = np.dtype(np.uint8)
INT16: DType = np.dtype(np.int16)
INT32: DType = np.dtype(np.int32)
UINT32: DType = np.dtype(np.uint32)
INT64: DType = np.dtype(np.int64)
FLOAT16: DType = np.dtype(np.float16)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)


def compute_type(storage: DType) -> DType:
    """The type in which values stored as `storage` are computed and summed."""
    return FLOAT32 if storage == FLOAT16 else storage


def as_extent(n: Any) -> Extent:
    """As `operator.index`, but a symbolic extent stays one."""
    return simplified(n) if isinstance(n, Symbolic) else operator.index(n)


def ceil_div(dividend: Extent, divisor: Extent) -> Extent:
    """For a divisor above zero."""
    return (dividend + divisor - 1) // divisor


def round_up(value: Extent, multiple: int) -> Extent:
    return ceil_div(value, multiple) * multiple


def normalize_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ModelError(f"axis {axis} is out of range for a tensor of rank {rank}")
    return int(axis) % rank


def with_extent(shape: Shape, axis: int, extent: Extent) -> Shape:
    return (*shape[:axis], extent, *shape[axis + 1 :])


@dataclass(frozen=True)
class TensorType:
    shape: Shape
    dtype: DType
    quantization: "Quantization | None" = None
    """Layers heed it, and lower to primitives on the stored numbers, whose types have none."""
    bits: int | None = None
    """The width of a model's integers that have been widened to a byte. Kernels see bytes."""

    @property
    def size(self) -> Extent:
        return math.prod(self.shape)


@dataclass(frozen=True, init=False)
class Quantization:
    """What a tensor's integers stand for: ``real = (integer - zero_point) * scale``.

    Without `axis`, one scale and zero point serve the whole tensor. With it, each position along
    that axis has its own. With `block_size` too, each run of so many elements along the axis has
    its own, in row-major order. With `bits`, the integers use only so many of their type's.
    """

    scale: tuple[float, ...]
    zero_point: tuple[int, ...]
    axis: int | None
    bits: int | None = field(default=None, repr=False)
    block_size: int | None = field(default=None, repr=False)

    def __init__(
        self,
        scale: ArrayLike,
        zero_point: ArrayLike = 0,
        axis: int | None = None,
        bits: int | None = None,
        block_size: int | None = None,
    ):
        scale, zero_point = captured(scale), captured(zero_point)
        scales, zeros = np.ravel(scale).astype(np.float32), np.ravel(zero_point).astype(np.int64)
        if zeros.size not in (1, scales.size):
            raise ModelError(f"{scales.size} scales cannot go with {zeros.size} zero points")
        if scales.size != 1 and axis is None:
            raise ModelError(f"{scales.size} scales need the axis that they run along")
        check_packing(8 if bits is None else bits, block_size)
        object.__setattr__(self, "scale", tuple(scales.tolist()))
        object.__setattr__(self, "zero_point", tuple(np.resize(zeros, scales.size).tolist()))
        object.__setattr__(self, "axis", axis if scales.size != 1 else None)
        object.__setattr__(self, "bits", bits)
        object.__setattr__(self, "block_size", block_size if scales.size != 1 else None)

    def parameters(self, rank: int, extents: Shape = ()) -> tuple[Array, Array]:
        """The scale and the zero point, shaped to broadcast against a tensor of `rank`.

        Those of blocks need its `extents`, and have an element for each block.
        """
        shape: Shape = ()
        if self.axis is not None:
            others = extents if self.block_size else (1,) * rank
            shape = with_extent(others, normalize_axis(self.axis, rank), -1)
        return np.reshape(self.scale, shape), np.reshape(self.zero_point, shape)

    def limits(self, dtype: DType) -> tuple[int, int]:
        """The lowest and the highest integer."""
        return integer_limits(dtype, self.bits)


def integer_limits(dtype: DType, bits: int | None = None) -> tuple[int, int]:
    """The lowest and the highest integer that uses only so many of its type's bits."""
    bits = bits or 8 * dtype.itemsize
    lowest = -(1 << (bits - 1)) if dtype.kind == "i" else 0
    return lowest, lowest + (1 << bits) - 1


def check_packing(bits: object, block_size: object) -> None:
    if not isinstance(bits, int | np.integer) or bits not in (2, 4, 8):
        raise ModelError(f"bits must be 2, 4 or 8, not {bits!r}")
    if block_size is not None and (not isinstance(block_size, int | np.integer) or block_size < 1):
        raise ModelError(f"block_size must be a positive whole number, not {block_size!r}")
