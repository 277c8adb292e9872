"""Rows that end inside a vector, whose last lanes are loaded one by one."""

import pytest
from support import kernel_cases as cases
from support.arrays import Random
from support.harness import Case, check_cases

from clarinet import nn

# Rusticl loses lanes of a vector of 16 bytes that is put together across branches.
MODES = [("avx512", True), ("mali", False), pytest.param("avx512", False, marks=pytest.mark.sweep)]


def padded(x):
    """Adjacent elements, and distant ones. The new axis gives each row its own work-item."""
    return [nn.pad(y[:, :, None], (0, 0, 0, (0, 13)), value=1) for y in (x, x.transpose(0, 2, 1))]


def normalized(x):
    return [nn.softmax(x.transpose()), nn.layer_norm(x.transpose())]


@pytest.mark.parametrize(("profile", "symbolic"), MODES)
def test_lanes_past_the_end_are_filled(profile, symbolic):
    drawn = [Case(dtype, padded, [Random()(2, 7, 19, dtype=dtype)]) for dtype in cases.DTYPES]
    drawn += [Case("statistics", normalized, [Random()(19, 14)])]
    check_cases(drawn, profile, symbolic=symbolic)
