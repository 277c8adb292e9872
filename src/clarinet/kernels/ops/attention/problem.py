"""What every kernel of attention is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from clarinet.ir.primitives import Attention, AttentionInputs
from clarinet.ir.types import DType, compute_type
from clarinet.kernels.codegen import printing
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.symbolic import Extent


@dataclass(frozen=True)
class Problem:
    """A head's features and the heads that share keys are pinned, since no program varies them."""

    primitive: Attention
    inputs: AttentionInputs[Operand]
    result: Result
    """(batch, heads, queries, width)"""
    batch: Extent
    heads: Extent
    query_count: Extent
    key_count: Extent
    sharing: int
    """Heads of queries for each head of keys."""
    depth: int
    width: int

    @staticmethod
    def of(primitive: Attention, inputs: Sequence[Operand], result: Result) -> "Problem":
        x = primitive.named(inputs)
        batch, heads, query_count, depth = x.queries.shape
        _, key_heads, key_count, width = x.values.shape
        sharing = 1 if heads == key_heads else int(heads // key_heads)
        by_head = result.rearranged(lambda y: y.transposed(0, 2, 1, 3))
        sizes = batch, heads, query_count, key_count, sharing, int(depth), int(width)
        return Problem(primitive, x, by_head, *sizes)

    @property
    def key_heads(self) -> Extent:
        return self.inputs.keys.shape[1]

    @property
    def dtype(self) -> DType:
        """In which it is computed."""
        return compute_type(self.inputs.queries.dtype)

    def declare(
        self, kernel: KernelBuilder, width: int, scores: int, *, along_queries: bool = False
    ) -> dict[str, Any]:
        """Its inputs, and the variables of `softmax.cl`.

        Features are read `width` at a time, and the scoring takes vectors of so many `scores`.
        These run along the keys, or else `along_queries`, which is then the last coordinate.
        """
        x, shape = self.inputs, (self.batch, self.heads, self.query_count, self.key_count)
        for name, operand in ("queries", x.queries), ("keys", x.keys), ("values", x.values):
            kernel.input(name, operand, width, self.dtype)
        for name, span in ("starts", x.starts), ("ends", x.ends):
            if span:
                kernel.input(name, span, scores if along_queries else 1)
        order = (0, 1, 3, 2) if along_queries else (0, 1, 2, 3)
        spread = tuple(y.broadcast(shape).transposed(*order) for y in x.operands)
        kernel.epilogue("scoring", Result(x.queries, self.primitive.scoring, spread), scores)
        return self.declare_rows(kernel) | {
            "has_starts": self.primitive.has_starts,
            "has_ends": self.primitive.has_ends,
            "sharing": self.sharing,
            "depth": self.depth,
        }

    def declare_rows(self, kernel: KernelBuilder) -> dict[str, Any]:
        """Only what it takes to finish a row of the result."""
        if self.inputs.sinks:
            kernel.input("sinks", self.inputs.sinks)
        kernel.extent("query_count", self.query_count)
        kernel.extent("key_count", self.key_count)
        return {
            "real": printing.register_type(self.dtype),
            "width": self.width,
            "has_sinks": self.primitive.has_sinks,
            "zeroed": self.primitive.zeroed,
        }
