"""Quantized models give the same bits, whatever integer types and instructions a device has."""

from functools import partial

import numpy as np
import pytest
from support import kernel_cases, wide_cases
from support.harness import Case, check_cases, hardware
from support.oclgrind import IS_WATCHING
from support.wide_cases import each_with_each

from clarinet import nn
from clarinet.ir.tensor import as_tensor, elementwise
from clarinet.kernels.codegen.rendering import fragment
from clarinet.kernels.targets.named import TARGETS
from clarinet.nn.arguments import as_window
from clarinet.nn.integer.products import centered, conv_sums, matmul_sums
from clarinet.opencl import probes

ENDS = np.int32([-(2**31), -(2**31) + 1, -(2**30), -3, -1, 0, 1, 3, 2**30, 1234567891, 2**31 - 1])
SHIFTS = np.int32([0, 1, 2, 30, 31, 32, 33, 45, 62])


@pytest.mark.parametrize("profile", ["cpu", "avx512", "mobile"])
def test_requantizing_at_its_extremes(profile):
    operands = {"high_multiply": (ENDS, ENDS), "multiply_and_shift": (ENDS, ENDS, SHIFTS)}
    cases = [Case(x, partial(elementwise, x), each_with_each(*y)) for x, y in operands.items()]
    check_cases(cases, profile)


@pytest.mark.parametrize(
    "profile", ["cpu", "avx512", pytest.param("neon", marks=pytest.mark.sweep)]
)
def test_rounding_once_before_a_relu_gives_the_bits_of_rounding_twice(profile):
    fractions = np.int32([0, 1, 2**30, 2**30, 2**30, 1518500250, 2**31 - 1, 2**31 - 1] * 2)
    x = np.concatenate([ENDS, np.arange(-600, 600, dtype=np.int32)])[:, None].repeat(16, 1)

    def case(shifts, zero):
        def function(x):
            product = elementwise("high_multiply", x, as_tensor(fractions))
            shifted = elementwise("rounding_shift", product, as_tensor(np.int32(shifts * 2)))
            return nn.maximum(shifted + zero, zero)

        return Case(f"{shifts} {zero}", function, [x])

    usual = [2, 22, 2, 3, 7, 5, 2, 22]
    cases = [
        case(usual, -128),
        case(usual, 255),
        case([1, *usual[:-1]], 0),
        case([31] * 7 + [2], 9),
    ]
    steps = check_cases(cases, profile).steps
    real = hardware().profile
    expected = 2 * (real.has_wide_multiply or real.inline_builtins)
    assert sum("rescale_once" in x.source for x in steps) == expected


@pytest.mark.parametrize("symbolic", [False, True])
def test_a_cpu_fills_its_dot_products_with_the_taps_of_one_channel(symbolic):
    listed = [
        kernel_cases.integer_conv((1, 49, 10, 1), 20, (10, 4), stride=2),
        kernel_cases.integer_conv((2, 9, 21, 1), 8, (3, 5), ("uint8", "int8")),
        kernel_cases.quantized_conv((1, 11, 13, 2), 17, (2, 6), -7),
        kernel_cases.quantized_conv((1, 11, 13, 1), 16, (3, 4), 5, padding=2, dilation=2),
    ]
    is_free = symbolic and (lambda _, axis: axis in (1, 2))
    dot = hardware().dot_product
    steps = check_cases(listed, "cpu", symbolic=is_free, dot_product=dot).steps
    assert any("k1 < 1;" in x.source for x in steps)


def test_a_cpu_widens_bytes_for_its_dot_product_as_it_makes_them():
    random = np.random.default_rng(0)
    # Less their zero point, these need 16 bits on any CPU.
    weights = as_tensor(random.integers(-255, 256, (16, 3, 3, 16)).astype(np.int16))
    window = as_window((5, 4), (3, 3), 1, 1, "same")

    def function(x):
        return conv_sums(x ^ 85, 77, weights, window, 1)

    x = random.integers(0, 256, (1, 5, 4, 16), np.uint8)
    steps = check_cases([Case("", function, [x])], "cpu").steps
    assert [step.name.split("_")[0] for step in steps] == ["map", "gemm"]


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
    assert spoiled.count("OFF(") == 10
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


def unsigned_products():
    """Weights that span all of uint8, with zero points at its ends and between them."""
    random = np.random.default_rng(0)

    def product(shape, filters, size, zero, dtype="uint8", groups=1):
        x = random.integers(0, 256, shape).astype(dtype)
        weights = random.integers(0, 256, (filters, *size, shape[-1] // groups), np.uint8)
        weights.reshape(filters, -1)[:, :2] = 0, 255
        stored = centered(as_tensor(weights), np.reshape(zero, (-1, 1, 1, 1)).astype(np.uint8))
        window = as_window(shape[1:-1], size, 1, 1, "same")
        return Case(f"{shape} {zero}", lambda x: conv_sums(x, 77, stored, window, groups), [x])

    return [
        product((1, 5, 3, 3), 5, (3, 3), 151),
        product((1, 5, 3, 72), 6, (3, 2), [0, 1, 127, 128, 200, 255], groups=2),
        product((1, 1, 2, 1536), 9, (1, 1), 0, "int8"),
    ]


@pytest.mark.skipif(IS_WATCHING, reason="Oclgrind announces the vendors' functions, and lacks them")
@pytest.mark.parametrize(
    ("profile", "target"),
    [
        ("mali", "mali-g610"),
        pytest.param("adreno", "adreno-740", marks=pytest.mark.sweep),
        pytest.param("intel", "intel-xe", marks=pytest.mark.sweep),
        pytest.param("desktop", "adreno-740", marks=pytest.mark.sweep),
    ],
)
def test_the_dot_product_takes_any_zero_point(profile, target):
    built = check_cases(unsigned_products(), profile, dot_product=TARGETS[target].dot_product)
    products = [step.source for step in built.steps if step.name.startswith("gemm")]
    assert len(products) == 3 and all("dot_bytes" in x for x in products)


def test_weights_that_span_more_than_a_byte_do_without():
    weights = as_tensor(np.int16([[-100] * 4, [156] * 4] * 4))
    case = Case("", lambda x: matmul_sums(x, 0, weights), [np.full((3, 8), 99, np.uint8)])
    (step,) = check_cases([case], "mali", dot_product=TARGETS["mali-g610"].dot_product).steps
    assert "dot_bytes" not in step.source
