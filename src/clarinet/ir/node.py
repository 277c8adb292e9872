"""Nodes: primitives applied to tensors, and the model's names for them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np

from clarinet.ir.expression import in_half_if_it_fits
from clarinet.ir.primitives import Foreign, Primitive
from clarinet.ir.types import FLOAT16, Array, Precision
from clarinet.symbolic import Symbolic, mapped_extents

if TYPE_CHECKING:
    from clarinet.ir.tensor import Tensor

T = TypeVar("T")

_precision: ContextVar[Precision] = ContextVar("precision", default="fp32")
_names: ContextVar[tuple[str, ...]] = ContextVar("names", default=())


class _Setting(Generic[T]):
    """A variable's value within a block. Every node enters some, and `contextmanager` is slow."""

    def __init__(self, variable: ContextVar[T], value: T) -> None:
        self._variable, self._value = variable, value

    def __enter__(self) -> None:
        self._token = self._variable.set(self._value)

    def __exit__(self, *_: object) -> None:
        self._variable.reset(self._token)


def named(*names: str) -> AbstractContextManager[None]:
    """Nodes made inside the block stand for the model's nodes of these names."""
    return _Setting(_names, tuple(dict.fromkeys(names)) if len(names) > 1 else names)


def computing_in(precision: Precision) -> AbstractContextManager[None]:
    """Nodes made inside the block may round float32 as `precision` allows."""
    return _Setting(_precision, precision)


class _InPlaceOf:
    def __init__(self, node: Node) -> None:
        self._node = node

    def __enter__(self) -> None:
        self._tokens = _names.set(self._node.names), _precision.set(self._node.precision)

    def __exit__(self, *_: object) -> None:
        _names.reset(self._tokens[0])
        _precision.reset(self._tokens[1])


def in_place_of(node: Node) -> AbstractContextManager[None]:
    """Nodes made inside the block have the names and the precision of `node`."""
    return _InPlaceOf(node)


def current_names() -> tuple[str, ...]:
    return _names.get()


@dataclass(eq=False, repr=False)
class Node:
    primitive: Primitive
    inputs: tuple[Tensor, ...]
    names: tuple[str, ...] = field(default_factory=current_names)
    precision: Precision = field(default_factory=_precision.get)
    outputs: tuple[Tensor, ...] = ()

    @property
    def label(self) -> str:
        """How a message refers to this node."""
        return ", ".join(map(repr, self.names)) or type(self.primitive).__name__

    def evaluate(
        self, inputs: Sequence[Array], value_of: Callable[[Symbolic], int] = int
    ) -> list[Array]:
        """A float16 tensor that overflows has a float32 value, among the inputs too."""
        primitive = self.primitive
        if not all(x.is_static for x in (*self.inputs, *self.outputs)):
            primitive = mapped_extents(primitive, value_of)
        if isinstance(primitive, Foreign):
            inputs = as_declared(inputs, self.inputs)
        with np.errstate(all="ignore"):  # Infinities and NaNs are results, as on a device.
            return [
                in_half_if_it_fits(value) if x.dtype == FLOAT16 else np.asarray(value, x.dtype)
                for value, x in zip(primitive.evaluate(inputs), self.outputs, strict=True)
            ]


def as_declared(values: Iterable[Array], tensors: Iterable[Tensor]) -> list[Array]:
    """Each value in its tensor's type, in which what has overflowed half is infinite."""
    with np.errstate(over="ignore"):
        return [np.asarray(value, x.dtype) for value, x in zip(values, tensors, strict=True)]


def ancestors(outputs: Iterable[Tensor], stop: Callable[[Tensor], bool]) -> list[Node]:
    """The nodes that compute `outputs` from tensors for which `stop` holds, producers first."""
    order: list[Node] = []
    seen: set[Node] = set()
    # Not recursive: models are deeper than Python's stack.
    pending: list[Tensor | Node] = [*reversed(list(outputs))]
    while pending:
        item = pending.pop()
        if isinstance(item, Node):
            order.append(item)
        elif item.node is not None and item.node not in seen and not stop(item):
            seen.add(item.node)
            pending += [item.node, *reversed(item.node.inputs)]
    return order
