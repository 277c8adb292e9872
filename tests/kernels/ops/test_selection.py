"""Sorts, selections, scatters and suppression, at the sizes that reach each of their algorithms."""

from functools import partial

import numpy as np
import pytest
from support.arrays import Random
from support.harness import Case, check_cases, count, hardware

from clarinet.ir.primitives import Sort
from clarinet.ir.tensor import apply, as_tensor
from clarinet.nn.sequential import scatter_rows, suppress_overlaps

sweep = partial(pytest.param, marks=pytest.mark.sweep)
MOBILE = pytest.param("mobile", marks=[pytest.mark.sweep, pytest.mark.portable])
PROFILES = ["cpu", MOBILE, *map(sweep, ["desktop", "mali", "intel", "avx512", "neon"])]
SPECIAL = [np.nan, -np.inf, np.inf, -0.0, 0.0, -np.nan, np.inf, -0.0]


def with_ties(*shape, dtype="float32"):
    """Every bit counts somewhere, and most values occur several times."""
    random, dtype = np.random.default_rng(shape), np.dtype(dtype)
    if dtype.kind == "f":
        values = np.append(random.standard_normal(shape[-1] // 4), SPECIAL).astype(dtype)
    else:
        ends = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = random.integers(*ends, shape[-1] // 4 + 2, dtype)
        values[:2] = ends
    return random.choice(values, shape)


def highest(k, x):
    return Case(f"{k} of {x.dtype}{x.shape}", lambda x: apply(Sort(k), x), [x])


@pytest.mark.parametrize("profile", PROFILES)
def test_long_rows_are_sorted_by_radix_and_a_few_are_selected(profile):
    x = with_ties(3, 4201)
    x[1], x[2, 5:] = np.arange(4201), np.nan
    built = check_cases([highest(4200, x), highest(37, x)], profile)
    assert count(built, "radix_move") == 4
    assert count(built, "radix_select") == 2 or count(built, "heap_select") == 1


def test_many_rows_that_do_not_share_out_evenly():
    x = with_ties(96 * hardware().profile.compute_units + 1, 130, dtype="uint8")
    check_cases([highest(130, x), highest(2, x)], "cpu")


@pytest.mark.sweep
@pytest.mark.parametrize("profile", ["cpu", "mobile"])
@pytest.mark.parametrize("dtype", ["f2", "f8", "i1", "u1", "i2", "i4", "u4", "i8", "u8"])
def test_sorting_each_type(dtype, profile):
    if not hardware().profile.supports(np.dtype(dtype)):
        pytest.skip("the device lacks it")
    x = with_ties(2, 777, dtype=dtype)
    check_cases([highest(777, x), highest(50, x), highest(9, x[:, :21])], profile)


@pytest.mark.parametrize("profile", ["cpu", *map(sweep, ["mobile", "desktop", "mali"])])
def test_sorting_rows_of_any_length(profile):
    def orders(x):
        length = x.extents[1]
        return [apply(Sort(k), x) for k in (length, 1, length // 9)]

    lengths = 20, 1, 128, 129, 512, 513, 4100
    first, *others = ([with_ties(2, n, dtype="int8")] for n in lengths)
    free = {"symbolic": lambda _, axis: axis == 1, "others": others}
    check_cases([Case("orders", orders, first)], profile, **free)


def scattered(rows, columns, length, dtype="float32"):
    """Some of the numbers that name no row match one in their low bits."""
    random = Random(length)
    strays = [-1, rows, 2**16, 2**16 + 1, 2**32, 1 - 2**40]
    targets = random.generator.choice([*range(0, rows, 3), 1, *strays * (rows // 50 + 1)], length)
    return [random(rows, columns, dtype=dtype), targets, random(length, columns, dtype=dtype)]


@pytest.mark.parametrize("profile", PROFILES)
def test_scatters_with_duplicates_and_strays(profile):
    base, targets, updates = scattered(300, 1, 700)
    targets[[3, 400, 699]], updates[[3, 400, 699], 0] = 2, [1e9, -1e9, 5]  # Only in order is it 5.
    cases = [
        Case("add", partial(scatter_rows, combine="add"), [base, targets, updates]),
        Case("replace", lambda *x: -scatter_rows(*x, "replace"), scattered(7, 35, 40)),
    ]
    check_cases(cases, profile)


@pytest.mark.sweep
@pytest.mark.parametrize("profile", ["cpu", "mobile", "desktop"])
def test_each_combination_with_any_number_of_updates(profile):
    def combined(*x):
        return [scatter_rows(*x, c) for c in ("replace", "add", "multiply", "maximum", "minimum")]

    sizes = (9, 5, 30), (2, 1, 1), (300, 18, 600)
    first, *others = (scattered(*size, dtype="int32") for size in sizes)
    check_cases([Case("any", combined, first)], profile, symbolic=True, others=others)

    first, *others = (scattered(rows, 1, 300) for rows in (37, 2, 8, 301))
    column = Case("column", partial(scatter_rows, combine="add"), first)
    check_cases([column], profile, symbolic=True, others=others)

    base, targets, updates = scattered(9, 5, 30, "float16")
    known = Case(
        "known", lambda x, y: scatter_rows(x, as_tensor(targets), y, "add"), [base, updates]
    )
    check_cases([known], profile)


@pytest.mark.parametrize("profile", PROFILES)
def test_suppression_among_equal_scores(profile):
    corners = np.abs(Random()(1, 203, 4))
    boxes = np.concatenate([corners[..., :2], corners[..., :2] + corners[..., 2:]], -1)
    boxes[0, ::9, 2] = boxes[0, ::9, 0]
    scores = with_ties(3, 203)
    scores[1, 7:], scores[2] = -np.inf, np.nan
    check_cases([Case("ties", lambda *x: suppress_overlaps(*x, 41, 0.3), [scores, boxes])], profile)
