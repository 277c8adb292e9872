"""What every primitive provides."""

from abc import abstractmethod
from collections.abc import Sequence

from clarinet.ir.types import Array, TensorType


class Primitive:
    """An operation on whole tensors: a shape rule and a plain NumPy definition.

    The definition is at once the reference device, the constant folder and the kernels' oracle.
    Subclasses are frozen dataclasses. It is no `ABC`, which would slow every `isinstance` down.
    """

    @abstractmethod
    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        """The outputs' types. Raises `ModelError` if the inputs do not fit."""

    @abstractmethod
    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        """The outputs' values, which the caller rounds to the outputs' types."""

    @property
    def is_static(self) -> bool:
        """False if it has symbolic extents that the types of its tensors might not show."""
        return True

    def fingerprint(self) -> str:
        """Text that two primitives share only if they compute the same."""
        return repr(self)
