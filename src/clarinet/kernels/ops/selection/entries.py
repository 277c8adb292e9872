"""What the stages of a sort hand to each other."""

from typing import NamedTuple

import numpy as np

from clarinet.ir.types import INT32, DType, compute_type
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.operands import Operand
from clarinet.symbolic import Extent


class Entries(NamedTuple):
    """Rows of values to sort by, and where each comes from, unless that is where it lies."""

    values: Operand
    positions: Operand | None = None

    @property
    def key_type(self) -> DType:
        """That of unsigned integers in the same order as the values."""
        return np.dtype(f"u{compute_type(self.values.dtype).itemsize}")

    def fresh(self, length: Extent) -> "Entries":
        """Room for so many of each row, as keys."""
        shape = self.values.shape[0], length
        return Entries(Operand.fresh(shape, self.key_type), Operand.fresh(shape, INT32))

    def read_by(self, kernel: KernelBuilder, width: int = 1) -> None:
        """Declare what the macros of entries.cl use."""
        kernel.input("x", self.values, width)
        if self.positions is not None:
            kernel.input("positions", self.positions)
        kernel.extent("length", self.values.shape[1])

    def written_by(self, kernel: KernelBuilder) -> None:
        assert self.positions is not None
        kernel.destination("keys", self.values, 1)
        kernel.destination("out", self.positions, 1)
