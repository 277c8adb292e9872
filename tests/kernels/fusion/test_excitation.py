"""Squeeze-and-excite, alone and with the convolutions on either side of it."""

import pytest
from support.arrays import Random
from support.blocks import conv, depthwise, excited, gate, kinds, launches, pooled
from support.harness import PROFILES, Case, check_cases, trace

from clarinet import nn
from clarinet.kernels.fusion.patterns import find_units
from clarinet.passes import optimize

random = Random()


def with_linear_layers(x):
    first, second = Random(1)(2, 8, 8).astype(x.dtype) / 8
    return x * nn.sigmoid(nn.relu(nn.sum(x, (1, 2)) @ first) @ second)[:, None, None]


def test_a_gate_has_two_launches():
    built = check_cases([Case("linear", with_linear_layers, [random(3, 5, 4, 8)])], "mobile")
    assert kinds(built.steps) == ["squeeze", "excite", "map"]


@pytest.mark.parametrize(
    ("profile", "expected"),
    [
        ("mobile", ["gemm_registers", "depthwise_squeeze", "excite", "gemm_registers"]),
        ("desktop", ["expansion_squeeze", "excite", "gemm_local"]),
    ],
)
def test_the_launches_of_an_inverted_residual_block(profile, expected):
    def block(x):
        return conv(excited(depthwise(nn.silu(conv(x, 48)))), 8) + x

    assert kinds(launches(block, random(2, 9, 11, 8), PROFILES[profile])) == expected


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("profile", "dtype", "symbolic"),
    [("adreno", "f2", False), ("desktop", "f4", lambda _, axis: axis < 2)],
)
def test_shapes(profile, dtype, symbolic):
    cases = {
        "strided": (lambda x: conv(excited(depthwise(x, 5, stride=2)), 8), (2, 21, 18, 72)),
        "one axis": (lambda x: excited(depthwise(x), 1), (3, 50, 4)),
        "two filters a channel": (lambda x: excited(conv(x, 24, 3, 12)), (2, 4, 5, 12)),
        "many pixels": (excited, (1, 70, 67, 12)),
        "wide": (lambda x: excited(x, 270), (1, 2, 3, 132)),
        "a head": (lambda x: conv(nn.relu(conv(pooled(x), 9)), 7), (2, 3, 3, 8)),
    }
    cases = [Case(label, f, [random(*shape).astype(dtype)]) for label, (f, shape) in cases.items()]
    built = check_cases(cases, profile, symbolic=symbolic)
    assert sum(x.name.startswith("excite") for x in built.steps) == len(cases)


@pytest.mark.parametrize(
    ("unit", "function"),
    [
        ("try_excited_block", lambda x: excited(depthwise(x))),
        ("try_excitation", lambda x: [excited(y := depthwise(x)), y]),
        ("try_excitation", lambda x: [(y := depthwise(x)) * (z := gate(pooled(y))), z]),
        ("try_excitation", lambda x: excited(conv(x, 8, 3))),
        (None, lambda x: x * gate(pooled(x, nn.max))),
        (None, lambda x: x * gate(nn.relu(pooled(x)))),
        (None, lambda x: x * gate(pooled(x).astype("int32").astype("float32"))),
        (None, lambda x: x * gate(pooled(x)[..., ::-1])),
        (None, lambda x: x * gate(nn.mean(x, 1, keepdims=True))),
        (None, lambda x: [x * gate(y := pooled(x)), y]),
        (None, lambda x: x * nn.sigmoid(conv(pooled(x), 8))),
        (None, lambda x: excited(x[..., :6])),
    ],
)
def test_what_only_looks_like_it(unit, function):
    graph = optimize(trace(function, random(2, 4, 4, 8)))
    found = {x.try_to_emit.__name__ for x in find_units(graph, PROFILES["desktop"], ()).values()}
    assert {x for x in found if "excit" in x} == ({unit} - {None})


def test_many_images_do_not_each_read_large_weights():
    graph = optimize(trace(lambda x: excited(x, 256), random(64, 2, 2, 1024)))
    assert not find_units(graph, PROFILES["desktop"], ())
