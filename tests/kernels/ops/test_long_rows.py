"""Pooling, padding and softmax, on rows that are long enough for a CPU's own forms of them."""

from functools import partial

import numpy as np
import pytest
from support.arrays import Random
from support.harness import Case, check_cases, count
from support.kernel_cases import layer

from clarinet import nn

CPUS = ["cpu", *(pytest.param(x, marks=pytest.mark.sweep) for x in ("avx512", "neon"))]


@pytest.mark.parametrize("profile", CPUS)
def test_pooling_channels_that_lie_in_planes(profile):
    x = Random()(2, 3, 5, 301) - 3
    x[0, 1, 2, 255] = np.nan
    cases = [
        Case("max", partial(nn.max_pool, size=3, stride=2, padding=1), [x]),
        layer(nn.avg_pool, (1, 2, 6, 44), (2, 4), stride=(1, 2), padding=(1, 3), dilation=(2, 3)),
    ]
    assert count(check_cases(cases, profile), "pool_lines") == len(cases)


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
def test_pooling_planes_of_any_size(dtype):
    def pooled(x):
        return [
            nn.max_pool(x, 3, stride=2, padding=1, ceil_mode=True),
            nn.max_pool(x[:, :, 0], 5, stride=1, padding=2),
            nn.avg_pool(x, 3, stride=3, padding=1, ceil_mode=True, count_padding=True),
        ]

    first, *others = ([Random(n)(1, 2, 4, n, dtype=dtype)] for n in (40, 5, 16, 129, 400))
    free = {"symbolic": lambda _, axis: axis == 3, "others": others}
    assert count(check_cases([Case("pooled", pooled, first)], "cpu", **free), "pool_lines")


@pytest.mark.parametrize("profile", CPUS)
def test_padding_that_shifts_long_rows(profile):
    cases = [
        layer(nn.pad, (3, 67), ((1, 2), (11, 3)), value=1.5),
        layer(nn.pad, (3, 67), ((2, 0), (3, 70)), mode="reflect"),
    ]
    assert all("lanes.each" in x.source for x in check_cases(cases, profile).steps)


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", ["float16", "uint8"])
def test_padding_rows_of_any_length(dtype):
    def padded(x):
        modes = "constant", "edge", "wrap", "symmetric"
        return [nn.pad(x, (1, (5, 2)), mode=mode) for mode in modes]

    first, *others = ([Random(n)(2, n, dtype=dtype)] for n in (40, 1, 8, 13))
    check_cases([Case("padded", padded, first)], "cpu", symbolic=True, others=others)


@pytest.mark.parametrize("profile", CPUS)
def test_softmax_beyond_the_powers_that_are_kept(profile):
    x = Random()(4, 4203)
    x[1, 7], x[2, :-1], x[3, -1] = np.nan, -np.inf, np.nan
    check_cases([Case("softmax", nn.softmax, [x])], profile)
