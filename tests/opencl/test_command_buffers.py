"""Replays on a driver that has them: `sh scripts/on-driver.sh pocl7 pytest THIS_FILE`."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from support.arrays import assert_close
from support.harness import executor, hardware

import clarinet
from clarinet import nn, tools
from clarinet.opencl import command_buffers

WEIGHTS = np.random.default_rng(0).normal(0, 0.25, (16, 16)).astype(np.float32)


def layers(x):
    for _ in range(6):
        x = nn.relu(nn.matmul(x, WEIGHTS) + 0.1)
    return x


def rows(count, seed):
    return np.random.default_rng(seed).normal(size=(count, 16)).astype(np.float32)


def expected(x):
    for _ in range(6):
        x = np.maximum(x @ WEIGHTS + np.float32(0.1), 0)
    return x


@pytest.fixture
def replays(monkeypatch):
    """Whether the driver took each one that it was offered."""
    if not hardware().profile.has_command_buffers:
        pytest.skip("the driver has no command buffers")
    profile = replace(executor("mobile").profile, replays_commands=True)
    monkeypatch.setattr(hardware(), "profile", profile)
    taken, replay = [], command_buffers._Recording.replay
    monkeypatch.setattr(
        command_buffers._Recording, "replay", lambda x: taken.append(replay(x)) or taken[-1]
    )
    return taken


def test_replays_follow_new_inputs_and_new_shapes(replays):
    with clarinet.Session(layers) as session:
        for seed, count in enumerate([300] * 3 + [310, 320, 330] + [340] * 3 + [300] * 3):
            before, x = len(replays), rows(count, seed)
            assert_close(session(x), expected(x), f"run {seed}")
            assert (len(replays) > before) == (seed in (1, 2, 7, 8, 10, 11))
    assert any(replays)


def test_runs_that_overlap_keep_their_own_results(replays):
    inputs = [rows(count, seed) for seed, count in enumerate([3000] * 8 + [3100] * 8 + [3000] * 8)]
    with clarinet.Session(layers) as session:
        results = [session.run_async(None, {"x": x}) for x in inputs]
        for x, result in zip(inputs, results, strict=True):
            assert_close(result.result()[0], expected(x), "a queued run")
    assert any(replays)


@pytest.mark.parametrize("function", ["record", "finalize", "enqueue"])
def test_what_the_driver_declines_is_launched_as_usual(replays, function, monkeypatch):
    real = command_buffers._functions(hardware()._device.platform.int_ptr)
    declining = real._replace(**{function: lambda *_: -59})
    monkeypatch.setattr(command_buffers, "_functions", lambda _: declining)
    with clarinet.Session(layers) as session:
        for x in (rows(300, seed) for seed in range(3)):
            assert_close(session(x), expected(x), function)
    assert not any(replays)


def test_the_profiler_still_sees_every_launch(replays):
    assert len(tools.profile(layers, {"x": rows(300, 0)}, runs=3).kernels) >= 6
    assert not replays


@pytest.mark.parametrize(
    ("version", "is_taken"),
    [((0, 9, 0), True), ((1, 0, 0), True), ((0, 9, 9), False), ((2, 0, 0), False)],
)
def test_only_known_versions_are_taken(version, is_taken, monkeypatch):
    monkeypatch.setattr(command_buffers, "_functions", lambda _: ())
    name, (major, minor, patch) = "cl_khr_command_buffer", version
    listed = SimpleNamespace(name=name, version=major << 22 | minor << 12 | patch)
    device = SimpleNamespace(
        extensions=name, extensions_with_version=[listed], platform=SimpleNamespace(int_ptr=0)
    )
    assert command_buffers.has_command_buffers(device) == is_taken
