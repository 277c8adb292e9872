"""Signatures: what a run's inputs are, apart from their extents."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from clarinet.ir.types import Array, DType, Shape
from clarinet.runtime.arrays import Value


class Typed(Protocol):
    @property
    def shape(self) -> Shape: ...

    @property
    def dtype(self) -> DType: ...


class Input(NamedTuple):
    name: str
    dtype: DType
    rank: int


Signature: TypeAlias = tuple[Input, ...]


class Shapes(NamedTuple):
    """Those that one input may have."""

    shape: tuple[Any, ...]
    """Each extent is a number or a range."""
    dtype: DType
    example: Value | None = None


def ones(shape: Shape, dtype: DType) -> Array:
    """What stands for an input of which only the shape is given."""
    return np.broadcast_to(np.ones((), dtype), shape)


def signature_of(inputs: Mapping[str, Typed]) -> Signature:
    return tuple(Input(name, x.dtype, len(x.shape)) for name, x in inputs.items())
