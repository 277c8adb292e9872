"""Flash decoding: a few queries cannot fill a device, so their keys are split."""

from dataclasses import dataclass

from clarinet.ir.types import ceil_div
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand
from clarinet.kernels.ops.attention.problem import Problem
from clarinet.symbolic import Extent, indicator, maximum, minimum, surely_equal, typical

_TASKS_IN_A_UNIT, _MOST_SPLITS = 4, 32


@dataclass(frozen=True)
class Splits:
    """Their count is a formula, so that a growing cache needs no further kernel.

    While it is 1, the first kernel stores the result itself, and the second is not launched.
    """

    count: Extent
    sums: Operand
    """(batch, heads, queries, splits, width)"""
    rows: Operand
    """(batch, heads, queries, splits, 2): the peak and the total."""

    @staticmethod
    def of(
        emitter: Emitter, problem: Problem, queries: Extent, tasks: Extent, fewest_keys: int
    ) -> "Splits":
        """For so many `queries`, which make so many `tasks` without any split."""
        wanted = ceil_div(_TASKS_IN_A_UNIT * emitter.profile.compute_units, typical(tasks))
        keys = emitter.choose("keys in a split", [fewest_keys, fewest_keys // 4, fewest_keys * 4])
        count = minimum(maximum(problem.key_count // keys, 1), min(wanted, _MOST_SPLITS))
        shape = problem.batch, problem.heads, queries, count
        sums, rows = (Operand.fresh((*shape, n), problem.dtype) for n in (problem.width, 2))
        return Splits(count, sums, rows)

    def declare(self, kernel: KernelBuilder, width: int) -> bool:
        """Returns whether there may be several."""
        if surely_equal(self.count, 1):
            return False
        kernel.extent("splits", self.count)
        kernel.destination("partial_sums", self.sums, width)
        kernel.destination("partial_rows", self.rows, 1)
        return True

    def merge(self, emitter: Emitter, problem: Problem) -> None:
        if surely_equal(self.count, 1):
            return
        kernel, width = KernelBuilder(emitter), emitter.vector_width(problem.width)
        kernel.input("partial_sums", self.sums, width)
        kernel.input("partial_rows", self.rows)
        kernel.output(problem.result, width)
        kernel.loop_end("splits", self.count)
        items = kernel.grid(
            ("batch", problem.batch * indicator(self.count - 1), 1),
            ("head", problem.heads, 1),
            ("query", self.sums.shape[2], 1),
            ("column", problem.width, width),
        )
        variables = problem.declare_rows(kernel)
        kernel.launch("ops/attention/merge_splits.cl", items, may_split=False, **variables)
