"""A map as the prologue of the kernel that reads it."""

from dataclasses import replace

import numpy as np
import pytest
from support.arrays import Random
from support.blocks import launches
from support.harness import PROFILES, Case, check_cases, count, hardware, trace

import clarinet
from clarinet import nn

random, LAST = Random(), {"layout": "channels_last"}


def activated(x):
    scale, shift = Random(1)(2, x.extents[-1])
    return nn.relu(x * scale + (shift + 0.5))  # It is not zero for zeros, as padding would be.


def pointwise(x, filters=12, **options):
    weights, bias = Random(2)(filters, 1, 1, x.extents[-1]) / 8, Random(3)(filters)
    return nn.conv(x, weights.astype(x.dtype), bias.astype(x.dtype), **LAST, **options)


def cases(dtype):
    def image(*shape):
        return random(*shape).astype(dtype)

    def typed(x):
        return activated(x).astype(dtype)

    matrix = image(40, 20) / 6
    return [
        Case("ragged", lambda x: pointwise(typed(x)), [image(2, 3, 5, 24)]),
        Case("deep", lambda x: pointwise(typed(x), 8), [image(1, 2, 2, 520)]),
        Case("strided", lambda x: pointwise(typed(x[..., 8:]), stride=2), [image(2, 5, 4, 24)]),
        Case("gated", lambda g, x: pointwise(g * x, 40), [image(3, 1, 1, 72), image(3, 5, 3, 72)]),
        Case("product", lambda x: typed(x).reshape(-1, 40) @ matrix, [image(3, 7, 40)]),
        Case("max", lambda x: nn.max_pool(-typed(x), 3, padding=1, **LAST), [image(2, 5, 6, 7)]),
        Case("mean", lambda x: nn.avg_pool(typed(x), 2, **LAST), [image(2, 4, 6, 8)]),
        Case("global", lambda x: nn.mean(typed(x), (1, 2)), [image(2, 9, 8, 30)]),
    ]


def test_a_convolution_and_a_pool():
    chosen = [x for x in cases("f4") if x.label in ("ragged", "max")]
    assert not count(check_cases(chosen, "mali"), "map")


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("profile", "dtype", "symbolic"),
    [
        ("mali", "f4", False),
        ("adreno", "f2", False),
        ("desktop", "f4", lambda _, axis: axis == 0),
        ("intel", "f2", False),
    ],
)
def test_no_map_is_launched(profile, dtype, symbolic):
    assert not count(check_cases(cases(dtype), profile, symbolic=symbolic), "map")


@pytest.mark.parametrize(("dtype", "precision"), [("f2", "fp32"), ("f4", "tf32")])
def test_on_tensor_cores(dtype, precision):
    if not hardware().has_tensor_cores:
        pytest.skip("the device has no tensor cores")
    for case in cases(dtype)[:5]:
        session = clarinet.Session(case.function, precision=precision)
        (expected,) = trace(case.function, *case.inputs).evaluate(case.inputs)
        np.testing.assert_allclose(session(*case.inputs), expected, rtol=1e-2, atol=1e-2)


def maps(function, x, profile):
    return sum(step.name.startswith("map") for step in launches(function, x, profile))


X = random(1, 8, 8, 16)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: nn.conv(activated(x), random(8, 3, 3, 16), **LAST),
        lambda x: pointwise(activated(x), padding=1),
        lambda x: pointwise(activated(x[..., 1:-3])),
        lambda x: pointwise(x + x[:, ::-1]),
        lambda x: [pointwise(y := activated(x)), y],
        lambda x: activated(x) @ x.transpose(0, 1, 3, 2),
        lambda x: nn.mean(activated(x), -1),
    ],
)
def test_a_map_that_keeps_its_launch(function):
    assert maps(function, X, PROFILES["desktop"])


def test_a_cpu_keeps_the_map():
    assert maps(lambda x: pointwise(activated(x)), X, PROFILES["cpu"])


def test_a_large_map_is_not_repeated_for_many_columns():
    x, mali = np.zeros((1, 56, 56, 64), "f4"), replace(PROFILES["mali"], max_allocation=1 << 30)
    assert not maps(lambda x: pointwise(activated(x), 16), x, mali)
    assert maps(lambda x: pointwise(activated(x), 256), x, mali)
