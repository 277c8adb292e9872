"""Products and gathers on packed weights, in each kernel that reads them."""

from dataclasses import replace

import numpy as np
import pytest
from support.arrays import Random
from support.harness import (
    Case,
    built,
    check_cases,
    count,
    executor,
    hardware,
    needs_groups_of,
    trace,
)

from clarinet import nn
from clarinet.frontends.bfloat16 import stored_bfloat16
from clarinet.ir.packing import Packing
from clarinet.ir.primitives import Dequantize, NormalizeRows
from clarinet.ir.tensor import apply, as_tensor
from clarinet.ir.types import FLOAT32
from clarinet.kernels.ops.gemm.local import schedule as local
from clarinet.kernels.ops.gemm.packed import gemv
from clarinet.kernels.ops.gemm.packed.gemv import Split
from clarinet.kernels.ops.gemm.tensor_cores.tiles import TILES
from clarinet.kernels.targets.dot_products import ARM_ACCUMULATING, PORTABLE, QUALCOMM, first_known
from clarinet.nn import packed

random = Random()
sweep = pytest.mark.sweep
# Bits, block size, the zero points' type, and the depth.
FORMATS = {
    "4 bits": (4, 32, None, 288),
    "4 bits, zero points, ragged": (4, 64, "uint8", 150),
    "2 bits, fractional zero points": (2, 16, "float32", 80),
    "8 bits, per channel": (8, 70, "uint8", 70),
    "8 bits": (8, 32, None, 96),
    "float16": (16, 0, None, 72),
    "bfloat16": (16, 0, None, 64),
}
EACH_FORMAT = [x if x == "4 bits" else pytest.param(x, marks=sweep) for x in FORMATS]


@pytest.fixture(autouse=True)
def _pack_small_matrices(monkeypatch):
    monkeypatch.setattr(packed, "_FEWEST_IN_WHOLE_BYTES", 0)


