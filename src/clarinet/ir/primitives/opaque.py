"""Primitives whose values come from a Python function."""

import hashlib
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from clarinet.ir.primitives.base import Primitive
from clarinet.ir.types import Array, TensorType


@dataclass(frozen=True)
class Constant(Primitive):
    """A value that is loaded whenever it is needed, so that weights need not stay in memory."""

    load: Callable[[], Array]
    type: TensorType

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [self.type]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        return [self.load()]

    def fingerprint(self) -> str:
        return hashlib.sha256(np.ravel(self.load()).view(np.uint8).data).hexdigest()


@dataclass(frozen=True)
class Foreign(Primitive):
    """An operator that Clarinet does not define. It can only run on the host, for `reason`."""

    function: Callable[[Sequence[Array]], list[Array]]
    outputs: tuple[TensorType, ...]
    reason: str

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return list(self.outputs)

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        return self.function(inputs)

    def fingerprint(self) -> str:
        return uuid.uuid4().hex
