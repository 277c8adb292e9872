"""Reductions by sub-groups. Run them on a driver that has them: `scripts/on-driver.sh intel`."""

from dataclasses import dataclass

import numpy as np
import pytest
from support import kernel_cases as cases
from support.arrays import Random
from support.harness import Case, check_cases, count, hardware
from support.kernel_cases import layer

from clarinet import nn
from clarinet.kernels.targets import sub_groups
from clarinet.kernels.targets.named import TARGETS
from clarinet.kernels.targets.simplifications import SIMPLIFICATIONS
from clarinet.nn import sequential
from clarinet.opencl import probes


def few_cases():
    with_nan = Random()(5, 300)
    with_nan[1, 299] = with_nan[3, 0] = np.nan
    return [
        layer(nn.sum, (5, 2100), -1),
        Case("NaN", lambda x: [nn.max(x, 1), nn.min(x, 1)], [with_nan]),
        layer(nn.max, (7, 290), 1, dtype="int8"),
        layer(nn.min, (7, 300), 1, dtype="uint32"),
        layer(nn.softmax, (9, 300)),
        layer(nn.layer_norm, (3, 1027)),
        layer(sequential.cumsum, (3, 700), -1),
        layer(sequential.cumsum, (9, 290), -1, dtype="int32"),
        Case("small steps", lambda x: (x - nn.max(x)) / nn.sum(x * x), [Random()(333)]),
        cases.matmul((2, 13, 515), (2, 515, 1)),
    ]


@pytest.fixture
def native():
    if hardware().sub_groups is None:
        pytest.skip("the driver has no sub-groups")


@pytest.mark.parametrize("profile", ["intel", "adreno"])
def test_the_drivers_sub_groups(profile, native):
    built = check_cases(few_cases(), profile)
    assert count(built, "gemv_cooperative") == count(built, "single_group") == 1
    assert all("sub_group_" in step.source for step in built.steps)


@pytest.mark.parametrize("size", [4, 32, 64])
def test_any_size_that_a_compiler_picks(size, native):
    """Smaller than a task, as large, and with room for several."""
    if "cl_intel_required_subgroup_size" not in hardware().extensions:
        pytest.skip("the driver picks the size itself")

    @dataclass(frozen=True)
    class OfThatSize(sub_groups.SubGroups):
        def source(self):
            demand = f"__attribute__((intel_reqd_sub_group_size({size})))"
            return f"{super().source()}#define kernel __kernel {demand}\n"

    form = OfThatSize(f"of {size}", "1", hardware().sub_groups.language)
    check_cases(few_cases(), "intel", sub_groups=form, compute_units=1, max_group_size=64)


@pytest.mark.sweep
@pytest.mark.parametrize("profile", ["intel", "adreno"])
@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("family", [cases.reductions, cases.sequences, cases.images])
def test_all_that_cooperates(family, symbolic, profile, native):
    check_cases(family(), profile, symbolic=symbolic)


def test_a_form_that_gives_wrong_sums_is_not_used(monkeypatch, native):
    @dataclass(frozen=True)
    class Broken(sub_groups.SubGroups):
        def source(self):
            return f"{super().source()}#undef {(name := 'sub_group_reduce_add')}\n#define {name}\n"

    working = hardware().sub_groups
    broken = Broken("broken", working.condition, working.language)
    monkeypatch.setattr(sub_groups, "CANDIDATES", (broken, working))
    assert probes.best_sub_groups(hardware().open(), hardware().profile) is working


def test_simpler_kernels_do_without():
    assert TARGETS["intel-xe"].sub_groups
    simpler = {plainer(TARGETS["intel-xe"]) for plainer in SIMPLIFICATIONS.values()}
    simpler.discard(TARGETS["intel-xe"])  # A step that changes nothing is skipped.
    assert simpler and not any(profile.sub_groups for profile in simpler)
