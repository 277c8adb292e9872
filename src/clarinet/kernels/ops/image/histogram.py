"""Histograms, with privatized bins. They count integers, so their results repeat."""

from collections.abc import Sequence

from clarinet.ir.primitives import Count, Reduce
from clarinet.ir.types import INT32, ceil_div, round_up
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.reduction.reduce import emit_reduce

_TALLIES_FOR_A_UNIT = 4
# A CPU would wait for each increment of a bin that the last element has just gone into.
_COPIES_OF_A_TALLY = 8


def emit_count(emitter: Emitter, count: Count, inputs: Sequence[Operand], result: Result) -> None:
    """Each chunk of the input gets a tally of its own, and those are summed."""
    (x,), profile = inputs, emitter.profile
    is_shared = not profile.runs_items_in_turn and 8 * count.bins <= profile.local_memory
    group = min(profile.group_size, profile.max_group_size) if is_shared else 1
    chunks = profile.compute_units * _TALLIES_FOR_A_UNIT
    copies = 1 if is_shared else _COPIES_OF_A_TALLY
    tallies = Operand.fresh((chunks * copies, count.bins), INT32)
    width = profile.vector_width if is_shared else copies

    kernel = KernelBuilder(emitter)
    kernel.input("x", x, width, INT32)
    kernel.scratch("tallies", tallies)
    kernel.extent("length", x.shape[0])
    kernel.extent("chunk", round_up(ceil_div(x.shape[0], chunks), width))
    kernel.launch(
        "ops/image/histogram.cl",
        chunks * group,
        group,
        has_independent_items=not is_shared,
        bins=count.bins,
        is_shared=is_shared,
    )
    emit_reduce(emitter, Reduce("sum", (0,)), [tallies], result.reshaped(1, count.bins))
