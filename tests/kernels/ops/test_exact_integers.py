"""Quantized models give the same bits on devices without int64 or correctly rounded division."""

from functools import partial

import numpy as np
import pytest
from support import wide_cases
from support.harness import Case, check_cases, hardware
from support.wide_cases import each_with_each

from clarinet.ir.tensor import elementwise
from clarinet.kernels.codegen.rendering import fragment
from clarinet.opencl import probes

ENDS = np.int32([-(2**31), -(2**31) + 1, -(2**30), -3, -1, 0, 1, 3, 2**30, 1234567891, 2**31 - 1])
SHIFTS = np.int32([0, 1, 2, 30, 31, 32, 33, 45, 62])


@pytest.mark.parametrize("profile", ["cpu", "avx512", "mobile"])
def test_requantizing_at_its_extremes(profile):
    operands = {"high_multiply": (ENDS, ENDS), "multiply_and_shift": (ENDS, ENDS, SHIFTS)}
    cases = [Case(x, partial(elementwise, x), each_with_each(*y)) for x, y in operands.items()]
    check_cases(cases, profile)


def test_int64_comes_and_goes_in_words():
    cases = [wide_cases.operation("multiply"), wide_cases.movement()[0]]
    check_cases(cases, "mobile", has_int64=False)


@pytest.mark.sweep
@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("kind", ["arithmetic", "movement", "products"])
def test_without_int64(kind, symbolic):
    check_cases(getattr(wide_cases, kind)(), "mobile", symbolic=symbolic, has_int64=False)


def hardest_quotients(count):
    """Those that miss the midpoint of two floats by the least that is possible."""
    divisors = np.random.default_rng(0).integers(2**22, 2**23, count) * 2 + 1
    midpoints = [pow(sign * int(b), -1, 2**25) for sign in (1, -1) for b in divisors]
    divisors = np.tile(divisors, 2)
    return np.float32((midpoints * divisors + 1) >> 25), np.float32(divisors)


def test_a_sloppy_quotient_is_corrected():
    special = np.float32([0, -0.0, 1, -3, 0.1, 1e-12, -1e12, np.inf, -np.inf, np.nan])
    random = np.random.default_rng(0).standard_normal((2, 500), np.float32)
    a, b = np.concatenate([hardest_quotients(250), random, each_with_each(special, special)], 1)
    source = fragment("codegen/nearest_quotient.cl")
    spoiled = source.replace("= a / b", "= OFF(a / b)").replace("1.0f / b", "OFF(1.0f / b)")
    assert spoiled.count("OFF") == 10
    # Each quotient is taken once for each error, of up to 3 units in the last place.
    helpers = "#define OFF(q) (isnormal(q) ? (q) * (1 + ulps * 0x1p-23f) : (q))\n"
    helpers += spoiled.replace("(const ", "(const int ulps, const ")
    body = (
        f"for (int i = 0; i < {7 * len(a)}; i++) x[2 * i] = "
        "as_int(nearest_quotient1(i % 7 - 3, as_float(x[2 * i]), as_float(x[2 * i + 1])));"
    )
    words = np.stack([a, b], 1).repeat(7, 0).view(np.int32).ravel()
    found = probes._run(hardware().open(), body, words, helpers)[::2].view(np.float32)
    with np.errstate(all="ignore"):
        wanted = (a / b).repeat(7)
    np.testing.assert_array_equal(found, wanted)
    assert (np.signbit(found) == np.signbit(wanted))[wanted == 0].all()
