"""Sorting and selecting by the bytes of keys, in linear time. Both keep equal elements in order."""

import math

from clarinet.ir.types import INT32, ceil_div
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.selection.entries import Entries
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import Extent, indicator, maximum, minimum, typical

_DIGITS = 256
_LOCAL_MEMORY_NEEDED = 12 << 10
# A block has to be worth its tally, and each block reads those of all the others in its row.
_SHORTEST_BLOCK, _MOST_BLOCKS, _BLOCKS_FOR_A_UNIT = 2048, 256, 4


def items_per_block(profile: Profile) -> int:
    if profile.runs_items_in_turn or profile.local_memory < _LOCAL_MEMORY_NEEDED:
        return 1
    return 1 << min(profile.group_size, profile.max_group_size, _DIGITS).bit_length() - 1


def emit_radix_sort(
    emitter: Emitter, source: Entries, result: Result, is_needed: Extent = 1, digits: int = 0
) -> None:
    """By so many of the keys' lowest bytes, or by all."""
    rows, length = source.values.shape
    items_per_task = items_per_block(emitter.profile)
    blocks = _blocks(emitter.profile, rows, length // _SHORTEST_BLOCK)
    tasks = rows * blocks * is_needed
    tallies = Operand.fresh((tasks, _DIGITS), INT32)
    cursors = Operand.fresh((tasks, 2 * _DIGITS), INT32)
    targets = [source.fresh(length) for _ in range(2)]

    def for_a_pass(shift: int) -> KernelBuilder:
        kernel = KernelBuilder(emitter)
        kernel.extent("blocks", blocks)
        kernel.argument("shift", shift)  # So that passes share their kernels.
        return kernel

    digits = digits or source.key_type.itemsize
    for digit in range(digits):
        kernel = for_a_pass(8 * digit)
        Entries(source.values).read_by(kernel)
        kernel.scratch("tallies", tallies)
        _launch(kernel, "ops/selection/radix_count.cl", tasks, items_per_task)

        kernel = for_a_pass(8 * digit)
        source.read_by(kernel)
        kernel.input("tallies", tallies)
        if items_per_task == 1:
            kernel.scratch("cursors", cursors)
        if digit + 1 < digits:
            source = targets[digit % 2]
            source.written_by(kernel)
        else:
            kernel.output(result)
            kernel.extent("count", result.shape[1])
        _launch(kernel, "ops/selection/radix_move.cl", tasks, items_per_task)


def emit_radix_select(emitter: Emitter, source: Entries, count: Extent) -> Entries:
    """Each row's `count` highest, in the order in which they lie. It takes local memory."""
    rows, length = source.values.shape
    # To fill the device, a first round selects from blocks. Both then take equally long.
    even = math.isqrt(typical(length) // max(typical(count), 1))
    most = min(even, typical(length) // _SHORTEST_BLOCK)
    if typical(_blocks(emitter.profile, rows, most)) > 1:
        blocks = _blocks(emitter.profile, rows, minimum(most, length // maximum(count, 1)))
        source = _select_from_blocks(emitter, source, count, blocks)
    return _select_from_blocks(emitter, source, count, 1)


def _select_from_blocks(
    emitter: Emitter, source: Entries, count: Extent, blocks: Extent
) -> Entries:
    kernel, winners = KernelBuilder(emitter), source.fresh(blocks * count)
    source.read_by(kernel)
    winners.written_by(kernel)
    tasks = source.values.shape[0] * blocks * indicator(count)
    kernel.extent("blocks", blocks)
    kernel.extent("count", count)
    _launch(kernel, "ops/selection/radix_select.cl", tasks, items_per_block(emitter.profile))
    return winners


def _blocks(profile: Profile, rows: Extent, most: Extent) -> Extent:
    """Into how many to cut each row."""
    to_fill = ceil_div(profile.compute_units * _BLOCKS_FOR_A_UNIT, typical(rows))
    return maximum(minimum(most, min(to_fill, _MOST_BLOCKS)), 1)


def _launch(kernel: KernelBuilder, template: str, tasks: Extent, items_per_task: int) -> None:
    kernel.extent("tasks", tasks)
    kernel.launch(
        template,
        tasks * items_per_task,
        items_per_task,
        has_independent_items=items_per_task == 1,
        items_per_task=items_per_task,
    )
