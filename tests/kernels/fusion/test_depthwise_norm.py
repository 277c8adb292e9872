"""A depthwise convolution and the layer norm after it, as in a ConvNeXt."""

import pytest
from support.arrays import Random
from support.blocks import conv, depthwise
from support.harness import PROFILES, Case, check_cases, count, trace

from clarinet import nn
from clarinet.kernels.fusion.patterns import find_units
from clarinet.passes import optimize

random = Random()


def normalized(x, size=7):
    channels = x.extents[-1]
    return nn.layer_norm(conv(x, channels, size, channels), *Random(2)(2, channels).astype(x.dtype))


def rms_norm(x):
    wide = x.astype("f4")
    return (wide / nn.sqrt(nn.mean(wide * wide, -1, keepdims=True) + 1e-5)).astype(x.dtype)


def test_it_is_one_kernel():
    built = check_cases(
        [Case("ragged", lambda x: normalized(x, 3), [random(2, 3, 5, 24)])], "mobile"
    )
    assert count(built, "depthwise_norm") == len(built.steps) == 1


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("profile", "dtype", "symbolic"),
    [("desktop", "f4", lambda _, axis: axis < 2), ("adreno", "f2", False)],
)
def test_shapes(profile, dtype, symbolic):
    cases = {
        "long tiles": (normalized, (2, 14, 13, 96)),
        "one axis": (lambda x: normalized(x, 3), (2, 9, 4)),
        "RMS": (lambda x: rms_norm(depthwise(x, stride=2) + x[:, ::2, ::2]), (1, 5, 7, 20)),
    }
    cases = [Case(label, f, [random(*shape).astype(dtype)]) for label, (f, shape) in cases.items()]
    built = check_cases(cases, profile, symbolic=symbolic)
    assert count(built, "depthwise_norm") == len(cases)


@pytest.mark.parametrize(
    ("fires", "function"),
    [
        (True, lambda x: nn.layer_norm(depthwise(x).reshape(-1, 8))),
        (False, lambda x: nn.layer_norm(depthwise(x), axis=-2)),
        (False, lambda x: nn.layer_norm(depthwise(x).transpose(0, 1, 3, 2))),
        (False, lambda x: nn.layer_norm(depthwise(x[..., :6]))),
        (False, lambda x: nn.layer_norm(conv(x, 8, 3))),
        (False, lambda x: nn.softmax(depthwise(x))),
        (False, lambda x: nn.layer_norm(y := depthwise(x)) + y),
    ],
)
def test_what_only_looks_like_it(fires, function):
    graph = optimize(trace(function, random(1, 8, 8, 8)))
    units = find_units(graph, PROFILES["desktop"], ()).values()
    assert any(x.try_to_emit.__name__ == "try_depthwise_norm" for x in units) == fires


@pytest.mark.sweep
def test_a_wide_window_with_few_registers():
    case = Case(
        "rolled", lambda x: [normalized(x), depthwise(-x, 7, stride=2)], [random(1, 5, 9, 8)]
    )
    built = check_cases([case], "mobile", registers=64)
    assert sum("k1 < taps1" in x.source for x in built.steps) == 2
