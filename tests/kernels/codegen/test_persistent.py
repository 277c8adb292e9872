"""The persistent kernel, which runs many steps in one launch on PoCL."""

import re
from dataclasses import replace

import numpy as np
import pytest
from support import kernel_cases as cases
from support.arrays import Random
from support.harness import PROFILES, Case, check_cases, executor, hardware, plan_of, trace

from clarinet import Session, nn, tools
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.passes import optimize
from clarinet.runtime.schedule import schedule

random = Random()
WEIGHTS = [random(24, 24) / 5 for _ in range(70)]


@pytest.fixture(autouse=True)
def _needs_a_persistent_kernel():
    if not hardware().profile.has_persistent_kernel:
        pytest.skip("the device has no persistent kernel")


def layers(x):
    """Each step reads rows that other workers have made."""
    for weights in WEIGHTS:
        x = nn.matmul(x[::-1], weights) * 0.1 + x
    return x


@pytest.mark.parametrize("workers", [1, 2, 7, 64])
def test_more_workers_than_cores_neither_hang_nor_hurry(workers):
    check_cases([Case("layers", layers, [random(997, 24)])], compute_units=workers)


def test_many_steps_take_few_launches_and_can_still_be_timed(monkeypatch):
    assert len(plan_of(executor(), trace(layers, random(50, 24))).launches) == 1
    for module in ("executable", "weights"):  # Then they have more buffers than a launch takes.
        monkeypatch.setattr(f"clarinet.runtime.{module}.SMALL_WEIGHT_BYTES", 0)
    assert len(plan_of(executor(), trace(layers, random(50, 24))).launches) == 2
    timed = tools.profile(layers, {"x": random(50, 24)}, runs=1).kernels
    assert len([x for x in timed if x.microseconds > 0]) == len(WEIGHTS)


def test_every_run_starts_afresh():
    session, inputs = Session(layers), [random(300, 24) for _ in range(3)]
    expected = [session(x) for x in inputs]
    for turn in range(300):
        np.testing.assert_array_equal(session(inputs[turn % 3]), expected[turn % 3])


@pytest.mark.parametrize("profile", ["cpu", "desktop"])
def test_only_kernels_whose_items_are_independent_are_routines(profile):
    emitter = Emitter(replace(PROFILES[profile], has_persistent_kernel=True))
    families = cases.convolutions, cases.reductions, cases.sequences, cases.images
    for case in (case for family in families for case in family()):
        for step in schedule(optimize(trace(case.function, *case.inputs)), emitter, {}).steps:
            asks_the_driver = re.search(r"get_(local|group)_id|barrier", step.source)
            assert (step.routine is None) == bool(asks_the_driver), step.source
            assert "get_global_id" not in (step.routine or "")