def matrix(format, columns):
    bits, block_size, zero_type, depth = FORMATS[format]
    if format == "float16":
        return as_tensor(random(columns, depth, dtype="float16")).astype("float32")
    if format == "bfloat16":
        halves = (random(columns, depth).view("uint32") >> 16).astype("uint16")
        return stored_bfloat16(lambda: halves.view("uint8").ravel(), halves.shape)
    packing, generator = Packing(bits, depth, block_size), random.generator
    parts = [
        generator.integers(256, size=(columns, -(-depth * bits // 8)), dtype="uint8"),
        (random(columns, packing.blocks) / 2**bits).astype("float32" if zero_type else "float16"),
    ]
    if zero_type:
        parts.append(generator.uniform(0, 2**bits, parts[1].shape).astype(zero_type))
    return apply(Dequantize(packing, FLOAT32), *map(as_tensor, parts))


def product(format, rows, columns=37, dtype="float32", rounds_input=False):
    weights, bias = matrix(format, columns), random(columns, dtype=dtype)

    def function(x):
        return nn.relu(packed.packed_product(x, weights.T, rounds_input=rounds_input) + bias)

    return Case(f"{format}, {rows} rows", function, [random(rows, weights.shape[1], dtype=dtype)])


def lookup(format):
    table = matrix(format, 37)
    return Case(format, lambda rows: nn.take(table, rows), [np.int32([[3, 36, -1], [99, -99, 17]])])


def gated(rows, dtype="float32"):
    gate, up = matrix("4 bits", 42), matrix("4 bits", 42)

    def function(x, more):
        return more + nn.silu(nn.linear(x, gate)) * nn.linear(x, up)

    return Case("gated", function, [random(rows, 288, dtype=dtype), random(rows, 42, dtype=dtype)])


def at_any_height(case, profile, **changes):
    others = [[random(rows, case.inputs[0].shape[1])] for rows in (1, 3, 4, 140)]
    return check_cases(
        [case], profile, symbolic=lambda _, axis: axis == 0, others=others, **changes
    )


@pytest.mark.parametrize("format", EACH_FORMAT)
@pytest.mark.parametrize(
    "profile", ["cpu", *(pytest.param(x, marks=sweep) for x in ("neon", "avx512"))]
)
def test_one_kernel_serves_every_height_on_a_cpu(profile, format):
    assert count(at_any_height(product(format, 7), profile), "gemm_packed") == 1


@pytest.mark.parametrize("format", EACH_FORMAT[:5])
def test_rounded_inputs_take_the_packed_dot_product(format):
    if hardware().dot_product == PORTABLE or not hardware().profile.runs_items_in_turn:
        pytest.skip("the device is no CPU with a packed dot product")
    result = at_any_height(product(format, 7, rounds_input=True), None)
    assert count(result, "gemm_packed_int8") == 1


@sweep
@pytest.mark.parametrize("format", list(FORMATS)[:5])
@pytest.mark.parametrize("adds_128", [False, True])
def test_dot_products_of_four_bytes(format, adds_128):
    dot = first_known(replace(QUALCOMM if adds_128 else ARM_ACCUMULATING, condition="0"))
    result = check_cases([product(format, 7, rounds_input=True)], "cpu", dot_product=dot)
    assert count(result, "gemm_packed_int8") == 1


@pytest.mark.parametrize("format", EACH_FORMAT)
@pytest.mark.parametrize(
    "profile", ["desktop", "mali", *(pytest.param(x, marks=sweep) for x in ("adreno", "intel"))]
)
def test_a_gpu_has_a_gemv_and_a_gemm(profile, format):
    result = check_cases([product(format, 1), product(format, 19), lookup(format)], profile)
    assert [count(result, x) for x in ("gemv_packed", "gemm", "gather_packed")] == [1, 1, 1]


@pytest.mark.parametrize(
    ("profile", "rows", "dtype"),
    [
        ("desktop", 3, "float32"),
        *(
            pytest.param(x, n, "float16", marks=sweep)
            for x in ("desktop", "adreno")
            for n in (1, 5)
        ),
    ],
)
def test_a_gated_pair_is_one_launch(profile, rows, dtype):
    assert len(check_cases([gated(rows, dtype)], profile).steps) == 1


@pytest.mark.parametrize(
    ("profile", "dtype"),
    [
        ("desktop", "float32"),
        *(pytest.param(x, "float16", marks=sweep) for x in ("desktop", "intel")),
    ],
)
def test_a_norm_of_one_row_is_the_prologue_of_its_products(profile, dtype):
    def after_a_norm(case):
        gain = random(case.inputs[0].shape[-1], dtype=dtype)

        def function(x, *others):
            normalized = apply(NormalizeRows("root_mean_square", 1e-2), x)
            return case.function(normalized * gain, *others)

        return Case(case.label, function, case.inputs)

    listed = [product("4 bits", 1, 70, dtype), gated(1, dtype), gated(3, dtype)]
    result = check_cases(list(map(after_a_norm, listed)), profile)
    assert [count(result, x) for x in ("gemv_packed", "normalize_rows")] == [3, 1]


@sweep
@pytest.mark.parametrize("profile", ["desktop", "adreno", "mali"])
def test_a_few_rows_and_many(profile):
    listed = [product("4 bits", rows, 70, "float16") for rows in (2, 7, 33)]
    check_cases([*listed, gated(20)], profile, symbolic=lambda _, axis: axis == 0)


@sweep
@pytest.mark.parametrize("split", [Split(2, 128, 8), Split(4, 64, 32), Split(64, 2, 16)], ids=str)
def test_splits_of_the_gemv(split, monkeypatch):
    needs_groups_of(split.across * split.slices)
    monkeypatch.setattr(gemv, "_splits", lambda *_: [split])
    check_cases([product("4 bits", 1, 300), gated(2)], "desktop")


@sweep
@pytest.mark.parametrize("tile", local.TILES + local.LEAN_TILES, ids=str)
def test_tiles_in_local_memory(tile, monkeypatch):
    needs_groups_of(tile.group_size)
    monkeypatch.setattr(local, "tilings", lambda *_: [local.Tiling(tile, 2)])
    check_cases(
        [product(x, 40, 70) for x in ("4 bits", "8 bits, per channel", "float16")], "desktop"
    )


@pytest.mark.parametrize("tile", TILES, ids=str)
@pytest.mark.usefixtures("needs_tensor_cores")
def test_tiles_on_tensor_cores(tile, force):
    force("tensor cores", tile)
    listed = [product(x, tile.rows + 3, tile.columns + 5, "float16") for x in FORMATS]
    assert count(check_cases(listed, "desktop"), "gemm_tensor_cores") == len(listed)


@pytest.mark.parametrize(
    "profile", ["mali", *(pytest.param(x, marks=sweep) for x in ("cpu", "desktop"))]
)
def test_all_kernels_read_one_copy(profile):
    table = matrix("4 bits", 8192)

    def function(tokens):
        embedded = nn.take(table, tokens)
        return nn.linear(embedded, table), nn.linear(embedded[-1:], table)

    weights = built(executor(profile), trace(function, np.zeros(20, "int32"))).executable.weights
    assert sorted(x.nbytes for x in weights.values()) == [8192 * 9 * 2, 8192 * 144]


def test_siblings_become_one_product():
    matrices, biases = [matrix("4 bits", n) for n in (32, 8, 8)], [random(n) for n in (32, 8, 8)]

    def function(x):
        parts = (nn.linear(x, *pair) for pair in zip(matrices, biases, strict=True))
        return [part.reshape(-1, 4).sum(-1) for part in parts]

    result = check_cases([Case("siblings", function, [random(2, 288)])], "cpu")
    assert count(result, "gemm_packed") == 1
