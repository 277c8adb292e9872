from dataclasses import replace

import numpy as np
import pytest
from support import kernel_cases as cases
from support.arrays import Random
from support.harness import Case, built, check_cases, executor, hardware, needs_groups_of, trace
from support.oclgrind import IS_WATCHING

from clarinet import nn
from clarinet.kernels.codegen import builder
from clarinet.kernels.codegen.accessors import Accessor
from clarinet.kernels.ops.gemm.local import schedule as local
from clarinet.kernels.targets import dot_products
from clarinet.opencl import Kernel, probes

MODES = [("cpu", False), ("mali", True), ("desktop", False)]
PORTABLE, INTEGRATION = [pytest.mark.sweep, pytest.mark.portable], [pytest.mark.integration]
# These take long to build, and mostly repeat another mode. `make sweep` has every mode.
MARKS = {
    (cases.movements, "mali"): PORTABLE,
    (cases.operations, "mali"): PORTABLE,
    (cases.images, "desktop"): PORTABLE,
    (cases.sequences, "desktop"): PORTABLE,
    (cases.reductions, "desktop"): INTEGRATION,
    (cases.integer_products, "desktop"): INTEGRATION,
}
LEFT_TO_THE_SWEEP = [
    *((x, "mali") for x in (cases.images, cases.sequences)),
    *((x, "desktop") for x in (cases.matmuls, cases.windows, cases.operations, cases.casts)),
]


@pytest.mark.parametrize(
    ("family", "profile", "symbolic"),
    [
        pytest.param(x, profile, symbolic, marks=MARKS.get((x, profile), ()))
        for x in cases.FAMILIES
        for profile, symbolic in MODES
        if (x, profile) not in LEFT_TO_THE_SWEEP
    ],
)
def test_kernels_match_the_reference(family, profile, symbolic):
    check_cases(family(), profile, symbolic=symbolic)


@pytest.mark.parametrize("tile", local.TILES, ids=str)
def test_each_local_tile_at_its_edges(tile, monkeypatch):
    needs_groups_of(tile.group_size)
    splits = iter([1, 3])
    monkeypatch.setattr(local, "tilings", lambda *_: [local.Tiling(tile, next(splits))])
    schedule = check_cases(
        [
            cases.matmul((tile.rows + 1, tile.depth + 1), (tile.depth + 1, tile.columns - 1)),
            cases.conv((1, tile.rows - 1, 1, 12), tile.columns + 1, (3, 3), padding=1),
        ],
        "desktop",
    )
    assert sum(step.name.startswith("gemm_local") for step in schedule.steps) == 2


@pytest.mark.parametrize(("profile", "schedule"), [("mobile", "registers"), ("desktop", "local")])
def test_a_profile_decides_the_schedule(profile, schedule):
    needs_groups_of(64)
    case = cases.matmul((1, 257), (257, 65), constant=True)
    steps = built(executor(profile), trace(case.function, *case.inputs)).steps
    assert steps[0].name.startswith(f"gemm_{schedule}")


def test_a_kernel_that_refuses_its_group_size_gives_way_to_a_smaller_one(monkeypatch):
    monkeypatch.setattr(Kernel, "max_group_size", 32)
    schedule = check_cases([cases.matmul((65, 9), (9, 64), constant=True)], "desktop")
    assert [step.group_size for step in schedule.steps] == [32]


def test_tensors_spread_over_several_arenas():
    def chain(x):
        a = nn.softmax(x)
        b = nn.softmax(a, 0)
        return nn.softmax(a + b) + nn.sum(a) + nn.sum(b)

    check_cases([Case("chain", chain, [Random()(16, 16)])], max_allocation=1024)


@pytest.mark.parametrize("profile", ["cpu", pytest.param("desktop", marks=pytest.mark.sweep)])
def test_the_portable_dot_product(profile, monkeypatch):
    monkeypatch.setattr(hardware(), "has_tensor_cores", False)
    schedule = check_cases(cases.integer_products()[:4], profile, dot_product=dot_products.PORTABLE)
    assert sum("dot_portable" in step.source for step in schedule.steps) == 4


@pytest.mark.parametrize("dot", dot_products.CANDIDATES, ids=lambda dot: dot.name)
def test_each_dot_product_that_the_device_has(dot, monkeypatch):
    monkeypatch.setattr(dot_products, "CANDIDATES", (dot,))
    monkeypatch.setattr(hardware(), "has_tensor_cores", False)
    if probes.best_dot_product(hardware().open(), hardware().profile) != dot:
        pytest.skip("the device lacks it")
    schedule = check_cases(cases.integer_products(), dot_product=dot)
    assert any(dot.name in step.source for step in schedule.steps)


def test_the_probe_does_not_run_an_instruction_that_the_cpu_does_not_announce(monkeypatch):
    reserved_bit = (0, "edx", 0)
    unannounced = replace(dot_products.PORTABLE, name="unannounced", cpuid=reserved_bit)
    unannounced = replace(unannounced, condition="defined(__x86_64__)")
    monkeypatch.setattr(dot_products, "CANDIDATES", (unannounced,))
    assert probes.best_dot_product(hardware().open(), hardware().profile) == dot_products.PORTABLE


def test_the_probe_refuses_a_dot_product_that_is_wrong(monkeypatch):
    right = replace(dot_products.PORTABLE, name="right")
    wrong = replace(right, name="wrong", scalar=right.scalar.replace("as_char4", "as_uchar4"))
    absent = replace(right, name="absent", condition="0")
    monkeypatch.setattr(dot_products, "CANDIDATES", (absent, wrong, right))
    assert probes.best_dot_product(hardware().open(), hardware().profile) == right


def test_a_long_sum_keeps_its_accuracy():
    if probes.cuts_loops_short(hardware().open()):
        pytest.skip("the driver cuts long loops short")
    pixels = np.full((1_000_000, 3), 200, np.float32)
    check_cases([Case("mean", lambda x: [nn.mean(x, 0), nn.mean(x)], [pixels])], "cpu")
    assert nn.mean(pixels, 0).fold().tolist() == [200] * 3


def test_float64_in_unaligned_rows():
    if not hardware().profile.has_float64:
        pytest.skip("the device has no float64")
    check_cases(
        [
            cases.layer(nn.softmax, (2, 9), dtype="float64"),
            cases.matmul((2, 9), (9, 3), dtype="float64"),
        ]
    )


def test_half_is_summed_in_float():
    ones = np.ones((1, 4096), np.float16)  # In half, the sum would stop growing at 2,048.
    check_cases([Case("ones", lambda x: [nn.sum(x), nn.matmul(x, ones.T)], [ones])])
    assert nn.sum(ones).fold() == 4096


@pytest.mark.skipif(IS_WATCHING, reason="Oclgrind takes the place of the guards")
def test_the_harness_sees_a_write_past_the_end(monkeypatch):
    monkeypatch.setattr(builder, "rendered_kernel", builder.rendered_kernel.__wrapped__)
    monkeypatch.setattr(Accessor, "is_whole_at", lambda *_: "true")
    with pytest.raises(AssertionError, match="wrote outside"):
        check_cases([Case("ragged", nn.relu, [Random()(13)])], "cpu")


def test_the_harness_sees_an_element_left_out(monkeypatch):
    monkeypatch.setattr(builder, "rendered_kernel", builder.rendered_kernel.__wrapped__)
    write = Accessor._write
    monkeypatch.setattr(Accessor, "_write", lambda *x: write(*x) if x[-1] > 1 else ";")
    with pytest.raises(AssertionError, match="Not equal"):
        check_cases([Case("ragged", nn.relu, [Random()(13)])], "cpu")
