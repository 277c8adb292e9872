"""A pointwise convolution and the depthwise one after it, as in an inverted residual block."""

from dataclasses import replace

import numpy as np
import pytest
from support.arrays import Random
from support.blocks import conv, depthwise, excited, kinds, launches
from support.harness import PROFILES, Case, check_cases, count, hardware, needs_groups_of, trace

import clarinet
from clarinet import nn
from clarinet.ir.types import Quantization

random = Random()


def expanded(x, filters=40, size=3, **options):
    return depthwise(nn.silu(conv(x, filters)), size, **options)


def cases(dtype):
    def case(label, function, *shape):
        return Case(label, function, [random(*shape).astype(dtype)])

    return [
        case("excited", lambda x: excited(expanded(x, size=5, stride=2)), 2, 19, 13, 16),
        case("several tiles", expanded, 2, 17, 19, 24),
        case("dilated", lambda x: expanded(x[..., 8:], 32, dilation=2), 1, 7, 9, 88),
        case("a residual", lambda x: depthwise(conv(x, 8) + x) - x, 1, 5, 3, 8),
    ]


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("profile", "dtype", "symbolic"),
    [("desktop", "f4", lambda _, axis: axis < 3), ("intel", "f4", False)],
)
def test_shapes(profile, dtype, symbolic):
    needs_groups_of(256)
    built = check_cases(cases(dtype), profile, symbolic=symbolic, launch_cost=10**9)
    assert count(built, "expansion") == 4


def test_on_tensor_cores():
    if not hardware().has_tensor_cores:
        pytest.skip("the device has no tensor cores")
    for case in cases("f2"):
        (expected,) = trace(case.function, *case.inputs).evaluate(case.inputs)
        found = clarinet.Session(case.function)(*case.inputs)
        np.testing.assert_allclose(found, expected, rtol=1e-2, atol=1e-2)
        profile = replace(hardware().profile, has_tensor_cores=True)
        first, *_ = launches(case.function, case.inputs[0], profile)
        assert first.name.startswith("expansion")
        assert "mma_half" in first.source


@pytest.mark.parametrize(
    ("shape", "size", "stride"),
    [((2, 17, 19, 24), 3, 1), ((1, 9, 7, 96), 5, 2), ((1, 6, 6, 12), 3, 1)],
)
def test_bytes_on_tensor_cores(shape, size, stride):
    if not hardware().has_tensor_cores:
        pytest.skip("the device has no tensor cores")
    first, second = (
        random(40, 1, 1, shape[-1], dtype="int8"),
        random(40, size, size, 1, dtype="int8"),
    )

    def layer(x, weights, **options):
        x, weights = nn.quantized(x, Quantization(1, 5)), nn.quantized(weights, Quantization(1))
        return (nn.conv(x, weights, layout="channels_last", **options) / 512).astype("int8")

    def block(x):
        return layer(layer(x, first), second, groups=40, padding=size // 2, stride=stride)

    x = random(*shape, dtype="int8")
    np.testing.assert_array_equal(clarinet.Session(block)(x), *trace(block, x).evaluate([x]))
    profile = replace(hardware().profile, has_tensor_cores=True)
    assert kinds(launches(block, x, profile)) == ["expansion"]


def kernels(function, shape, profile=PROFILES["desktop"]):
    return kinds(launches(function, np.zeros(shape, "f4"), profile))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: depthwise(conv(x, 16, 3)),
        lambda x: depthwise(conv(x, 16, stride=2)),
        lambda x: depthwise(conv(x, 12)),
        lambda x: expanded(x[..., :6]),
        lambda x: expanded(x[0]),
        lambda x: conv(conv(x, 16), 32, 3, groups=16),
        lambda x: [depthwise(y := conv(x, 16)), y],
        lambda x: depthwise(y := conv(x, 16)) + y,
    ],
)
def test_what_only_looks_like_it(function):
    assert "expansion" not in kernels(function, (1, 6, 6, 8))


def test_it_is_for_where_it_pays():
    def block(x):
        return conv(expanded(x, 6 * x.extents[-1]), x.extents[-1])

    assert kernels(block, (8, 56, 56, 16)) == ["expansion", "gemm_local"]
    assert kernels(block, (1, 7, 7, 16)) == ["gemm_local", "separable_local"]
    assert "expansion" not in kernels(block, (32, 14, 14, 160))
    mali = replace(PROFILES["mobile"], max_group_size=256)
    assert "expansion" not in kernels(block, (8, 56, 56, 16), mali)
