"""Primitives whose values follow from extents alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clarinet.ir import limits
from clarinet.ir.primitives.base import Primitive
from clarinet.ir.types import INT32, Array, TensorType
from clarinet.symbolic import Extent


@dataclass(frozen=True)
class Sizes(Primitive):
    """A small tensor of integers of which some are symbolic, such as a shape."""

    values: tuple[Extent, ...]
    type: TensorType

    @property
    def is_static(self) -> bool:
        return False

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [self.type]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        return [np.array(self.values, self.type.dtype).reshape(self.type.shape)]


@dataclass(frozen=True)
class Iota(Primitive):
    """The integers from zero up to `count`."""

    count: Extent

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [TensorType((self.count,), INT32)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        return [limits.counting(self.count, INT32)]
