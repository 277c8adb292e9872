"""Primitives that only move elements."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from clarinet.errors import ModelError
from clarinet.ir.index_map import IndexMap
from clarinet.ir.primitives.base import Primitive
from clarinet.ir.types import Array, DType, TensorType, with_extent
from clarinet.symbolic import Extent, indicator, is_static

Padding: TypeAlias = tuple[tuple[Extent, Extent], ...]
PadMode: TypeAlias = Literal["constant", "edge", "reflect", "symmetric", "wrap"]


@dataclass(frozen=True)
class View(Primitive):
    """The input's elements, in row-major order, seen through an index map."""

    index_map: IndexMap

    @property
    def is_static(self) -> bool:
        return self.index_map.is_static

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        (x,) = inputs
        # A symbolic one is a reshape or a slice, which have guards of their own.
        if self.is_static and ((reach := self.index_map.reach).start < 0 or reach.stop > x.size):
            raise ModelError(f"a view of shape {self.index_map.shape} reaches outside {x.shape}")
        return [TensorType(self.index_map.shape, x.dtype)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        return [self.index_map.apply(inputs[0])]


@dataclass(frozen=True)
class Reinterpret(Primitive):
    """The bytes of a vector, as elements of another size."""

    dtype: DType

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        (x,) = inputs
        return [TensorType((x.size * x.dtype.itemsize // self.dtype.itemsize,), self.dtype)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        return [np.ascontiguousarray(inputs[0]).view(self.dtype)]


@dataclass(frozen=True)
class Concatenate(Primitive):
    axis: int

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        first, *others = [(len(x.shape), with_extent(x.shape, self.axis, 0)) for x in inputs]
        if any(other != first for other in others):
            shapes = ", ".join(str(x.shape) for x in inputs)
            raise ModelError(f"shapes {shapes} cannot be concatenated along axis {self.axis}")
        total = sum(x.shape[self.axis] for x in inputs)
        return [TensorType(with_extent(inputs[0].shape, self.axis, total), inputs[0].dtype)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        return [np.concatenate(inputs, self.axis)]


@dataclass(frozen=True)
class Update(Primitive):
    """Inputs: a base, new rows, and an int32 for each item of the first axis.

    The base is extended with zeros to `length` along `axis`, and each item gets its rows from that
    position on. Rows that would lie outside are dropped. If it `truncates`, zeros follow them.
    """

    axis: int
    length: Extent
    truncates: bool = False

    @property
    def is_static(self) -> bool:
        return is_static(self.length)

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        base, rows, starts = inputs
        shape = with_extent(base.shape, self.axis, self.length)
        if len(rows.shape) != len(shape) or with_extent(rows.shape, self.axis, 0) != with_extent(
            shape, self.axis, 0
        ):
            raise ModelError(f"rows of shape {rows.shape} do not fit a cache of {base.shape}")
        if starts.shape != shape[:1]:
            raise ModelError(f"a cache of shape {base.shape} needs one position for each item")
        return [TensorType(shape, base.dtype)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        base, rows, starts = inputs
        shape = with_extent(base.shape, self.axis, self.length)
        result = np.zeros(shape, np.result_type(base, rows))
        by_row = (np.moveaxis(x, self.axis, 1) for x in (result, base, rows))
        for item, old, new, start in zip(*by_row, starts.tolist(), strict=True):
            kept = old[: max(start, 0)] if self.truncates else old
            item[: len(kept)] = kept
            new = new[max(-start, 0) : max(self.length - start, 0)]
            item[max(start, 0) :][: len(new)] = new
        return [result]


@dataclass(frozen=True)
class Pad(Primitive):
    """`padding` elements before and after each axis, filled as by `numpy.pad`."""

    padding: Padding
    mode: PadMode = "constant"
    value: float = 0

    @property
    def is_static(self) -> bool:
        return all(is_static(*sides) for sides in self.padding)

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        (x,) = inputs
        if self.mode != "constant" and x.size == 0:
            raise ModelError(f"an empty tensor has no elements to pad with in mode {self.mode!r}")
        shape = tuple(n + sum(sides) for n, sides in zip(x.shape, self.padding, strict=True))
        return [TensorType(shape, x.dtype)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        if self.mode == "constant":
            return [np.pad(inputs[0], self.padding, constant_values=self.value)]
        return [np.pad(inputs[0], self.padding, self.mode)]


@dataclass(frozen=True)
class Gather(Primitive):
    """Inputs: the data, then for each of `axes` the coordinates to read along it.

    The coordinates have the output's shape and the data's rank; along the other axes an element
    keeps its place. A negative coordinate counts from the end, and any outside the data is clamped.
    """

    axes: tuple[int, ...]

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        data, indices = inputs[:2]
        kept = [axis for axis in range(len(data.shape)) if axis not in self.axes]
        if (
            len(indices.shape) != len(data.shape)
            or any(indices.shape[axis] > data.shape[axis] for axis in kept)
            or indicator(indices.size) > indicator(data.size)
            or not all(0 <= axis < len(data.shape) for axis in self.axes)
        ):
            raise ModelError(f"indices of shape {indices.shape} do not fit data of {data.shape}")
        if indices.dtype.kind not in "iu":
            raise ModelError(f"indices must be integers, not {indices.dtype}")
        return [TensorType(indices.shape, data.dtype)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        data, *indices = inputs
        coordinates: list[Array] = list(np.indices(indices[0].shape, sparse=True))
        for axis, index in zip(self.axes, indices, strict=True):
            extent = data.shape[axis]
            coordinates[axis] = np.clip(index.astype(np.int64), -extent, extent - 1)
        return [data[tuple(coordinates)]]


@dataclass(frozen=True)
class Resample(Primitive):
    """Inputs: the data, then for each of `axes` a table of positions and one of weights.

    Row i of the tables says which inputs along that axis are summed into output i, and with what
    weights. Every filter and every convention for coordinates is just another table. The highest
    and the lowest position of a row differ by less than its length.

    Integer data is summed in the weights' type, and in one order, so that it rounds alike anywhere.
    """

    axes: tuple[int, ...]

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        shape = inputs[0].shape
        for axis, positions in zip(self.axes, inputs[1::2], strict=True):
            if indicator(positions.size) > indicator(shape[axis]):
                raise ModelError(f"a tensor of shape {inputs[0].shape} has nothing to resample")
            shape = with_extent(shape, axis, positions.shape[0])
        return [TensorType(shape, inputs[0 if inputs[0].dtype.kind == "f" else -1].dtype)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        x = inputs[0]
        if x.dtype.kind != "f":
            return [self._in_order(x.astype(inputs[-1].dtype), inputs[1::2], inputs[2::2])]
        for axis, positions, weights in zip(self.axes, inputs[1::2], inputs[2::2], strict=True):
            taps = np.moveaxis(x, axis, -1)[..., positions]
            x = np.moveaxis((taps * weights).sum(-1), -1, axis)
        return [x]

    def _in_order(self, x: Array, positions: Sequence[Array], weights: Sequence[Array]) -> Array:
        """The first axis's taps vary fastest."""
        total = np.zeros((), x.dtype)
        for taps in np.ndindex(*(table.shape[1] for table in reversed(positions))):
            term = x
            for axis, tap, at, share in zip(self.axes, taps[::-1], positions, weights, strict=True):
                along_axis = with_extent((1,) * x.ndim, axis, len(at))
                term = term.take(at[:, tap], axis) * share[:, tap].reshape(along_axis)
            total = total + term
        return total
