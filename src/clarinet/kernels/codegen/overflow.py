"""Flags that kernels raise when a value is too large for the half in which they store it."""

from collections.abc import Mapping
from typing import NamedTuple

from clarinet.ir.index_map import IndexMap
from clarinet.ir.types import UINT8
from clarinet.kernels.codegen.layout import OVERFLOW_FLAGS
from clarinet.kernels.codegen.operands import Operand, Storage

FLAGS = Storage(OVERFLOW_FLAGS, UINT8)
"""The runtime places it where it starts as zeros and lasts from run to run."""


def flag_at(position: int) -> Operand:
    return Operand(FLAGS, IndexMap((), position))


class OverflowFlags(NamedTuple):
    """Which flag a kernel raises, by where it stores."""

    by_destination: Mapping[Storage, Operand | None] = {}
    """For the nodes' own results."""
    otherwise: Operand | None = None
    """For copies of operands, and for sums."""
    share_the_arena: bool = False
    """Whether they are in the same buffer as all that the kernels store. A further one would make
    a launch on NVIDIA 4% slower."""

    def flag_for(self, destination: Operand) -> Operand | None:
        return self.by_destination.get(destination.storage, self.otherwise)
