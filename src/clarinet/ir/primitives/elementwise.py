"""Primitives that apply a scalar expression."""

from collections.abc import Sequence
from dataclasses import dataclass

from clarinet.ir.expression import Expression
from clarinet.ir.primitives.base import Primitive
from clarinet.ir.types import Array, TensorType


@dataclass(frozen=True)
class Map(Primitive):
    """An expression of inputs that all have the same shape. Broadcasting is a view."""

    expression: Expression

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [TensorType(inputs[0].shape, self.expression.dtype)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        return [self.expression.evaluate(inputs)]


@dataclass(frozen=True)
class Fused(Primitive):
    """A producer of the first `arity` inputs, then a map of its result and the other inputs."""

    producer: Primitive
    arity: int
    epilogue: Expression

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        (produced,) = self.producer.infer(inputs[: self.arity])
        return [TensorType(produced.shape, self.epilogue.dtype)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        produced = self.producer.evaluate(inputs[: self.arity])
        return [self.epilogue.evaluate([*produced, *inputs[self.arity :]])]


def producer_of(primitive: Primitive) -> Primitive:
    """`primitive` without its epilogue."""
    return primitive.producer if isinstance(primitive, Fused) else primitive
