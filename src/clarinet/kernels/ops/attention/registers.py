"""Attention by independent work-items, for CPUs."""

from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.ops.attention.problem import Problem
from clarinet.kernels.ops.attention.splits import Splits
from clarinet.symbolic import Extent, indicator, is_static, surely_equal

# Up to so many are cheaper one by one than as a few lanes of a strip.
_FEW_QUERIES = 4
# A longer strip is no faster, and more of the last one is empty.
_QUERIES_IN_A_STRIP = 16
_KEYS_IN_A_BLOCK, _KEYS_IN_A_SPLIT = 64, 256


def emit_in_registers(emitter: Emitter, problem: Problem) -> None:
    """Both forms may be emitted, of which one then has no work, so that no guard is needed."""
    count = problem.query_count
    are_many = indicator(count - _FEW_QUERIES)
    if not is_static(count) and surely_equal(count, problem.key_count):
        are_many = 1  # Without a cache, few queries are little work in any form.
    if not surely_equal(are_many, 0):
        _emit_flash(emitter, problem, problem.batch * are_many)
    if not surely_equal(are_many, 1):
        _emit_decoding(emitter, problem, count * (1 - are_many))


def _emit_flash(emitter: Emitter, problem: Problem, batch: Extent) -> None:
    kernel, lanes = KernelBuilder(emitter), emitter.profile.vector_width
    tile_scalars = max(lanes // 2, 4)
    most_vectors = max(_QUERIES_IN_A_STRIP // lanes, 2)
    tile_vectors = min(emitter.profile.accumulators // tile_scalars, most_vectors)
    usual = 4 if tile_vectors * lanes <= _QUERIES_IN_A_STRIP else 2
    strips = emitter.choose("strips of queries", [usual, 2, 1, 4])
    kernel.output(problem.result, lanes)
    items = kernel.grid(
        ("batch", batch, 1),
        ("head", problem.heads, 1),
        ("first_query", problem.query_count, strips * tile_vectors * lanes),
    )
    kernel.launch(
        "ops/attention/flash_registers.cl",
        items,
        1,
        block=_KEYS_IN_A_BLOCK,
        strips=strips,
        tile_vectors=tile_vectors,
        tile_scalars=tile_scalars,
        **problem.declare(kernel, lanes, lanes, along_queries=True),
    )


def _emit_decoding(emitter: Emitter, problem: Problem, queries: Extent) -> None:
    kernel, lanes = KernelBuilder(emitter), emitter.profile.vector_width
    rows = max(n for n in (1, 2, 3, 4) if problem.sharing % n == 0)
    splits = Splits.of(emitter, problem, queries, problem.heads // rows, _KEYS_IN_A_SPLIT)
    kernel.output(problem.result, lanes)
    items = kernel.grid(
        ("batch", problem.batch, 1),
        ("query", queries, 1),
        ("split", splits.count, 1),
        ("first_head", problem.heads, rows),
    )
    kernel.launch(
        "ops/attention/decode_registers.cl",
        items,
        1,
        rows=rows,
        tile_vectors=emitter.profile.accumulators // rows,
        may_split=splits.declare(kernel, lanes),
        **problem.declare(kernel, lanes, lanes),
    )
    splits.merge(emitter, problem)
