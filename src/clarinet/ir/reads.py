"""The elements that a trace needs of a tensor. Where they depend on data, a run reads them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from clarinet.errors import ModelError, UnsupportedError
from clarinet.ir.expression import Expression
from clarinet.ir.primitives import Concatenate, Map, Primitive, Sizes, View
from clarinet.ir.size_folding import LONGEST_SHAPE
from clarinet.symbolic import Extent, is_static, simplified, surely_equal

if TYPE_CHECKING:
    from clarinet.ir.tensor import Tensor

T = TypeVar("T")


class NotConstantError(UnsupportedError):
    """Tracing needs the value of a tensor that depends on the model's inputs."""

    def __init__(self, tensor: Tensor) -> None:
        super().__init__(
            f"the value of {tensor} decides a shape or an option, but it is known only at run time"
        )


run_time_reader: ContextVar[Callable[[Tensor], list[Extent]]] = ContextVar("run_time_reader")
"""Whoever traces can set this, to answer `read_bits`."""


def once_per_tensor(function: Callable[[Tensor], T]) -> Callable[[Tensor], T]:
    """For what makes a run read a count. Asked again, it gives the same symbol, with no read."""

    @functools.wraps(function)
    def remembered(x: Tensor) -> T:
        if not x.needs_data:  # It may outlive the trace.
            return function(x)
        derived = x._derived = x._derived or {}
        result: T = derived[function] if function in derived else function(x)
        derived[function] = result
        return result

    return remembered


@once_per_tensor
def read_bits(x: Tensor) -> list[Extent]:
    """A symbol for each element, which a run has to read. That of a float stands for its bits."""
    if (read := run_time_reader.get(None)) is None:
        raise NotConstantError(x)
    return read(x)


def extents_in(x: Tensor) -> list[Extent]:
    """The elements of a small tensor of integers, unpinned. A run reads them if it has to."""
    if x.dtype.kind != "f" and not x.is_constant:
        if x.node is not None and isinstance(x.node.primitive, Sizes):
            return list(map(simplified, x.node.primitive.values))
        # Arithmetic on extents that has no formula, as in floats, is read like a count.
        is_shape = is_static(*x.extents) and x.numel <= LONGEST_SHAPE
        if x.needs_data or (is_shape and run_time_reader.get(None) is not None):
            return list(_extents_from_data(x))
    return list(x.fold().ravel().tolist())


def _extents_from_data(x: Tensor) -> Sequence[Extent]:
    """Of a shape that is put together from counts and known extents, only the counts are read."""
    if (node := x.node) and is_static(*x.extents) and x.numel <= LONGEST_SHAPE:
        if len(node.inputs) == 1 and _keeps_values(node.primitive, node.inputs[0], x):
            return extents_in(node.inputs[0])
        if isinstance(node.primitive, Concatenate) and node.primitive.axis == 0:
            return [n for part in node.inputs for n in extents_in(part)]
    return read_bits(x)


def _keeps_values(primitive: Primitive, source: Tensor, result: Tensor) -> bool:
    """Whether it is a reshape, or a cast to wider integers."""
    if isinstance(primitive, View):
        return primitive.index_map.is_dense and surely_equal(source.numel, result.numel)
    is_wider = source.dtype.kind == result.dtype.kind and np.can_cast(source.dtype, result.dtype)
    conversion = Expression.conversion(source.dtype, result.dtype)
    return is_wider and isinstance(primitive, Map) and primitive.expression == conversion


def read_count(x: Tensor) -> Extent:
    """A number of things that the data decides. It is a new symbol, so no count is traced again."""
    (count,) = extents_in(x)
    if count < 0:
        raise ModelError(f"a count cannot be {count}")
    return count
