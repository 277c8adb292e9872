"""Reductions and normalizations whose rows are too few to fill a GPU, and long enough to split."""

import numpy as np
import pytest
from support.arrays import Random
from support.blocks import conv, kinds, launches
from support.harness import PROFILES, Case, check_cases, count, needs_groups_of

from clarinet import nn
from clarinet.ir.primitives import NormalizeRows
from clarinet.ir.tensor import apply

random = Random()
RMS_NORM = NormalizeRows("root_mean_square", 1e-5)


def as_torch_exports_a_group_norm(x, groups):
    planes = x.transpose(0, 3, 1, 2)
    normalized = nn.instance_norm(planes.reshape(x.extents[0], groups, -1))
    return normalized.reshape(planes.extents).transpose(0, 2, 3, 1)


def test_parts_of_rows():
    needs_groups_of(256)
    # The parts' means differ by more than their elements do, and all lie far from zero.
    rising = random(2, 36_000) + np.linspace(20, 30, 36_000, dtype="f4")
    cases = [
        Case("layer norm", nn.layer_norm, [rising]),
        Case("mean of pixels", lambda x: nn.mean(x, 1), [rising.reshape(1, -1, 6)]),
    ]
    built = check_cases(cases, "desktop")
    assert (count(built, "row_moments"), count(built, "reduce")) == (1, 2)


@pytest.mark.sweep
@pytest.mark.parametrize("profile", ["desktop", "intel", "adreno"])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_parts_of_rows_of_other_kinds(profile, dtype):
    needs_groups_of(PROFILES[profile].group_size)
    x = random(1, 60, 60, 16).astype(dtype)
    spoilt = np.where(x == x.max(), np.nan, x)
    cases = [
        Case("RMS norm", lambda x: apply(RMS_NORM, x.reshape(1, -1)), [x]),
        Case("group norm", lambda x: as_torch_exports_a_group_norm(x, 1), [x]),
        Case("sum", nn.sum, [abs(x) / 64]),
        Case("maximum", lambda x: nn.max(x.reshape(1, -1, 4), 1), [spoilt]),
        Case("with a prologue", lambda x: nn.mean(nn.relu(x).reshape(1, -1, 4), 1), [x]),
    ]
    built = check_cases(cases, profile, compute_units=16)
    assert (count(built, "row_moments"), count(built, "reduce")) == (2, 6)


@pytest.mark.sweep
def test_parts_of_rows_of_any_length():
    needs_groups_of(256)
    first, *others = ([random(1, n, n, 64)] for n in (30, 1, 7, 50))
    case = Case("norm", lambda x: nn.layer_norm(x.reshape(1, -1)), first)
    free = {"symbolic": lambda _, axis: axis in (1, 2), "others": others}
    assert count(check_cases([case], "desktop", **free), "row_moments") == 1


def test_a_group_norm_between_convolutions_needs_no_copy():
    def block(x):
        return conv(as_torch_exports_a_group_norm(conv(x, 8), 1), 8, 3)

    found = kinds(launches(block, random(1, 6, 5, 4), PROFILES["desktop"]))
    assert found == ["gemm_local", "normalize_rows", "gemm_local"]
