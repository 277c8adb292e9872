"""Routines that differ only in their numbers are built once."""

import numpy as np
import pytest
from support import kernel_cases as cases
from support.arrays import Random
from support.harness import Case, check_cases, hardware

from clarinet import nn

random = Random()


@pytest.fixture(autouse=True)
def _needs_a_persistent_kernel():
    if not hardware().profile.has_persistent_kernel:
        pytest.skip("the device has no persistent kernel")


def sources_of(built, kind):
    return {x.source for x in built.steps if x.name.startswith(kind)}


def product(rows, depth, columns, scale, floor):
    weights = random(depth, columns)

    def function(x):
        return nn.maximum(nn.matmul(x, weights), floor) * scale

    return Case(f"{rows}x{depth}x{columns}", function, [random(rows, depth)])


def test_layers_of_different_sizes_share_routines():
    # In the second, two literals are equal, and its last tile overlaps the one before it.
    layers = [product(24, 8, 32, 3.0, -0.0), product(401, 20, 64, 0.5, 0.5)]
    for shape in (1, 5, 8, 16), (1, 3, 23, 40):
        layers.append(cases.conv(shape, shape[-1], (3, 3), groups=shape[-1], padding=1))
    built = check_cases(layers, "cpu")
    assert len(sources_of(built, "gemm_registers")) == len(sources_of(built, "depthwise")) == 1


def test_what_they_have_in_common_stays_a_constant():
    layers = [product(24, 8, 32, 3.0, 0.25), product(36, 8, 32, 3.0, 0.75)]
    (source,) = sources_of(check_cases(layers, "cpu"), "gemm_registers")
    assert "channels = 8;" in source and "= 3.0f;" in source and "0.25f" not in source


def test_routines_of_any_size_are_merged_too():
    layers = [product(5, 8, 32, 3.0, 0.25), product(9, 12, 48, 2.0, 0.75)]
    others = [[random(1, 8), random(20, 12)]]
    built = check_cases(layers, "cpu", symbolic=lambda _, axis: axis == 0, others=others)
    assert len(sources_of(built, "gemm_registers")) == 1


def test_integers_are_passed_whole_but_divisors_stay_constants():
    x = np.arange(-40, 40, dtype=np.int32)
    maps = [lambda x: x ^ -(2**31), lambda x: x ^ 2**31 - 1, lambda x: x / 3, lambda x: x / 7]
    built = check_cases([Case("map", function, [x]) for function in maps], "cpu")
    assert len(sources_of(built, "map")) == 3
