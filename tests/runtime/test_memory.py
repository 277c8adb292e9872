import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from clarinet.kernels.codegen.operands import ALIGNMENT, Storage
from clarinet.runtime.memory import plan_memory

BYTE = np.dtype(np.uint8)


def test_a_chain_needs_two_buffers():
    chain = [Storage(4096, BYTE) for _ in range(10)]
    steps = [SimpleNamespace(storages=pair) for pair in itertools.pairwise(chain)]
    plan = plan_memory(steps, {chain[0], chain[-1]}, 2**30)
    assert plan.arena_sizes == [8192]
    assert set(plan.slots) == set(chain[1:-1])


@pytest.mark.parametrize("limit", [1, 5000, 2**30])
def test_live_storages_never_overlap(limit):
    generator = np.random.default_rng(0)
    lives = {
        Storage(int(size), BYTE): range(start, start + length)
        for size, start, length in generator.integers((0, 0, 1), (4000, 40, 9), (120, 3))
    }
    steps = [
        SimpleNamespace(storages=[s for s, life in lives.items() if time in (life[0], life[-1])])
        for time in range(50)
    ]
    plan = plan_memory(steps, (), limit)
    for storage, (arena, offset) in plan.slots.items():
        assert offset % ALIGNMENT == 0
        assert offset + storage.nbytes <= plan.arena_sizes[arena]
        assert offset == 0 or offset + storage.nbytes <= limit
    for a, b in itertools.combinations(lives, 2):
        (arena, start), (other_arena, other_start) = plan.slots[a], plan.slots[b]
        if arena == other_arena and set(lives[a]) & set(lives[b]):
            assert start + a.nbytes <= other_start or other_start + b.nbytes <= start
