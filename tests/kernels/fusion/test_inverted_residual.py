"""A whole inverted residual block in one kernel."""

from dataclasses import replace

import numpy as np
import pytest
from support.arrays import Random
from support.blocks import conv, depthwise, kinds, launches
from support.harness import PROFILES, Case, check_cases, count, hardware, needs_groups_of, trace

import clarinet
from clarinet import nn
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.ops.convolution import separable_local

random = Random()


def block(x, expanded, filters, size=3, **options):
    return conv(depthwise(nn.silu(conv(x, expanded)), size, **options), filters)


def cases(dtype):
    def case(label, function, *shape):
        return Case(label, function, [random(*shape).astype(dtype)])

    return [
        case("a residual", lambda x: block(x, 40, 8) + x, 2, 9, 19, 8),
        case("strided", lambda x: block(x, 64, 36, size=5, stride=2), 1, 19, 13, 16),
        case("few filters", lambda x: nn.relu(block(x[..., 8:], 24, 3, dilation=2)), 1, 7, 9, 48),
    ]


@pytest.fixture
def fused(monkeypatch):
    """As if a tuner had picked it."""
    choose = Emitter.choose

    def choose_a_tile(self, question, candidates):
        tiles = [x for x in candidates if x] if question == "block's tile" else candidates
        return choose(self, question, tiles)

    monkeypatch.setattr(Emitter, "choose", choose_a_tile)
    monkeypatch.setattr(separable_local, "_PRODUCTS_IN_A_LAUNCH", 0)


def test_it_is_one_kernel(fused):
    needs_groups_of(256)
    built = check_cases(cases("f4")[:1], "desktop")
    assert count(built, "inverted_residual") == len(built.steps) == 1


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("profile", "dtype", "symbolic"),
    [("desktop", "f4", lambda _, axis: axis < 3), ("adreno", "f4", False), ("intel", "f4", False)],
)
def test_shapes(fused, profile, dtype, symbolic):
    needs_groups_of(256)
    built = check_cases(cases(dtype), profile, symbolic=symbolic, launch_cost=10**9)
    assert count(built, "inverted_residual") == 3


def test_on_tensor_cores(needs_tensor_cores, fused):
    for case in cases("f2"):
        (expected,) = trace(case.function, *case.inputs).evaluate(case.inputs)
        found = clarinet.Session(case.function)(*case.inputs)
        np.testing.assert_allclose(found, expected, rtol=1e-2, atol=1e-2)
        profile = replace(hardware().profile, has_tensor_cores=True)
        (launch,) = launches(case.function, case.inputs[0], profile)
        assert "totals[0][0] = mma_half" in launch.source


def test_an_overflow_between_its_layers_is_noticed(needs_tensor_cores, fused):
    def function(x):
        options = {"padding": 1, "groups": 32, "layout": "channels_last"}
        huge = nn.conv(conv(x, 32), np.full((32, 3, 3, 1), 3e4, "f2"), **options)
        return nn.conv(huge, np.full((8, 1, 1, 32), 1e-3, "f2"), layout="channels_last")

    x = random(1, 9, 9, 8).astype("f2")
    with pytest.warns(clarinet.OverflowWarning):
        assert np.isfinite(clarinet.Session(function)(x)).all()


def kernels(function, shape, profile=PROFILES["desktop"]):
    return kinds(launches(function, np.zeros(shape, "f4"), profile))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: block(x, 16, 32),
        lambda x: block(x, 256, 128),
        lambda x: conv(depthwise(conv(x, 32)), 8, 3),
        lambda x: conv(depthwise(conv(x, 32)), 8, stride=2),
        lambda x: [conv(y := depthwise(conv(x, 32)), 8), y],
    ],
)
def test_what_only_looks_like_it(fused, function):
    assert "inverted_residual" not in kernels(function, (8, 56, 56, 8))


def test_it_is_for_where_it_pays():
    def is_fused(dtype, shape, profile):
        x = np.zeros(shape, dtype)
        names = kinds(launches(lambda x: block(x, 6 * shape[-1], shape[-1]) + x, x, profile))
        return names == ["inverted_residual"]

    h100 = replace(PROFILES["desktop"], has_tensor_cores=True, compute_units=132)
    assert is_fused("f2", (32, 56, 56, 24), h100)
    assert not is_fused("f2", (32, 14, 14, 96), h100)
    assert not is_fused("f2", (1, 56, 56, 24), h100)
    assert not is_fused("f4", (32, 56, 56, 24), h100)
