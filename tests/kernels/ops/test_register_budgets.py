"""The kernels for GPUs whose compilers spill easily, and for grids too small to fill a GPU."""

import re
from dataclasses import replace

import numpy as np
import pytest
from support import kernel_cases as cases
from support.arrays import Random
from support.harness import Case, check_cases, count, hardware, needs_groups_of, trace

from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.ops.gemm.local import schedule as local
from clarinet.kernels.targets.dot_products import PORTABLE
from clarinet.kernels.targets.named import TARGETS
from clarinet.passes import optimize
from clarinet.runtime.compiler import schedule

random = Random()


def launches(case, profile):
    return schedule(optimize(trace(case.function, *case.inputs)), Emitter(profile), {}).steps


@pytest.mark.parametrize(("profile", "symbolic"), [("mali", True), ("adreno", False)])
def test_split_k_in_registers(profile, symbolic):
    listed = [
        cases.conv((2, 3, 5, 48), 10, (3, 3), padding=1, groups=2),
        cases.matmul((2, 5, 192), (2, 192, 7)),
        cases.matmul((3, 128), (128, 9), constant=True, dtype="float16"),
        cases.quantized_conv((1, 3, 2, 64), 6, (3, 3), -7, padding=1),
    ]
    built = check_cases(
        listed,
        profile,
        symbolic=symbolic and (lambda i, axis: i in (2, 4, 5) and axis == (0 if i == 4 else 1)),
        items_to_fill_a_unit=1024,
        dot_product=PORTABLE,
    )
    assert count(built, "gemm_registers") == count(built, "reduce") == len(listed)


def test_only_a_grid_that_leaves_the_device_idle_is_split():
    case = cases.conv((1, 7, 7, 256), 256, (3, 3), padding=1)
    small, large = (replace(TARGETS["mali-g610"], compute_units=n) for n in (1, 32))
    (whole,), (parts, _) = launches(case, small), launches(case, large)
    assert whole.work_items < large.items_to_fill / 2 <= parts.work_items


@pytest.mark.parametrize(
    "tile",
    [pytest.param(x, marks=[pytest.mark.sweep] * (x.rows > 64)) for x in local.LEAN_TILES],
    ids=str,
)
def test_each_lean_tile_at_its_edges(tile, monkeypatch):
    needs_groups_of(tile.group_size)
    monkeypatch.setattr(local, "tilings", lambda *_: [local.Tiling(tile, 2)])
    listed = [
        cases.matmul((tile.rows + 1, tile.depth + 1), (tile.depth + 1, tile.columns - 1)),
        cases.conv((1, tile.rows - 1, 1, 32), tile.columns + 1, (3, 3), padding=1),
    ]
    built = check_cases(listed, "intel", symbolic=tile.rows > 64 and (lambda i, _: i < 2))
    assert count(built, "gemm_local") == len(listed)


def test_a_tile_beyond_the_budget_is_left_to_the_tuner():
    case = cases.matmul((6144, 64), (64, 64), constant=True)
    emitter = Emitter(TARGETS["intel-xe"])
    (step,) = schedule(optimize(trace(case.function, *case.inputs)), emitter, {}).steps
    (roomy,) = launches(case, replace(emitter.profile, registers=255))
    assert "128 rows by 64" in roomy.source
    assert "128 rows by 64" not in step.source
    assert "local 128x64x16 split-K 1" in emitter.questions["schedule"]


@pytest.mark.parametrize("target", ["mali-g610", "adreno-740", "intel-xe", "amd-rdna2"])
def test_no_array_of_sums_and_no_split_vector_of_halves(target):
    for case in (
        cases.conv((1, 40, 40, 16), 32, (3, 3), padding=1, dtype="float16"),
        cases.conv((1, 9, 9, 16), 16, (3, 3), padding=1, groups=16, dtype="float16"),
        cases.matmul((40, 64), (64, 1), dtype="float16"),
    ):
        for step in launches(case, TARGETS[target]):
            assert not re.search(r"sums\[|v(load|store)a_half", step.source)


@pytest.mark.parametrize("profile", ["mali", "intel"])
def test_vectors_of_halves(profile):
    if not hardware().profile.has_half_arithmetic:
        pytest.skip("the device has no half arithmetic")
    listed = [
        cases.conv((1, 5, 4, 8), 12, (3, 3), padding=1, dtype="float16"),
        cases.conv((1, 5, 7, 8), 8, (3, 3), padding=1, groups=8, dtype="float16"),
        Case("map", lambda x: x[:, 1:] + x[:, :-1], [random(3, 12, dtype=np.float16)]),
    ]
    built = check_cases(listed, profile, has_half_arithmetic=True)
    assert all("const half4 *" in step.source for step in built.steps)
