"""A packed matrix on the device. Every kernel reads this one layout, so there is one copy.

A word holds a run of one column's levels, or a single float. The words lie in panels of a few
columns, row after row, so that a vector is the same run of neighbouring columns. The scales and the
zero points are further arrays of such panels, with a row for each block.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from clarinet.ir.index_map import IndexMap
from clarinet.ir.packing import Packing
from clarinet.ir.primitives import Pad, Reinterpret
from clarinet.ir.tensor import Tensor, apply
from clarinet.ir.types import FLOAT16, FLOAT32, UINT32, DType, round_up
from clarinet.kernels.codegen.accessors import Accessor
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Storage
from clarinet.kernels.ops.movement.copies import padded_copy, with_contiguous_rows
from clarinet.kernels.targets.profile import Profile

_WORDS = {"integer": UINT32, "float16": FLOAT16, "bfloat16": np.dtype(np.uint16)}


class Reader(NamedTuple):
    """What the macros of `expand.cl` need to know of a matrix."""

    packing: Packing
    per_word: int
    words: Accessor
    scales: Accessor | None
    zero_points: Accessor | None
    has_whole_zero_points: bool
    hides_exponents: bool = False
    """Behind the kernel's argument `hidden_zero`. NVIDIA masks a word and sets its exponent in one
    instruction only if one of the two numbers is in a register."""

    @property
    def expanded(self) -> Accessor:
        """For the parts of a GEMM that ask its weights only for their type and their width."""
        return replace(self.words, dtype=FLOAT32)


@dataclass(frozen=True)
class PackedMatrix:
    packing: Packing
    words: Operand
    """(words, columns), where the columns are whole panels."""
    parameters: tuple[Operand, ...]
    """The scales and the zero points that it has, each (blocks, columns)."""

    @staticmethod
    def of(profile: Profile, packing: Packing, parts: Sequence[Operand]) -> "PackedMatrix":
        content, *parameters = (x for part in parts if (x := part.as_constant()) is not None)
        row_bytes = round_up(packing.depth, packing.step) * packing.bits // 8
        rows = _filled(content[:, :row_bytes], len(content), row_bytes)
        words = apply(Reinterpret(_WORDS[packing.element]), rows.reshape(-1))
        width = panel_width(profile)
        panels = (_in_panels(x, width) for x in (words.reshape(len(rows), -1), *parameters))
        return PackedMatrix(packing, next(panels), tuple(panels))

    @property
    def per_word(self) -> int:
        return 8 * self.words.dtype.itemsize // self.packing.bits

    @property
    def depth(self) -> int:
        """In whole steps."""
        return self.words.shape[0] * self.per_word

    def declare(self, kernel: KernelBuilder, width: int, name: str = "weights") -> Reader:
        words = kernel.input(f"{name}_words", self.words, width)
        pairs = zip(("scales", "zero_points"), self.parameters, strict=False)
        parameters = [kernel.input(f"{name}_{kind}", x, width, FLOAT32) for kind, x in pairs]
        scales, zero_points, *_ = *parameters, None, None
        is_whole = all(x.dtype.kind != "f" for x in self.parameters[1:])
        return Reader(self.packing, self.per_word, words, scales, zero_points, is_whole)


def panel_width(profile: Profile) -> int:
    """On a CPU that of a register tile, and on a GPU that of a cache line."""
    if profile.runs_items_in_turn:
        return profile.vector_width * (4 if profile.accumulators > 16 else 2)
    return 16 if profile.schedule == "local" else 32


def _in_panels(by_column: Tensor, width: int) -> Operand:
    columns, rows = round_up(len(by_column), width), by_column.shape[1]
    content = _filled(by_column, columns, rows).reshape(-1, width, rows).transpose(0, 2, 1)
    index_map = IndexMap.dense(content.extents).transposed((1, 0, 2)).reshaped((rows, columns))
    return Operand(Storage(content.numel, content.dtype, content), index_map)


def _filled(x: Tensor, *shape: int) -> Tensor:
    """With zeros, up to that shape."""
    padding = tuple((0, wanted - n) for wanted, n in zip(shape, x.shape, strict=True))
    return x if x.shape == shape else apply(Pad(padding), x)


def whole_steps(emitter: Emitter, x: Operand, matrix: PackedMatrix, dtype: DType) -> Operand:
    """The rows of `x` as `dtype`, contiguous, and with zeros up to the matrix's depth."""
    missing = matrix.depth - matrix.packing.depth
    if not missing and x.dtype == dtype:
        return with_contiguous_rows(emitter, x)
    return padded_copy(emitter, x, Pad(((0, 0), (0, missing))), dtype)
