"""Primitives whose scalar expression reads more than the elements in its own place."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from clarinet.ir.expression import Expression
from clarinet.ir.primitives.base import Primitive
from clarinet.ir.types import Array, TensorType

NEAR = 4
"""The bytes in a word."""


class Border(NamedTuple):
    """What lies outside an image, as for `numpy.pad`."""

    mode: Literal["constant", "edge", "reflect"] = "edge"
    value: float = 0


class Tap(NamedTuple):
    """The pixel of an input that lies so far down and to the right."""

    input: int
    dy: int = 0
    dx: int = 0
    border: Border = Border()


@dataclass(frozen=True)
class Stencil(Primitive):
    """An expression of `taps`, on inputs that all have the shape (height, width, ...)."""

    expression: Expression
    taps: tuple[Tap, ...]

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [TensorType(inputs[0].shape, self.expression.dtype)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        return [self.expression.evaluate([_shifted(inputs[x.input], x) for x in self.taps])]


class Shortcut(NamedTuple):
    """A cheaper expression, which gives the same wherever `margin` is not negative."""

    margin: Expression
    """An int32. Bitwise or joins the signs of several in fewer steps than comparisons take."""
    expression: Expression
    ahead: Expression
    """A position that is likely to be fetched soon. It need not be inside the table."""


@dataclass(frozen=True)
class Lookup(Primitive):
    """A map of all inputs but the last, which is a flat table for the expression to fetch from.

    Keeping the positions inside the table is up to the expression. A fetch has a position, or else
    three terms that add up to one, so that fetches can share their work: a start, an offset that is
    the same for all elements, and a step below `NEAR`. Every such step has to be inside the table.
    """

    expression: Expression
    shortcut: Shortcut | None = None

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [TensorType(inputs[0].shape, self.expression.dtype)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        return [self.expression.evaluate(inputs[:-1], table=inputs[-1])]


def _shifted(x: Array, tap: Tap) -> Array:
    (height, width), (mode, value) = x.shape[:2], tap.border
    sides = [(max(-step, 0), max(step, 0)) for step in (tap.dy, tap.dx, *[0] * (x.ndim - 2))]
    padded = (
        np.pad(x, sides, constant_values=value) if mode == "constant" else np.pad(x, sides, mode)
    )
    return padded[max(tap.dy, 0) :, max(tap.dx, 0) :][:height, :width]
