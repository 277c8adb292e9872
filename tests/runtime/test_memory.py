import itertools

import numpy as np
import pytest

from clarinet.kernels.codegen.layout import ALIGNMENT
from clarinet.runtime.executable import Argument, Block, External, Formula, KernelStep, Scratch
from clarinet.runtime.memory import Use, plan_memory, scratch_of


def test_a_chain_needs_two_buffers():
    memory = (External(0, 4096), *[Scratch(Formula(0))] * 8, External(1, 4096))
    steps = [KernelStep("k", 1, 1, (Argument(i, 1), Argument(i + 1, 1))) for i in range(9)]
    plan = plan_memory(scratch_of(Block(memory, tuple(steps)), [4096]), 2**30)
    assert plan.arena_sizes == [8192]
    assert set(plan.slots) == set(range(1, 9))


@pytest.mark.parametrize("limit", [1, 5000, 2**30])
def test_live_storages_never_overlap(limit):
    drawn = np.random.default_rng(0).integers((0, 0, 1), (4000, 40, 9), (120, 3)).tolist()
    uses = dict(enumerate(Use(size, range(start, start + n)) for size, start, n in drawn))
    plan = plan_memory(uses, limit)
    for memory, (arena, offset) in plan.slots.items():
        assert offset % ALIGNMENT == 0
        assert offset + uses[memory].nbytes <= plan.arena_sizes[arena]
        assert offset == 0 or offset + uses[memory].nbytes <= limit
    for (a, first), (b, second) in itertools.combinations(uses.items(), 2):
        (arena, start), (other_arena, other_start) = plan.slots[a], plan.slots[b]
        if arena == other_arena and set(first.life) & set(second.life):
            assert start + first.nbytes <= other_start or other_start + second.nbytes <= start
