"""The relay, which runs many steps in one launch on PoCL."""

import numpy as np
import pytest
from support.arrays import Random
from support.harness import Case, check_cases, executor, hardware, trace

from clarinet import Session, nn, tools

random = Random()
WEIGHTS = [random(24, 24) / 5 for _ in range(70)]


@pytest.fixture(autouse=True)
def _needs_a_relay():
    if not hardware().profile.has_relay:
        pytest.skip("the device has no relay")


def layers(x):
    """Each step reads rows that other workers have made, and more buffers than a launch takes."""
    for weights in WEIGHTS:
        x = nn.matmul(x[::-1], weights) * 0.1 + x
    return x


@pytest.mark.parametrize("workers", [1, 2, 7, 64])
def test_more_workers_than_cores_neither_hang_nor_hurry(workers):
    check_cases([Case("layers", layers, [random(997, 24)])], compute_units=workers)


def test_many_steps_take_few_launches_and_can_still_be_timed():
    runner = executor()
    schedule = runner.schedule(trace(layers, random(50, 24)), variable_extents=False)
    assert len(runner.plan(schedule).launches) == 2
    timed = tools.profile(layers, {"x": random(50, 24)}, runs=1).kernels
    assert len([x for x in timed if x.microseconds > 0]) == len(WEIGHTS)


def test_every_run_starts_afresh():
    session, inputs = Session(layers), [random(300, 24) for _ in range(3)]
    expected = [session(x) for x in inputs]
    for turn in range(300):
        np.testing.assert_array_equal(session(inputs[turn % 3]), expected[turn % 3])
