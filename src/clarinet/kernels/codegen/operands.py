"""Tensors as kernels see them: a piece of memory and an index map into it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from clarinet.ir.expression import Expression
from clarinet.ir.index_map import IndexMap, Span
from clarinet.ir.tensor import Tensor, unview, view
from clarinet.ir.types import DType, Shape
from clarinet.symbolic import Extent, surely_equal


@dataclass(frozen=True, eq=False)
class Window:
    """A part of a storage that moves by `stride` in each round of a loop. Both count bytes.

    It is aligned for the widest vector that fits in it.
    """

    storage: Storage
    start: Extent
    stride: Extent
    alternates: bool
    """Whether it moves back again after each odd round."""


@dataclass(frozen=True, eq=False)
class Storage:
    """Device memory that the runtime has yet to place. It is filled with `content`, if any."""

    size: Extent
    dtype: DType
    content: Tensor | None = None
    sizes: tuple[Extent, ...] | None = None
    """Or else with these, whenever a plan is bound to other sizes."""
    window: Window | None = None
    """If it has no memory of its own."""
    is_image: bool = False
    """Whether its `content`, of the shape (height, width, 4), is an image and not a buffer."""

    @property
    def home(self) -> Storage:
        return self.window.storage if self.window else self

    @property
    def is_computed(self) -> bool:
        return self.content is None and self.sizes is None

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


@dataclass(frozen=True)
class Operand:
    storage: Storage
    index_map: IndexMap
    read_as: DType | None = None
    """Another type as which to read the storage's bytes. The index map counts in that type."""

    @staticmethod
    def fresh(shape: Shape, dtype: DType) -> Operand:
        return Operand(Storage(math.prod(shape), dtype), IndexMap.dense(shape))

    @staticmethod
    def constant(tensor: Tensor) -> Operand:
        """`tensor` in row-major order, but with whatever it broadcasts stored once.

        If it is a symbolic part of a constant, all of that is stored as it lies.
        """
        source, index_map = unview(tensor)
        distinct = tuple((x,) for x in index_map.digits if not surely_equal(x.stride, 0))
        if not (part := replace(index_map, axes=distinct)).is_static:
            return Operand(Storage(source.numel, source.dtype, source), index_map)
        content = view(source, part)
        stored = iter(IndexMap.dense(content.extents).axes)
        digits = [(x,) if surely_equal(x.stride, 0) else next(stored) for x in index_map.digits]
        spread = IndexMap(tuple(digits)).reshaped(tensor.extents)
        return Operand(Storage(content.numel, content.dtype, content), spread)

    @property
    def shape(self) -> Shape:
        return self.index_map.shape

    @property
    def dtype(self) -> DType:
        return self.read_as or self.storage.dtype

    @property
    def is_whole(self) -> bool:
        """Whether this is all of its storage, in row-major order."""
        return self.index_map.is_dense and surely_equal(self.index_map.size, self.storage.size)

    @property
    def is_constant(self) -> bool:
        """Whether it is the same for every shape, so that it can be packed on loading."""
        return self.storage.content is not None and self.index_map.is_static

    def stride(self, axis: int) -> Extent:
        """0 for an axis that has no single one."""
        stride = self.index_map.stride(axis)
        return 0 if stride is None else stride

    def as_constant(self) -> Tensor | None:
        content = self.storage.content
        return view(content, self.index_map) if content is not None and self.is_constant else None

    def through(self, index_map: IndexMap) -> Operand:
        return Operand(self.storage, index_map.of(self.index_map), self.read_as)

    def reshaped(self, *shape: Extent) -> Operand:
        return Operand(self.storage, self.index_map.reshaped(shape), self.read_as)

    def transposed(self, *order: int) -> Operand:
        return Operand(self.storage, self.index_map.transposed(order), self.read_as)

    def broadcast(self, shape: Shape) -> Operand:
        return Operand(self.storage, self.index_map.broadcast(shape), self.read_as)

    def sliced(self, spans: Sequence[Span]) -> Operand:
        return Operand(self.storage, self.index_map.sliced(spans), self.read_as)


@dataclass(frozen=True)
class Result:
    """What a kernel does with each value: it applies `epilogue`, then stores to `destination`.

    The epilogue's arguments are that value, unless the kernel is a plain map, and then `operands`,
    which have the destination's shape.
    """

    destination: Operand
    epilogue: Expression
    operands: tuple[Operand, ...] = ()
    table: Operand | None = None
    """What the epilogue fetches from, if it does."""

    @staticmethod
    def plain(destination: Operand) -> Result:
        return Result(destination, Expression.identity(destination.dtype))

    @property
    def shape(self) -> Shape:
        return self.destination.shape

    def rearranged(self, change: Callable[[Operand], Operand]) -> Result:
        destination, *operands = map(change, (self.destination, *self.operands))
        return replace(self, destination=destination, operands=tuple(operands))

    def reshaped(self, *shape: Extent) -> Result:
        return self.rearranged(lambda operand: operand.reshaped(*shape))
