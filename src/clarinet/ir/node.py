"""Nodes: primitives applied to tensors, and the model's names for them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from clarinet.ir.primitives import Primitive
from clarinet.ir.types import Array

if TYPE_CHECKING:
    from clarinet.ir.tensor import Tensor

Precision: TypeAlias = Literal["fp32", "tf32", "fp16"]

_precision: ContextVar[Precision] = ContextVar("precision", default="fp32")
_names: ContextVar[tuple[str, ...]] = ContextVar("names", default=())


@contextmanager
def named(*names: str) -> Iterator[None]:
    """Nodes made inside the block stand for the model's nodes of these names."""
    token = _names.set(tuple(dict.fromkeys(names)))
    try:
        yield
    finally:
        _names.reset(token)


@contextmanager
def computing_in(precision: Precision) -> Iterator[None]:
    """Nodes made inside the block may round float32 as `precision` allows."""
    token = _precision.set(precision)
    try:
        yield
    finally:
        _precision.reset(token)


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

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        with np.errstate(all="ignore"):  # Infinities and NaNs are results, as on a device.
            values = self.primitive.evaluate(inputs)
            return [np.asarray(v, out.dtype) for v, out in zip(values, self.outputs, strict=True)]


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
